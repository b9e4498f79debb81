"""The GLSL.std.450 instructions that only compute a result."""

import math
import operator
from collections.abc import Callable

from kazanpy.jit.graph.kinds import F32, I8, I16, I32, Kind
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language import maths, ops
from kazanpy.jit.language.ops import absolute, clamp, fma, maximum, minimum, resize, select, sqrt
from kazanpy.shader.floats import (
    Extreme,
    Rule,
    Vector,
    componentwise,
    finished,
    ignoring_nan,
    is_half,
    result_kind,
    rounded_to_half,
    strict_maximum,
    strict_minimum,
    unless_strict,
    whole,
)
from kazanpy.shader.operations.conversions import join_bits, reinterpret, split_bits
from kazanpy.shader.operations.integers import paired
from kazanpy.shader.operations.matrices import determinant, dot, inverse
from kazanpy.shader.values import Data, Operation, each
from kazanpy.spirv.grammar import GLSL


def _preferring_constants(extreme: Extreme) -> Extreme:
    """A NaN may give either operand. Shaders count on max(0.0, x) to be rid of one, as it is on
    GPUs, and putting the constant second does that for free."""
    return lambda x, y: extreme(x, y) if x.constant is None else extreme(y, x)


def _clamp_with(least: Extreme, greatest: Extreme) -> Rule:
    return componentwise(lambda x, low, high: least(greatest(x, low), high))


_STRICT_MIN, _STRICT_MAX = componentwise(strict_minimum), componentwise(strict_maximum)
_STRICT_CLAMP = _clamp_with(strict_minimum, strict_maximum)


def _scaling(factor: float) -> Rule:
    """Vulkan has the factor rounded to the result's precision."""

    def rule(operation: Operation) -> Data:
        rounded = rounded_to_half(constant(F32, factor)) if is_half(operation.result) else factor
        return finished(operation, each(lambda x: x * rounded, *operation.arguments))

    return rule


def _bit_position(function: Callable[[Value], Value]) -> Rule:
    return lambda operation: each(
        lambda x: resize(function(x), result_kind(operation), signed=True), *operation.arguments
    )


def _float_sign(x: Value) -> Value:
    return select(absolute(x) > 0.0, ops.copy_sign(1.0, x), 0.0)


def _step(edge: Value, x: Value) -> Value:
    return select(x < edge, 0.0, constant(x.kind, 1.0))


def _smoothstep(low: Value, high: Value, x: Value) -> Value:
    t = clamp((x - low) / (high - low), 0.0, 1.0)
    return t * t * fma(t, -2.0, 3.0)


def _mix(x: Value, y: Value, share: Value) -> Value:
    """Exact at both ends, which x + (y - x) * share is not."""
    return fma(share, y, fma(-share, x, x))


def _strict_mix(x: Value, y: Value, share: Value) -> Value:
    """`_mix` would take an infinite x from itself."""
    return x * (1.0 - share) + y * share


def _modf(x: Value) -> tuple[Value, Value]:
    integral = ops.trunc(x)
    return ops.copy_sign(select(x == integral, 0.0, x - integral), x), integral


def _highest_bit(x: Value) -> Value:
    return x.kind.bits - 1 - ops.leading_zeros(x)


def _length(x: Data) -> Value:
    return sqrt(dot(x, x)) if isinstance(x, tuple) else absolute(x)


def _normalize(x: Data) -> Data:
    if not isinstance(x, tuple):
        return x / absolute(x)
    return each(operator.mul, x, 1.0 / _length(x))


def _cross(x: Vector, y: Vector) -> Vector:
    """Not fused, so that a vector crossed with itself is exactly zero."""
    return tuple(x[i] * y[j] - x[j] * y[i] for i, j in ((1, 2), (2, 0), (0, 1)))


def _face_forward(normal: Data, incident: Data, reference: Data) -> Data:
    facing = dot(reference, incident) < 0.0
    return each(lambda n: select(facing, n, -n), normal)


def _reflect(incident: Data, normal: Data) -> Data:
    return each(fma, dot(normal, incident) * -2.0, normal, incident)


def _refract(incident: Data, normal: Data, eta: Value) -> Data:
    cosine = dot(normal, incident)
    eta = ops.to_float(eta, cosine.kind)
    k = fma(eta * eta, fma(cosine, cosine, -1.0), 1.0)
    bend = -fma(eta, cosine, sqrt(k))
    return each(lambda i, n: select(k < 0.0, 0.0, fma(bend, n, eta * i)), incident, normal)


def _pack_normalized(kind: Kind, *, signed: bool) -> Rule:
    low, scale = -float(signed), 2.0 ** (kind.bits - signed) - 1

    def encode(x: Value) -> Value:
        return resize(ops.round_to_int_unchecked(clamp(x, low, 1.0) * scale), kind)

    return whole(lambda vector: join_bits(each(encode, vector), I32))


def _unpack_normalized(kind: Kind, *, signed: bool) -> Rule:
    def decode(code: Value) -> Value:
        x = ops.to_float(resize(code, I32, signed=signed)) / (2.0 ** (kind.bits - signed) - 1)
        return maximum(x, -1.0) if signed else x

    return whole(lambda word: tuple(map(decode, split_bits(word, kind))))


