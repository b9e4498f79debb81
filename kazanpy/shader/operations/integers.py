"""Bit operations, results of double width, and integer dot products."""

import operator
from collections.abc import Callable
from functools import partial, reduce

from kazanpy.jit.graph.kinds import I8, I64, INTEGERS
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.ops import (
    add_saturating,
    below,
    count_ones,
    resize,
    reverse_bits,
    select,
    shift_right_unsigned,
)
from kazanpy.shader.floats import Rule, componentwise, result_kind
from kazanpy.shader.operations.conversions import split_bits
from kazanpy.shader.values import Data, Operation, each
from kazanpy.spirv.grammar import Op


def _shift(function: Callable[[Value, Value], Value]) -> Rule:
    return componentwise(lambda x, count: function(x, resize(count, x.kind)))


def _low_bits(count: Value) -> Value:
    """A shift by the whole width would wrap round to none."""
    return select(below(count, count.kind.bits), (1 << count) - 1, -1)


def _insert_field(base: Value, insert: Value, offset: Value, count: Value) -> Value:
    offset = resize(offset, base.kind)
    mask = _low_bits(resize(count, base.kind)) << offset
    return base & ~mask | insert << offset & mask


def _unsigned_field(base: Value, offset: Value, count: Value) -> Value:
    mask = _low_bits(resize(count, base.kind))
    return shift_right_unsigned(base, resize(offset, base.kind)) & mask


def _signed_field(base: Value, offset: Value, count: Value) -> Value:
    spare = base.kind.bits - resize(count, base.kind)
    return select(count == 0, 0, base << (spare - resize(offset, base.kind)) >> spare)


def _bit_count(operation: Operation) -> Data:
    return each(lambda x: resize(count_ones(x), result_kind(operation)), *operation.arguments)


def paired(function: Callable[..., tuple[Value, Value]]) -> Rule:
    """The rule for a function of scalars with two results, which go in a struct."""

    def rule(operation: Operation) -> Data:
        results = each(function, *operation.arguments)
        is_vector = isinstance(operation.arguments[0], tuple)
        return tuple(zip(*results, strict=True)) if is_vector else results

    return rule


def _high_product(x: Value, y: Value, *, signed: bool) -> Value:
    if x.kind is not I64:
        wide = INTEGERS[2 * x.kind.bits]
        product = resize(x, wide, signed=signed) * resize(y, wide, signed=signed)
        return resize(shift_right_unsigned(product, x.kind.bits), x.kind)
    # Long multiplication in 32-bit digits. No partial sum passes 64 bits.
    top, digit = partial(shift_right_unsigned, count=32), 0xFFFFFFFF
    first = top(x) * (y & digit) + top((x & digit) * (y & digit))
    second = (x & digit) * top(y) + (first & digit)
    high = top(x) * top(y) + top(first) + top(second)
    return high - (x >> 63 & y) - (y >> 63 & x) if signed else high


def _dot(left_signed: bool, right_signed: bool) -> Rule:
    """A scalar operand packs four bytes. A third operand is added with saturation."""

    def widened(operation: Operation, index: int, signed: bool) -> list[Value]:
        vector = operation.arguments[index]
        parts = vector if isinstance(vector, tuple) else split_bits(vector, I8)
        return [resize(part, result_kind(operation), signed=signed) for part in parts]

    def rule(operation: Operation) -> Data:
        left, right = widened(operation, 0, left_signed), widened(operation, 1, right_signed)
        total = reduce(operator.add, map(operator.mul, left, right))
        if len(operation.arguments) == 2:
            return total
        return add_saturating(total, operation.arguments[2], signed=left_signed)

    return rule


INTEGER_OPERATIONS: dict[Op, Rule] = {
    Op.Not: componentwise(operator.invert),
    Op.BitwiseAnd: componentwise(operator.and_),
    Op.BitwiseOr: componentwise(operator.or_),
    Op.BitwiseXor: componentwise(operator.xor),
    Op.ShiftLeftLogical: _shift(operator.lshift),
    Op.ShiftRightArithmetic: _shift(operator.rshift),
    Op.ShiftRightLogical: _shift(shift_right_unsigned),
    Op.BitFieldInsert: componentwise(_insert_field),
    Op.BitFieldSExtract: componentwise(_signed_field),
    Op.BitFieldUExtract: componentwise(_unsigned_field),
    Op.BitReverse: componentwise(reverse_bits),
    Op.BitCount: _bit_count,
    Op.IAddCarry: paired(lambda x, y: (x + y, resize(below(x + y, x), x.kind))),
    Op.ISubBorrow: paired(lambda x, y: (x - y, resize(below(x, y), x.kind))),
    Op.UMulExtended: paired(lambda x, y: (x * y, _high_product(x, y, signed=False))),
    Op.SMulExtended: paired(lambda x, y: (x * y, _high_product(x, y, signed=True))),
    Op.SDot: _dot(True, True),
    Op.UDot: _dot(False, False),
    Op.SUDot: _dot(True, False),
    Op.SDotAccSat: _dot(True, True),
    Op.UDotAccSat: _dot(False, False),
    Op.SUDotAccSat: _dot(True, False),
}
