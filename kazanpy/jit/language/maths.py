"""Elementary functions of F32 lanes, in as few instructions as Vulkan's precision table allows.

They use only correctly rounded operations, so every CPU gives the same bits. NaN goes in and comes
out, and is the answer outside a function's domain. The exponentials and logarithms take a denormal
for zero, as Vulkan permits.
"""

import math
from collections.abc import Sequence

from kazanpy.jit.graph.kinds import F32, F64, I32, I64, INTEGERS, Kind
from kazanpy.jit.graph.value import Operand, Value, as_value, constant
from kazanpy.jit.language.ops import (
    absolute,
    bitcast,
    clamp,
    copy_sign,
    floor,
    fma,
    maximum,
    minimum,
    resize,
    select,
    sqrt,
    to_bits,
    to_float,
)

# Minimax fits from tools/fit_polynomials.py, lowest power first, each with its greatest error.
_EXP2 = (0.6931513, 0.24016458, 0.055799585, 0.009017374, 0.0018670034)  # 8.2e-08
_LOG2 = (
    1.4426948,
    -0.7213571,
    0.4809389,
    -0.36008817,
    0.28671625,
    -0.25006786,
    0.23684224,
    -0.14569621,
)  # 4.9e-08
# The sine's last is lowered a little, so that rounding takes it to 1 at pi/2, and never beyond.
_SIN = (-0.16666658, 0.00833303, -0.00019806842, 2.599e-06)  # 4e-08
_COS = (-0.49999923, 0.0416637, -0.0013853566, 2.313798e-05)  # 6.4e-08
_ATAN = (-0.33308896, 0.1961827, -0.122513674, 0.05876849, -0.013954305)  # 5.0e-06
_ASIN = (0.16680129, 0.07189931, 0.06410901)  # 1.7e-06
_ACOS = (-0.21453732, 0.08802429, -0.04530984, 0.019710304, -0.0044714734)  # 1.3e-06

