"""Fixed-point arithmetic in 16-bit lanes, which does twice the work in each register."""

from kazanpy.jit.kinds import I16, I32
from kazanpy.jit.lanes import join, shuffle
from kazanpy.jit.ops import resize
from kazanpy.jit.program import has_feature
from kazanpy.jit.value import Value, aligned, declare_call, pure

_MULTIPLY_FRACTION = (
    ("avx512bw", 32, "llvm.x86.avx512.pmul.hr.sw.512"),
    ("avx2", 16, "llvm.x86.avx2.pmul.hr.sw"),
    ("ssse3", 8, "llvm.x86.ssse3.pmul.hr.sw.128"),
)


def multiply_fraction(x: Value, y: Value) -> Value:
    """x * y / 2^15 of I16 values, rounded to nearest with ties upwards."""
    x, y = aligned(x, y)
    for feature, width, name in _MULTIPLY_FRACTION:
        if has_feature(feature) and x.lanes % width == 0:
            parts = zip(_split(x, width), _split(y, width), strict=True)
            return join([pure(I16, width, declare_call(name, p[0].type, p), p) for p in parts])
    product = resize(x, I32, signed=True) * resize(y, I32, signed=True)
    return resize(product + (1 << 14) >> 15, I16)


def _split(x: Value, width: int) -> list[Value]:
    if x.lanes == width:
        return [x]
    return [shuffle(x, range(start, start + width)) for start in range(0, x.lanes, width)]
