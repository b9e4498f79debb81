"""Conversions between numeric types, and between shapes of the same bits."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

from kazanpy.jit.graph.kinds import INTEGERS, Kind
from kazanpy.jit.graph.value import FALSE, Value
from kazanpy.jit.language.ops import (
    absolute,
    copy_sign,
    resize,
    select,
    shift_right_unsigned,
    to_float,
    to_int,
)
from kazanpy.shader.floats import (
    Rule,
    components,
    componentwise,
    finished,
    is_half,
    result_kind,
    rounded_to_half,
    scalar_of,
)
from kazanpy.shader.values import Data, Operation, each, from_storage, to_storage
from kazanpy.spirv.grammar import FPRoundingMode, Op
from kazanpy.spirv.types import FloatType, IntType, VectorType


def split_bits(x: Value, kind: Kind) -> list[Value]:
    """An integer as narrower ones, lowest bits first."""
    return [resize(shift_right_unsigned(x, at), kind) for at in range(0, x.kind.bits, kind.bits)]


def join_bits(parts: Sequence[Value], kind: Kind) -> Value:
    """The inverse of `split_bits`."""
    placed = [resize(part, kind) << i * part.kind.bits for i, part in enumerate(parts)]
    return reduce(operator.or_, placed)


def reinterpret(operation: Operation) -> Data:
    source, target = scalar_of(operation.types[0]), scalar_of(operation.result)
    assert isinstance(target, IntType | FloatType)
    kind = INTEGERS[target.width]
    words = [to_storage(source, x) for x in components(operation.arguments[0])]
    if group := kind.bits // words[0].kind.bits:
        words = [join_bits(words[i : i + group], kind) for i in range(0, len(words), group)]
    else:
        words = [part for word in words for part in split_bits(word, kind)]
    results = tuple(from_storage(target, word) for word in words)
    return results if isinstance(operation.result, VectorType) else results[0]


def _converting(function: Callable[..., Value], *, signed: bool) -> Rule:
    def rule(operation: Operation) -> Data:
        convert = partial(function, kind=result_kind(operation), signed=signed)
        return finished(operation, each(convert, *operation.arguments))

    return rule


_ROUNDS_OUTWARD: dict[FPRoundingMode, Callable[[Value], Value]] = {
    FPRoundingMode.RTZ: lambda x: FALSE,
    FPRoundingMode.RTP: lambda x: x > 0.0,
    FPRoundingMode.RTN: lambda x: x < 0.0,
}


def _convert_float(operation: Operation) -> Data:
    target = scalar_of(operation.result)

    def convert(x: Value) -> Value:
        # A half is not made by way of a single, which would round a double twice.
        nearest = rounded_to_half(x) if is_half(target) else to_float(x, result_kind(operation))
        if operation.rounding not in _ROUNDS_OUTWARD:
            return nearest
        # Neighbouring floats have neighbouring bits, from zero up to infinity.
        got, wanted = absolute(to_float(nearest, x.kind)), absolute(x)
        bits, outward = to_storage(target, nearest), _ROUNDS_OUTWARD[operation.rounding](x)
        bits += resize(outward & (got < wanted), bits.kind)
        return from_storage(target, bits - resize(~outward & (got > wanted), bits.kind))

    return each(convert, *operation.arguments)


def _quantize(x: Value) -> Value:
    half = rounded_to_half(x)
    return select(absolute(half) < 2.0**-14, copy_sign(0.0, x), half)


CONVERSIONS: dict[Op, Rule] = {
    Op.ConvertFToS: _converting(to_int, signed=True),
    Op.ConvertFToU: _converting(to_int, signed=False),
    Op.ConvertSToF: _converting(to_float, signed=True),
    Op.ConvertUToF: _converting(to_float, signed=False),
    Op.SConvert: _converting(resize, signed=True),
    Op.UConvert: _converting(resize, signed=False),
    Op.FConvert: _convert_float,
    Op.QuantizeToF16: componentwise(_quantize),
    Op.Bitcast: reinterpret,
}