_LOG2_E = math.log2(math.e)
_SMALLEST_NORMAL = 2.0**-126
ROUNDER = 1.5 * 2.0**23
"""Adding this rounds a small number to a whole one, and leaves that in the sum's low bits."""
_LARGEST_MULTIPLIED_POWER = 256
"""At most 14 multiplications, where a logarithm and an exponential take over 30 instructions."""
_LAYOUT = {F32: (23, 127), F64: (52, 1023)}
"""Mantissa bits and exponent bias."""


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Coefficients come lowest power first."""
    result = constant(x.kind, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = fma(result, x, coefficient)
    return result


def _odd_polynomial(x: Value, square: Value, coefficients: Sequence[float]) -> Value:
    """x + x^3 * P(x^2)."""
    return x * polynomial(square, (1.0, *coefficients))


def _limited(x: Value, low: float, high: float) -> Value:
    """Unlike `clamp`, this keeps a NaN."""
    return minimum(high, maximum(low, x))


def exp2(x: Value) -> Value:
    """Exact for whole numbers."""
    x = _limited(x, -127.0, 128.0)  # the exponents that spell zero and infinity
    whole = floor(x)
    scale = bitcast(to_bits(whole + (ROUNDER + 127)) << 23, F32)
    return polynomial(x - whole, (1.0, *_EXP2)) * scale


def exp(x: Value) -> Value:
    return exp2(x * _LOG2_E)


def log2_positive(x: Value) -> Value:
    """`log2` without its special cases, for x >= 0: zero gives -127 and infinity 128."""
    # Splitting at sqrt(1/2) centres the mantissa on 1, so results near zero keep their precision.
    split = 0x3F3504F3
    shifted = to_bits(x) - split
    fraction = bitcast((shifted & 0x7FFFFF) + split, F32) - 1.0
    return fma(fraction, polynomial(fraction, _LOG2), to_float(shifted >> 23))


def log2(x: Value) -> Value:
    """Exact for powers of two."""
    result = select(x < math.inf, log2_positive(x), x)
    return select(x < _SMALLEST_NORMAL, select(x < 0.0, math.nan, -math.inf), result)


def log(x: Value) -> Value:
    return log2(x) * math.log(2)


def power(x: Value, y: Operand) -> Value:
    """A negative `x` gives NaN, unless `y` is zero or a small whole constant."""
    y = as_value(y, F32)
    known = y.constant if isinstance(y.constant, float) else math.nan
    if known.is_integer() and abs(known) <= _LARGEST_MULTIPLIED_POWER:
        return _whole_power(x, int(known))
    result = exp2(y * log2(x))
    # Where the product was zero times infinity.
    return result if math.isfinite(known) else select((x == 1.0) | (y == 0.0), 1.0, result)


def _whole_power(x: Value, count: int) -> Value:
    if count < 0:
        return _whole_power(1.0 / x, -count)
    if count < 2:
        return x if count else constant(x.kind, 1.0)
    root = _whole_power(x, count // 2)
    return root * root * x if count % 2 else root * root


def _half_turns(x: Value) -> tuple[Value, Value]:
    """x as r + k * pi. Gives r, and a sign bit that is set if k is odd.

    Results keep full precision to 1e5, because shaders hash with the low bits of a sine. They fade
    past 1e6, where a single cannot resolve the wave anyway, and always stay within [-1, 1].
    """
    rounded = fma(x, 1 / math.pi, ROUNDER)
    turns = rounded - ROUNDER
    pi_high = F32.wrap(math.pi)
    rest = fma(turns, pi_high - math.pi, fma(turns, -pi_high, x))
    return _limited(rest, -1.6, 1.6), to_bits(rounded) << 31


def _flipped(x: Value, sign: Value) -> Value:
    return bitcast(to_bits(x) ^ sign, F32)


def _near_sin(x: Value) -> Value:
    return _odd_polynomial(x, x * x, _SIN)


def _near_cos(x: Value) -> Value:
    return polynomial(x * x, (1.0, *_COS))


def sin(x: Value) -> Value:
    rest, sign = _half_turns(x)
    return _flipped(_near_sin(rest), sign)


def cos(x: Value) -> Value:
    rest, sign = _half_turns(x)
    return _flipped(_near_cos(rest), sign)


def tan(x: Value) -> Value:
    rest, _ = _half_turns(x)
    return _near_sin(rest) / _near_cos(rest)


def asin(x: Value) -> Value:
    # Above a half, asin(x) = pi/2 - 2 asin(sqrt((1 - x) / 2)).
    size = absolute(x)
    large = size > 0.5
    square = select(large, fma(size, -0.5, 0.5), x * x)
    angle = _odd_polynomial(select(large, sqrt(square), size), square, _ASIN)
    return copy_sign(select(large, fma(angle, -2.0, math.pi / 2), angle), x)


def acos(x: Value) -> Value:
    size = absolute(x)
    angle = sqrt(1.0 - size) * polynomial(size, (math.pi / 2, *_ACOS))
    return select(x < 0.0, math.pi - angle, angle)


def _first_quadrant(slope: Value, steep: Value) -> Value:
    """The angle of a slope in [0, 1], which is measured from the y axis where it is `steep`."""
    angle = _odd_polynomial(slope, slope * slope, _ATAN)
    return select(steep, math.pi / 2 - angle, angle)


def atan(x: Value) -> Value:
    size = absolute(x)
    return copy_sign(_first_quadrant(minimum(1.0 / size, size), size > 1.0), x)


def atan2(y: Value, x: Value) -> Value:
    """Zeros and infinities give what they do in C."""
    rise, run = absolute(y), absolute(x)
    steep = rise > run
    slope = select(steep, run, rise) / select(steep, rise, run)
    angle = _first_quadrant(select(rise == run, select(run == 0.0, 0.0, 1.0), slope), steep)
    return copy_sign(select(to_bits(x) < 0, math.pi - angle, angle), y)


def _odd(x: Value, of_size: Value) -> Value:
    """An odd function with unit slope at zero, from its value at |x|. Near zero that value has
    cancelled away, and x itself is closer."""
    return select(absolute(x) < 2.0**-7, x, copy_sign(of_size, x))


def _half_exp(x: Value) -> Value:
    """exp(|x|) / 2. Vulkan defines sinh and cosh by exp, so they overflow as soon as that does."""
    half = exp2(fma(absolute(x), _LOG2_E, -1.0))
    return select(half >= 2.0**127, math.inf, half)


def sinh(x: Value) -> Value:
    half = _half_exp(x)
    return _odd(x, half - 0.25 / half)


def cosh(x: Value) -> Value:
    half = _half_exp(x)
    return half + 0.25 / half


def tanh(x: Value) -> Value:
    return _odd(x, 1.0 - 2.0 / (exp2(absolute(x) * (2 * _LOG2_E)) + 1.0))


def asinh(x: Value) -> Value:
    size = absolute(x)
    # The minimum takes over where the square overflows.
    return _odd(x, log(size + minimum(size + 1.0, sqrt(fma(x, x, 1.0)))))


def acosh(x: Value) -> Value:
    return log(x + minimum(x, sqrt(fma(x, x, -1.0))))


def atanh(x: Value) -> Value:
    size = absolute(x)
    return _odd(x, log2((1.0 + size) / (1.0 - size)) * (math.log(2) / 2))


def _power_of_two(exponent: Value, kind: Kind) -> Value:
    mantissa_bits, bias = _LAYOUT[kind]
    return bitcast(resize(exponent + bias, INTEGERS[kind.bits]) << mantissa_bits, kind)


def ldexp(x: Value, exponent: Value) -> Value:
    """x * 2^exponent, rounded once. Takes F64 too, and a signed exponent of any width."""
    bias = _LAYOUT[x.kind][1]
    if exponent.kind is I64:
        exponent = clamp(exponent, -3 * bias, 3 * bias)
    left = resize(exponent, I32, signed=True)
    factors = []
    for _ in range(3):  # enough to cross the whole range, denormals included
        step = clamp(left, 1 - bias, bias)
        factors.append(_power_of_two(step, x.kind))
        left = left - step
    # With the largest step last, an earlier product that rounds is bound for zero anyway.
    return x * factors[2] * factors[1] * factors[0]


def frexp(x: Value) -> tuple[Value, Value]:
    """A significand of size [0.5, 1) and an I32 exponent. Takes F64 too. Zero, infinity and NaN
    give themselves and 0."""
    mantissa_bits, bias = _LAYOUT[x.kind]
    size = absolute(x)
    denormal = size < 2.0 ** (1 - bias)
    bits = to_bits(select(denormal, x * 2.0**mantissa_bits, x))
    excess = (bits >> mantissa_bits & 2 * bias + 1) - (bias - 1)
    significand = bitcast(bits - (excess << mantissa_bits), x.kind)
    exponent = resize(excess, I32) - select(denormal, mantissa_bits, 0)
    ordinary = (size > 0.0) & (size < math.inf)
    return select(ordinary, significand, x), select(ordinary, exponent, 0)
