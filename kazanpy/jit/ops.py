"""Lane-wise operations that have no operator, and conversions between kinds."""

import math
import struct
from collections.abc import Sequence

from kazanpy.jit.control import subroutine
from kazanpy.jit.kinds import BOOL, F32, F64, I16, I32, I64, INTEGERS, PTR, Kind
from kazanpy.jit.program import has_feature
from kazanpy.jit.value import (
    FALSE,
    Fold,
    Operand,
    Value,
    aligned,
    as_value,
    broadcast,
    constant,
    declare_call,
    intrinsic,
    pure,
    same_kind,
    shift,
)


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """If neither arm is a Value, Python floats mean F32 and Python integers I32."""
    if not isinstance(if_true, Value) and not isinstance(if_false, Value):
        if_true = constant(F32 if isinstance(if_true + if_false, float) else I32, if_true)
    x, y = same_kind(if_true, if_false)
    lanes = max(condition.lanes, x.lanes, y.lanes)
    if x.name == y.name:
        return x if x.lanes >= y.lanes else y
    if isinstance(condition.constant, int):
        return broadcast(x if condition.constant else y, lanes)
    if x.kind is BOOL:
        return condition & x | ~condition & y
    operands = [condition, broadcast(x, lanes), broadcast(y, lanes)]
    result = x.kind.type(lanes)
    text = f"select {condition.type} {{0}}, {result} {{1}}, {result} {{2}}"
    return pure(x.kind, lanes, text, operands, lambda c, a, b: a if c else b, "select")


def minimum(x: Operand, y: Operand) -> Value:
    """Of floats, `y` if either is NaN. That is one instruction on x86."""
    a, b = same_kind(x, y)
    return select(a < b, a, b) if a.kind.is_float else intrinsic("smin", a, b, fold=min)


def maximum(x: Operand, y: Operand) -> Value:
    """Of floats, `y` if either is NaN."""
    a, b = same_kind(x, y)
    return select(a > b, a, b) if a.kind.is_float else intrinsic("smax", a, b, fold=max)


def clamp(x: Value, low: Operand, high: Operand) -> Value:
    """NaN becomes `low`."""
    return minimum(maximum(x, low), high)


def absolute(x: Value) -> Value:
    return intrinsic("fabs", x, fold=abs) if x.kind.is_float else maximum(x, -x)


def _unsigned(kind: Kind, fold: Fold) -> Fold:
    return lambda *numbers: fold(*(number % (1 << kind.bits) for number in numbers))


def below(x: Operand, y: Operand) -> Value:
    """Unsigned x < y. With a count for `y`, it checks both ends of an index's range."""
    a, b = aligned(x, y)
    fold = _unsigned(a.kind, lambda p, q: p < q)
    return pure(BOOL, a.lanes, f"icmp ult {a.type} {{0}}, {{1}}", [a, b], fold)


def minimum_unsigned(x: Operand, y: Operand) -> Value:
    return intrinsic("umin", x, y, fold=_unsigned(same_kind(x, y)[0].kind, min))


def maximum_unsigned(x: Operand, y: Operand) -> Value:
    return intrinsic("umax", x, y, fold=_unsigned(same_kind(x, y)[0].kind, max))


def shift_right_unsigned(x: Operand, count: Operand) -> Value:
    return shift("lshr", x, count)


def divide(x: Operand, y: Operand, *, signed: bool = True) -> Value:
    """Integer division, towards zero. It never traps: x / 0 is x, and INT_MIN / -1 is INT_MIN."""
    a, b = same_kind(x, y)
    kind = a.kind
    b = select(b == 0, 1, b)
    if signed:
        # The dividend is negated instead, which wraps.
        a, b = select(b == -1, -a, a), select(b == -1, 1, b)
    if b.constant is None and max(a.lanes, b.lanes) > 1 and kind.bits <= 32:
        # CPUs have no vector integer division, but doubles divide 32-bit integers exactly enough.
        quotient = to_float(a, F64, signed=signed) / to_float(b, F64, signed=signed)
        return to_int_unchecked(quotient, kind, signed=signed)
    a, b = aligned(a, b)

    def fold(p: int, q: int) -> int:
        return abs(p) // abs(q) * (1 if (p < 0) == (q < 0) else -1)

    text = f"{'sdiv' if signed else 'udiv'} {a.type} {{0}}, {{1}}"
    return pure(kind, a.lanes, text, [a, b], fold if signed else _unsigned(kind, fold))


def remainder(x: Operand, y: Operand, *, signed: bool = True) -> Value:
    """Takes the sign of x. x % 0 is x."""
    return x - divide(x, y, signed=signed) * y