GLSL_PURE: dict[GLSL, Rule] = {
    GLSL.Round: componentwise(ops.round_even),
    GLSL.RoundEven: componentwise(ops.round_even),
    GLSL.Trunc: componentwise(ops.trunc),
    GLSL.Floor: componentwise(ops.floor),
    GLSL.Ceil: componentwise(ops.ceil),
    GLSL.Fract: componentwise(lambda x: x - ops.floor(x)),
    GLSL.FAbs: componentwise(absolute),
    GLSL.SAbs: componentwise(absolute),
    GLSL.FSign: componentwise(_float_sign),
    GLSL.SSign: componentwise(lambda x: clamp(x, -1, 1)),
    GLSL.Radians: _scaling(math.pi / 180),
    GLSL.Degrees: _scaling(180 / math.pi),
    GLSL.Sin: componentwise(maths.sin),
    GLSL.Cos: componentwise(maths.cos),
    GLSL.Tan: componentwise(maths.tan),
    GLSL.Asin: componentwise(maths.asin),
    GLSL.Acos: componentwise(maths.acos),
    GLSL.Atan: componentwise(maths.atan),
    GLSL.Atan2: componentwise(maths.atan2),
    GLSL.Sinh: componentwise(maths.sinh),
    GLSL.Cosh: componentwise(maths.cosh),
    GLSL.Tanh: componentwise(maths.tanh),
    GLSL.Asinh: componentwise(maths.asinh),
    GLSL.Acosh: componentwise(maths.acosh),
    GLSL.Atanh: componentwise(maths.atanh),
    GLSL.Pow: componentwise(maths.power),
    GLSL.Exp: componentwise(maths.exp),
    GLSL.Log: componentwise(maths.log),
    GLSL.Exp2: componentwise(maths.exp2),
    GLSL.Log2: componentwise(maths.log2),
    GLSL.Sqrt: componentwise(sqrt),
    GLSL.InverseSqrt: componentwise(lambda x: 1.0 / sqrt(x)),
    GLSL.Determinant: whole(determinant),
    GLSL.MatrixInverse: whole(inverse),
    GLSL.ModfStruct: paired(_modf),
    GLSL.FrexpStruct: paired(maths.frexp),
    GLSL.Ldexp: componentwise(maths.ldexp),
    GLSL.FMin: unless_strict(componentwise(_preferring_constants(minimum)), _STRICT_MIN),
    GLSL.FMax: unless_strict(componentwise(_preferring_constants(maximum)), _STRICT_MAX),
    GLSL.FClamp: unless_strict(componentwise(clamp), _STRICT_CLAMP),
    GLSL.NMin: unless_strict(componentwise(ignoring_nan(minimum)), _STRICT_MIN),
    GLSL.NMax: unless_strict(componentwise(ignoring_nan(maximum)), _STRICT_MAX),
    GLSL.NClamp: unless_strict(
        _clamp_with(ignoring_nan(minimum), ignoring_nan(maximum)), _STRICT_CLAMP
    ),
    GLSL.SMin: componentwise(minimum),
    GLSL.SMax: componentwise(maximum),
    GLSL.SClamp: componentwise(clamp),
    GLSL.UMin: componentwise(ops.minimum_unsigned),
    GLSL.UMax: componentwise(ops.maximum_unsigned),
    GLSL.UClamp: _clamp_with(ops.minimum_unsigned, ops.maximum_unsigned),
    GLSL.FMix: unless_strict(componentwise(_mix), componentwise(_strict_mix)),
    GLSL.Step: componentwise(_step),
    GLSL.SmoothStep: componentwise(_smoothstep),
    GLSL.Fma: componentwise(fma),
    GLSL.PackSnorm4x8: _pack_normalized(I8, signed=True),
    GLSL.PackUnorm4x8: _pack_normalized(I8, signed=False),
    GLSL.PackSnorm2x16: _pack_normalized(I16, signed=True),
    GLSL.PackUnorm2x16: _pack_normalized(I16, signed=False),
    GLSL.PackHalf2x16: whole(lambda pair: join_bits(each(ops.float_to_half, pair), I32)),
    GLSL.PackDouble2x32: reinterpret,
    GLSL.UnpackSnorm4x8: _unpack_normalized(I8, signed=True),
    GLSL.UnpackUnorm4x8: _unpack_normalized(I8, signed=False),
    GLSL.UnpackSnorm2x16: _unpack_normalized(I16, signed=True),
    GLSL.UnpackUnorm2x16: _unpack_normalized(I16, signed=False),
    GLSL.UnpackHalf2x16: whole(lambda word: tuple(map(ops.half_to_float, split_bits(word, I16)))),
    GLSL.UnpackDouble2x32: reinterpret,
    GLSL.Length: whole(_length),
    GLSL.Distance: whole(lambda x, y: _length(each(operator.sub, x, y))),
    GLSL.Cross: whole(_cross),
    GLSL.Normalize: whole(_normalize),
    GLSL.FaceForward: whole(_face_forward),
    GLSL.Reflect: whole(_reflect),
    GLSL.Refract: whole(_refract),
    GLSL.FindILsb: _bit_position(lambda x: select(x == 0, -1, ops.trailing_zeros(x))),
    GLSL.FindSMsb: _bit_position(lambda x: _highest_bit(x ^ x >> x.kind.bits - 1)),
    GLSL.FindUMsb: _bit_position(_highest_bit),
}
