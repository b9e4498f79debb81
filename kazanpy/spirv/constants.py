"""Constants as numbers: conversion to and from bits, and the operations of OpSpecConstantOp."""

import math
import operator
import struct
from collections.abc import Callable, Sequence

from kazanpy.spirv.grammar import Op
from kazanpy.spirv.module import Constant, SpecializationValue
from kazanpy.spirv.operands import MalformedError
from kazanpy.spirv.types import (
    BoolType,
    FloatType,
    IntType,
    Type,
    VectorType,
    child_count,
    child_type,
)

# An OpConstantComposite cannot list more parts than this, so expanding a null needs no more.
MOST_PARTS = 0xFFFF
_FLOAT_CODES = {16: "<e", 32: "<f", 64: "<d"}


def width_of(type: Type) -> int:
    return type.width if isinstance(type, IntType | FloatType) else 1


def bits_of(constant: Constant) -> int:
    if isinstance(constant.value, tuple):
        raise MalformedError(f"a scalar is needed where it has a {constant.type}")
    return constant.value or 0


def _signed(constant: Constant) -> int:
    sign = 1 << width_of(constant.type) - 1
    return (bits_of(constant) ^ sign) - sign


def number_of(constant: Constant) -> int | float | bool:
    """A scalar constant as a Python number."""
    type, bits = constant.type, bits_of(constant)
    if isinstance(type, FloatType) and type.encoding is None:
        packed = bits.to_bytes(type.width // 8, "little")
        return float(struct.unpack(_FLOAT_CODES[type.width], packed)[0])
    if isinstance(type, IntType) and type.signed:
        return _signed(constant)
    return bool(bits) if isinstance(type, BoolType) else bits


def _float_bits(value: float, type: Type) -> int:
    if not isinstance(type, FloatType) or type.encoding is not None:
        raise MalformedError(f"{type} is not an IEEE 754 float")
    try:
        packed = struct.pack(_FLOAT_CODES[type.width], value)
    except (OverflowError, struct.error):
        packed = struct.pack(_FLOAT_CODES[type.width], math.inf if value > 0 else -math.inf)
    return int.from_bytes(packed, "little")


def encode(value: SpecializationValue, type: Type) -> int | None:
    """The bits of a specialization value, or None if a scalar of this type cannot hold it."""
    is_bool, width = isinstance(type, BoolType), width_of(type)
    if isinstance(value, bytes | bytearray | memoryview):
        bits = int.from_bytes(value, "little")
        size = 4 if is_bool else width // 8  # Vulkan passes a VkBool32
        return None if len(value) != size else int(bits != 0) if is_bool else bits
    number = getattr(value, "tolist", lambda: value)()  # numpy's scalars become Python's
    if not isinstance(number, int | float):
        return None
    if isinstance(type, FloatType):
        return _float_bits(number, type) if type.encoding is None else None
    lowest = -(1 << width - 1) if isinstance(type, IntType) and type.signed else 0
    fits = lowest <= number < lowest + (1 << width) and number == int(number)
    return int(number) % (1 << width) if fits else None


def parts_of(constant: Constant) -> tuple[Constant, ...]:
    """The parts of a composite constant, a null one too."""
    if isinstance(constant.value, tuple):
        return constant.value
    count = child_count(constant.type)
    if not 0 < count <= MOST_PARTS:
        raise MalformedError(f"a constant {constant.type} cannot be taken apart")
    return tuple(Constant(child_type(constant.type, index), None) for index in range(count))


def _quotient(x: int, y: int) -> int:
    """Division toward zero. As at run time, x / 0 and x % 0 are both x."""
    return x if y == 0 else abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)


def _modulo(x: int, y: int) -> int:
    return x % y if y else x


def _quantize(value: float) -> float:
    half = FloatType(16)
    rounded = number_of(Constant(half, _float_bits(value, half)))
    return math.copysign(0.0, value) if abs(rounded) < 2.0**-14 else rounded