def add_saturating(x: Value, y: Value, *, signed: bool) -> Value:
    return intrinsic("sadd.sat" if signed else "uadd.sat", x, y)


def count_ones(x: Value) -> Value:
    return intrinsic("ctpop", x, fold=_unsigned(x.kind, int.bit_count))


def _count_zeros(name: str, x: Value) -> Value:
    text = declare_call(f"llvm.{name}.{x.kind.suffix(x.lanes)}", x.type, [x, FALSE])
    return pure(x.kind, x.lanes, text, [x, FALSE])


def trailing_zeros(x: Value) -> Value:
    """The width, for zero."""
    return _count_zeros("cttz", x)


def leading_zeros(x: Value) -> Value:
    """The width, for zero."""
    return _count_zeros("ctlz", x)


def reverse_bits(x: Value) -> Value:
    return intrinsic("bitreverse", x)


def sqrt(x: Value) -> Value:
    return intrinsic("sqrt", x, fold=lambda n: math.sqrt(n) if n >= 0 else None)


def _whole(rounding: Fold) -> Fold:
    return lambda n: math.copysign(rounding(n), n) if math.isfinite(n) else n


def floor(x: Value) -> Value:
    return intrinsic("floor", x, fold=_whole(math.floor))


def ceil(x: Value) -> Value:
    return intrinsic("ceil", x, fold=_whole(math.ceil))


def trunc(x: Value) -> Value:
    return intrinsic("trunc", x, fold=_whole(math.trunc))


def round_even(x: Value) -> Value:
    return intrinsic("roundeven", x, fold=_whole(round))


def copy_sign(magnitude: Operand, sign: Operand) -> Value:
    return intrinsic("copysign", magnitude, sign, fold=math.copysign)


def is_nan(x: Value) -> Value:
    return x != x


def is_finite(x: Value) -> Value:
    return absolute(x) < math.inf


def fma(x: Operand, y: Operand, z: Operand) -> Value:
    """x * y + z with one rounding, on every CPU."""
    a, b, c = aligned(x, y, z)
    if a.kind is not F32:
        return intrinsic("fma", a, b, c)
    if has_feature("fma") or all(value.constant is not None for value in (a, b, c)):
        return intrinsic("fma", a, b, c, fold=_fold_fma)
    return subroutine(_fma_in_doubles, a, b, c)[0]


def _fold_fma(x: float, y: float, z: float) -> float:
    """`_fma_in_doubles` for constants, up to the last rounding."""
    total = x * y + z
    error = math.fsum((x * y, z, -total)) if math.isfinite(total) else 0.0
    if error and total / math.ulp(total) % 2 == 0:
        return math.nextafter(total, math.copysign(math.inf, error))
    return total


def _fma_in_doubles(x: Value, y: Value, z: Value) -> Sequence[Value]:
    # The product is exact in a double. Rounding the sum to odd keeps the second rounding, to a
    # single, from going astray.
    product, addend = to_float(x, F64) * to_float(y, F64), to_float(z, F64)
    total = product + addend
    rounded_addend = total - product
    error = (product - (total - rounded_addend)) + (addend - rounded_addend)
    bits = bitcast(total, I64)
    truncated = bits + ((bits ^ bitcast(error, I64)) >> 63)
    return [to_float(bitcast(select(absolute(error) > 0.0, truncated | 1, bits), F64), F32)]


def _cast(op: str, x: Value, kind: Kind, fold: Fold | None = None) -> Value:
    return pure(kind, x.lanes, f"{op} {x.type} {{0}} to {kind.type(x.lanes)}", [x], fold)


_HALF = Kind("half", 16, is_float=True)
_STRUCT_CODES = {F32: "<f", F64: "<d", I32: "<i", I64: "<q"}


def bitcast(x: Value, kind: Kind) -> Value:
    """The same bits as another kind. If the width differs, so does the lane count."""
    if x.kind is kind:
        return x
    if PTR in (kind, x.kind):
        return _cast("inttoptr" if kind is PTR else "ptrtoint", x, kind)
    if x.op == "bitcast" and x.operands[0].kind is kind:
        return x.operands[0]

    def fold(number: float) -> float | None:
        packed = struct.pack(_STRUCT_CODES[x.kind], number)
        result: float = struct.unpack(_STRUCT_CODES[kind], packed)[0]
        return None if math.isnan(result) else result  # Python would quieten a NaN

    lanes = x.lanes * x.kind.bits // kind.bits
    text = f"bitcast {x.type} {{0}} to {kind.type(lanes)}"
    return pure(kind, lanes, text, [x], fold if lanes == x.lanes else None, "bitcast")


