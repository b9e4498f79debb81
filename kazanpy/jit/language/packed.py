"""Fixed-point arithmetic in 16-bit lanes, which does twice the work in each register."""

from kazanpy.jit.graph.kinds import I8, I16, I32
from kazanpy.jit.graph.program import has_feature
from kazanpy.jit.graph.value import Value, aligned, constant, emit
from kazanpy.jit.language.lanes import join, shuffle
from kazanpy.jit.language.ops import bitcast, resize, shift_right_unsigned

_REGISTERS = {"avx512bw": 32, "avx2": 16, "ssse3": 8}
"""The 16-bit lanes that each feature gives."""


def _split(x: Value, count: int) -> list[Value]:
    width = x.lanes // count
    return (
        [x] if count == 1 else [shuffle(x, range(i, i + width)) for i in range(0, x.lanes, width)]
    )


def _on_x86(op: str, x: Value, y: Value) -> Value | None:
    """An instruction with I16 results, a register at a time, if this CPU has it."""
    lanes = x.lanes * x.kind.bits // 16
    for feature, width in _REGISTERS.items():
        if has_feature(feature) and lanes % width == 0:
            parts = zip(_split(x, lanes // width), _split(y, lanes // width), strict=True)
            return join([emit(op, I16, width, pair) for pair in parts])
    return None


def multiply_fraction(x: Value, y: Value) -> Value:
    """x * y / 2^15 of I16 values, rounded to nearest with ties upwards."""
    x, y = aligned(x, y)
    if (result := _on_x86("multiply_fraction", x, y)) is not None:
        return result
    product = resize(x, I32, signed=True) * resize(y, I32, signed=True)
    return resize(product + (1 << 14) >> 15, I16)


def scaled_byte(x: Value, index: int, scale: int) -> Value:
    """Unsigned byte 0 or 1 of each I16, times a scale under 128."""
    scales = constant(I8, [scale * (byte % 2 == index) for byte in range(2 * x.lanes)])
    if (result := _on_x86("multiply_add_bytes", bitcast(x, I8), scales)) is not None:
        return result
    return (shift_right_unsigned(x, 8 * index) & 0xFF) * scale