# For each opcode: how to read its operands, and what to do with them.
_COMPONENTWISE: dict[Op, tuple[Callable[[Constant], float], Callable[..., float]]] = {
    Op.SConvert: (_signed, operator.pos),
    Op.UConvert: (bits_of, operator.pos),
    Op.FConvert: (number_of, operator.pos),
    Op.QuantizeToF16: (number_of, _quantize),
    Op.SNegate: (_signed, operator.neg),
    Op.Not: (bits_of, operator.invert),
    Op.IAdd: (bits_of, operator.add),
    Op.ISub: (bits_of, operator.sub),
    Op.IMul: (bits_of, operator.mul),
    Op.UDiv: (bits_of, _quotient),
    Op.SDiv: (_signed, _quotient),
    Op.UMod: (bits_of, _modulo),
    Op.SMod: (_signed, _modulo),
    Op.SRem: (_signed, lambda x, y: x - y * _quotient(x, y)),
    Op.ShiftLeftLogical: (bits_of, operator.lshift),
    Op.ShiftRightLogical: (bits_of, operator.rshift),
    Op.ShiftRightArithmetic: (_signed, operator.rshift),
    Op.BitwiseOr: (bits_of, operator.or_),
    Op.BitwiseXor: (bits_of, operator.xor),
    Op.BitwiseAnd: (bits_of, operator.and_),
    Op.LogicalOr: (bits_of, operator.or_),
    Op.LogicalAnd: (bits_of, operator.and_),
    Op.LogicalNot: (bits_of, operator.not_),
    Op.LogicalEqual: (bits_of, operator.eq),
    Op.LogicalNotEqual: (bits_of, operator.ne),
    Op.IEqual: (bits_of, operator.eq),
    Op.INotEqual: (bits_of, operator.ne),
    Op.ULessThan: (bits_of, operator.lt),
    Op.SLessThan: (_signed, operator.lt),
    Op.UGreaterThan: (bits_of, operator.gt),
    Op.SGreaterThan: (_signed, operator.gt),
    Op.ULessThanEqual: (bits_of, operator.le),
    Op.SLessThanEqual: (_signed, operator.le),
    Op.UGreaterThanEqual: (bits_of, operator.ge),
    Op.SGreaterThanEqual: (_signed, operator.ge),
}


def fold(op: Op, type: Type, values: Sequence[Constant], literals: Sequence[int]) -> Constant:
    """The result of an OpSpecConstantOp, given its id operands and its literal ones."""
    if op in _STRUCTURAL:
        return _STRUCTURAL[op](type, values, literals)
    if op not in _COMPONENTWISE and op != Op.Select:
        raise MalformedError(f"Op{op.name} cannot compute a constant in a shader")
    if op == Op.Select and isinstance(values[0].type, BoolType):
        return _retyped(type, values[1] if values[0].value else values[2])
    if isinstance(type, VectorType):
        columns = [parts_of(value) for value in values]
        if any(len(column) != type.count for column in columns):
            raise MalformedError(f"its operands are not as long as its {type}")
        return Constant(
            type, tuple(fold(op, type.element, each, ()) for each in zip(*columns, strict=True))
        )
    if op == Op.Select or not isinstance(type, IntType | FloatType | BoolType):
        raise MalformedError(f"Op{op.name} cannot make a {type} from these operands")
    read, function = _COMPONENTWISE[op]
    operands = list(map(read, values))
    if op.name.startswith("Shift"):
        operands[1] %= width_of(type)  # the count wraps, as at run time
    result = function(*operands)
    if read is number_of:
        return Constant(type, _float_bits(result, type))
    return Constant(type, int(result) % (1 << width_of(type)))


def _retyped(type: Type, constant: Constant) -> Constant:
    if constant.type is not type and not same_shape(constant.type, type):
        raise MalformedError(f"it has a {constant.type} where a {type} is needed")
    return constant


def same_shape(first: Type, second: Type) -> bool:
    """Whether a constant of one type can stand for the other. Compilers mix up signedness, and
    declare a type again for each layout, so this asks for less than identity."""
    return (
        first.__class__ is second.__class__
        and first.scalars == second.scalars
        and width_of(first) == width_of(second)
    )


def composite(type: Type, parts: Sequence[Constant]) -> Constant:
    if len(parts) != child_count(type):
        raise MalformedError(f"a {type} has {child_count(type)} parts, but it gives {len(parts)}")
    return Constant(
        type, tuple(_retyped(child_type(type, index), part) for index, part in enumerate(parts))
    )


def _part(constant: Constant, index: int) -> Constant:
    if index >= child_count(constant.type):
        raise MalformedError(f"a {constant.type} has no part {index}")
    if isinstance(constant.value, tuple):
        return parts_of(constant)[index]
    return Constant(child_type(constant.type, index), None)


def _extract(type: Type, values: Sequence[Constant], path: Sequence[int]) -> Constant:
    value = values[0]
    for index in path:
        value = _part(value, index)
    return _retyped(type, value)


def _insert(type: Type, values: Sequence[Constant], path: Sequence[int]) -> Constant:
    new, whole = values
    if not path:
        return _retyped(type, new)
    old = _part(whole, path[0])
    parts = list(parts_of(whole))
    parts[path[0]] = _insert(old.type, (new, old), path[1:])
    return composite(type, parts)


def _shuffle(type: Type, values: Sequence[Constant], indices: Sequence[int]) -> Constant:
    parts = parts_of(values[0]) + parts_of(values[1])
    undefined = Constant(parts[0].type if parts else type, None)
    return composite(type, [parts[index] if index < len(parts) else undefined for index in indices])


_STRUCTURAL = {
    Op.CompositeExtract: _extract,
    Op.CompositeInsert: _insert,
    Op.VectorShuffle: _shuffle,
}