def disguised(x: Value) -> Value:
    """The same value, with no sign of the operation that made it. It takes no machine code."""
    return _cast("bitcast", x, x.kind)


def to_bits(x: Value) -> Value:
    """The same bits, as an integer."""
    return bitcast(x, INTEGERS[x.kind.bits])


def resize(x: Value, kind: Kind, *, signed: bool = False) -> Value:
    """An integer or a boolean, cut or extended to another width."""
    if x.kind is kind:
        return x
    if kind.bits < x.kind.bits:
        return _cast("trunc", x, kind, int)
    if signed:
        return _cast("sext", x, kind, (lambda n: -n) if x.kind is BOOL else int)
    return _cast("zext", x, kind, _unsigned(x.kind, int))


def to_float(x: Value, kind: Kind = F32, *, signed: bool = True) -> Value:
    """The nearest float to an integer, or to a float of another width."""
    if x.kind is kind:
        return x
    if x.kind.is_float:
        return _cast("fpext" if kind.bits > x.kind.bits else "fptrunc", x, kind, float)
    signed = signed and x.kind is not BOOL  # true is 1, where LLVM would make it -1
    fold = None if x.kind is I64 else float if signed else _unsigned(x.kind, float)
    return _cast("sitofp" if signed else "uitofp", x, kind, fold)


def _frozen(x: Value) -> Value:
    return pure(x.kind, x.lanes, f"freeze {x.type} {{0}}", [x], int)


def to_int_unchecked(x: Value, kind: Kind = I32, *, signed: bool = True) -> Value:
    """Truncates. Out of range the result is some integer, which depends on the CPU."""
    op = "fptosi" if signed else "fptoui"
    return _frozen(_cast(op, x, kind, lambda n: int(n) if math.isfinite(n) else None))


def round_to_int_unchecked(x: Value) -> Value:
    """The nearest I32, ties to even. Out of range the result depends on the CPU."""
    name = f"llvm.lrint.{I32.suffix(x.lanes)}.{x.kind.suffix(x.lanes)}"
    text = declare_call(name, I32.type(x.lanes), [x])
    return _frozen(pure(I32, x.lanes, text, [x], lambda n: round(n) if math.isfinite(n) else None))


def to_int(x: Value, kind: Kind = I32, *, signed: bool = True) -> Value:
    """Truncates, and saturates at the largest float in range. NaN gives the lowest integer."""
    magnitude_bits = kind.bits - signed
    precision = 24 if x.kind is F32 else 53
    high = (1 << magnitude_bits) - (1 << max(magnitude_bits - precision, 0))
    low = -(1 << magnitude_bits) if signed else 0
    return to_int_unchecked(clamp(x, float(low), float(high)), kind, signed=signed)


def half_to_float(bits: Value) -> Value:
    """The F32 that a half float stands for. It lies in the low 16 bits of any integer kind."""
    # Constants go the long way, where they fold. What folds must not depend on the CPU, since
    # callers choose their formulas by it.
    if has_feature("f16c") and bits.constant is None:
        return _cast("fpext", _cast("bitcast", resize(bits, I16), _HALF), F32)
    word = resize(bits, I32)
    shifted = (word & 0x7FFF) << 13
    finite = to_bits(bitcast(shifted, F32) * 2.0**112)
    special = shifted | select(shifted > 0x0F800000, 0x7FC00000, 0x7F800000)
    return bitcast(select(shifted >= 0x0F800000, special, finite) | (word & 0x8000) << 16, F32)


def float_to_half(x: Value) -> Value:
    """The bits of the nearest half float, ties to even, as an I16."""
    if has_feature("f16c") and x.constant is None:
        return _cast("bitcast", _cast("fptrunc", x, _HALF), I16)
    magnitude = to_bits(x) & 0x7FFFFFFF
    # Adding a half lines a subnormal's bits up with the bottom of the mantissa.
    subnormal = to_bits(bitcast(magnitude, F32) + 0.5) - 0x3F000000
    normal = (magnitude - (112 << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13
    finite = select(magnitude < 113 << 23, subnormal, minimum(normal, 0x7C00))
    half = select(magnitude > 0x7F800000, magnitude >> 13 & 0x3FF | 0x7E00, finite)
    return resize(half | to_bits(x) >> 16 & 0x8000, I16)


def choose(index: Value, options: Sequence[Operand], otherwise: Operand) -> Value:
    """options[index] in each lane, by a chain of selects."""
    result = otherwise
    for position, option in enumerate(options):
        result = select(index == position, option, result)
    return as_value(result)
