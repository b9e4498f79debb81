"""When floats round and when they fuse, and the wrappers that make table entries obey.

Whether a multiplication fuses into an addition depends on the expression alone, never on
uniformity or on other uses of the product, so one formula gives the same bits in every shader.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from kazanpy.jit.graph.kinds import F32, F64, Kind
from kazanpy.jit.graph.value import Value, unbroadcast
from kazanpy.jit.language.ops import (
    absolute,
    bitcast,
    disguised,
    float_to_half,
    fma,
    half_to_float,
    is_nan,
    maximum,
    minimum,
    select,
    to_bits,
    to_float,
)
from kazanpy.shader.values import Data, Operation, each, kind_of
from kazanpy.spirv.types import FloatType, MatrixType, Type, VectorType

Rule: TypeAlias = Callable[[Operation], Data]
Extreme: TypeAlias = Callable[[Value, Value], Value]
Vector: TypeAlias = tuple[Value, ...]


def scalar_of(type: Type) -> Type:
    """What a scalar, vector or matrix is made of."""
    while isinstance(type, VectorType | MatrixType):
        type = type.element
    return type


def result_kind(operation: Operation) -> Kind:
    return kind_of(scalar_of(operation.result))


def components(data: Data) -> Vector:
    """A vector as it is, and a scalar as a vector of one."""
    return data if isinstance(data, tuple) else (data,)


def rounded_to_half(x: Value) -> Value:
    if x.kind is F64:
        # Rounding to odd on the way keeps the second rounding from going astray.
        single = to_float(x, F32)
        back, bits = to_float(single, F64), to_bits(single)
        truncated = select(absolute(back) > absolute(x), bits - 1, bits)
        x = bitcast(select(back == x, bits, truncated | 1), F32)
    return half_to_float(float_to_half(x))


def is_half(type: Type) -> bool:
    scalar = scalar_of(type)
    return isinstance(scalar, FloatType) and scalar.width == 16


def ignoring_nan(extreme: Extreme) -> Extreme:
    """A minimum or a maximum that gives NaN only if both operands are."""
    return lambda x, y: select(is_nan(y), x, extreme(x, y))


def strict_minimum(x: Value, y: Value) -> Value:
    """-0 is less than +0, and only two NaNs give NaN."""
    both = bitcast(to_bits(x) | to_bits(y), x.kind)
    return select(x == y, both, ignoring_nan(minimum)(x, y))


def strict_maximum(x: Value, y: Value) -> Value:
    both = bitcast(to_bits(x) & to_bits(y), x.kind)
    return select(x == y, both, ignoring_nan(maximum)(x, y))


def factors_of(x: Value) -> Sequence[Value]:
    x = unbroadcast(x)
    return x.operands if x.op == "fmul" else ()


def sealed(x: Value) -> Value:
    """A product that no addition can see into."""
    return disguised(x) if factors_of(x) else x


def add(x: Value, y: Value) -> Value:
    if factors := factors_of(y):
        return fma(factors[0], factors[1], x)
    if factors := factors_of(x):
        return fma(factors[0], factors[1], y)
    return x + y


def subtract(x: Value, y: Value) -> Value:
    """Two products stay apart, or a * b - b * a would not be zero."""
    left, right = factors_of(x), factors_of(y)
    if left and not right:
        return fma(left[0], left[1], -y)
    if right and not left:
        return fma(-right[0], right[1], x)
    return x - y


def finished(operation: Operation, data: Data) -> Data:
    """A computed result, rounded to half or kept from fusing as the instruction asks."""
    if is_half(operation.result):
        return each(rounded_to_half, data)
    return each(sealed, data) if operation.exact else data


def whole(function: Callable[..., Data]) -> Rule:
    """The rule for a function of whole vectors or matrices."""
    return lambda operation: finished(operation, function(*operation.arguments))


def componentwise(function: Callable[..., Value]) -> Rule:
    """The rule for a function of scalars. A scalar argument goes to every component."""
    return lambda operation: finished(operation, each(function, *operation.arguments))


def fusing(fused: Rule, exact: Rule) -> Rule:
    """Picks between two rules by whether the operation may fuse."""
    return lambda operation: (exact if operation.exact else fused)(operation)


def unless_strict(quick: Rule, strict: Rule) -> Rule:
    """Picks between two rules by whether special values matter."""
    return lambda operation: (strict if operation.strict else quick)(operation)
