"""Lane values, their operators, and the folding that happens as they are made."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from kazanpy.jit.graph.kinds import BOOL, I32, VOID, Kind
from kazanpy.jit.graph.opcodes import OPCODES, Meaning
from kazanpy.jit.graph.program import Node, Scope, current

Operand: TypeAlias = "Value | float"

_MOST_HOISTED = 2000
"""Register allocation takes quadratic time over values that live through a whole kernel."""

_DOUBLE = struct.Struct("<d")


class Value(Node):
    """A node, with operators that emit more."""

    __slots__ = ()

    @property
    def uniform(self) -> bool:
        return self.lanes == 1

    def is_same(self, other: Value) -> bool:
        """Whether the two are known to be equal before the kernel runs."""
        return self.key == other.key

    def __repr__(self) -> str:
        what = self.op if self.constant is None else self.constant
        return f"Value({what}: {self.lanes} x {self.kind})"

    def __bool__(self) -> bool:
        raise TypeError("a Value has no truth until the kernel runs; use when() or select()")

    __hash__ = object.__hash__

    # fmt: off
    def __add__(self, other: Operand) -> Value: return binary("add", self, other)
    def __radd__(self, other: Operand) -> Value: return binary("add", self, other)
    def __sub__(self, other: Operand) -> Value: return binary("sub", self, other)
    def __rsub__(self, other: Operand) -> Value: return binary("sub", other, self)
    def __mul__(self, other: Operand) -> Value: return binary("mul", self, other)
    def __rmul__(self, other: Operand) -> Value: return binary("mul", self, other)
    def __truediv__(self, other: Operand) -> Value: return binary("div", self, other)
    def __rtruediv__(self, other: Operand) -> Value: return binary("div", other, self)
    def __and__(self, other: Operand) -> Value: return binary("and", self, other)
    def __rand__(self, other: Operand) -> Value: return binary("and", self, other)
    def __or__(self, other: Operand) -> Value: return binary("or", self, other)
    def __ror__(self, other: Operand) -> Value: return binary("or", self, other)
    def __xor__(self, other: Operand) -> Value: return binary("xor", self, other)
    def __rxor__(self, other: Operand) -> Value: return binary("xor", self, other)
    def __lshift__(self, other: Operand) -> Value: return shift("shift_left", self, other)
    def __rlshift__(self, other: Operand) -> Value: return shift("shift_left", other, self)
    def __rshift__(self, other: Operand) -> Value: return shift("shift_right", self, other)
    def __rrshift__(self, other: Operand) -> Value: return shift("shift_right", other, self)
    def __lt__(self, other: Operand) -> Value: return compare("lt", self, other)
    def __le__(self, other: Operand) -> Value: return compare("le", self, other)
    def __gt__(self, other: Operand) -> Value: return compare("gt", self, other)
    def __ge__(self, other: Operand) -> Value: return compare("ge", self, other)
    # fmt: on

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return compare("eq", self, other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return compare("ne", self, other)

    def __invert__(self) -> Value:
        if self.op == "xor" and self.operands[1].constant == self.kind.wrap(-1):
            return self.operands[0]
        return self ^ -1

    def __neg__(self) -> Value:
        return lanewise("fneg", self) if self.kind.is_float else 0 - self


def constant(kind: Kind, number: float | Sequence[float], lanes: int = 1) -> Value:
    """A number in every lane, or a sequence with a number for each."""
    if type(number) is int or (type(number) is float and number):  # 0.0 and -0.0 are one key
        return _recurring(kind, number, lanes)
    if isinstance(number, tuple | list | range):
        numbers = tuple(kind.wrap(n) for n in number)
        bits = tuple(map(_DOUBLE.pack, numbers)) if kind.is_float else numbers
        if len(set(bits)) == 1:
            return _splat(kind, numbers[0], len(numbers))  # its own, as it may be given a ramp
        value = Value("constant", kind, len(numbers), (), None, (kind, bits))
        value.constant = numbers
        if kind is I32:
            step = int(numbers[1] - numbers[0])
            if all(n == numbers[0] + i * step for i, n in enumerate(numbers)):
                value.ramp = (constant(kind, numbers[0]), step)
        return value
    return _splat(kind, number, lanes)  # type: ignore[arg-type]


def _splat(kind: Kind, number: float, lanes: int) -> Value:
    wrapped = kind.wrap(number)
    bits = _DOUBLE.pack(wrapped) if kind.is_float else wrapped
    value = Value("constant", kind, lanes, (), None, (kind, lanes, bits))
    value.constant = wrapped
    return value


_recurring = lru_cache(maxsize=4096, typed=True)(_splat)
"""Offsets, masks and counts recur all the time."""

TRUE = constant(BOOL, 1)
FALSE = constant(BOOL, 0)


def as_value(operand: Operand, kind: Kind = I32) -> Value:
    if isinstance(operand, Value):
        return operand
    return _recurring(kind, operand, 1) if type(operand) is int else constant(kind, operand)


def emit(
    op: str,
    kind: Kind = VOID,
    lanes: int = 1,
    operands: Sequence[Value] = (),
    attribute: Any = None,
) -> Value:
    """Adds a node to the function, or finds a constant or an earlier node to stand for it."""
    meaning = OPCODES[op]
    if meaning.role != "pure":
        function = current.function
        value = Value(op, kind, lanes, operands, attribute, function.next_number())
        if meaning.role != "leaf":
            value.scope = function.scope
            function.scope.items.append(value)
        return value
    key: tuple[Any, ...] = (op, kind, lanes, attribute)
    all_constant = True
    for operand in operands:
        key += (operand.key,)
        if operand.constant is None:
            all_constant = False
    if all_constant and (folded := _fold(meaning, kind, lanes, operands)) is not None:
        return constant(kind, folded, lanes)
    function = current.function
    scope = function.scope
    if not function.late:
        known: Value | None = function.shared.get(key)
        if known is not None and known.scope is not None and known.scope.open:
            return known
        # Only scalars move: they spill cheaply, and broadcast straight from the stack.
        if lanes == 1 and scope.loops and function.hoisted < _MOST_HOISTED:
            scope = _outside_loops(operands, scope, function.root)
            function.hoisted += scope is not function.scope
    value = Value(op, kind, lanes, operands, attribute, function.next_number(), scope)
    if not function.late:
        function.shared[key] = value
    scope.items.append(value)
    return value


def _outside_loops(operands: Sequence[Value], here: Scope, root: Scope) -> Scope:
    earliest = root
    for operand in operands:
        scope = operand.scope
        if scope is not None:
            if not scope.open:
                return here
            if scope.depth > earliest.depth:
                earliest = scope
    while here.loops > earliest.loops and here.parent:
        here = here.parent
    return here


def _fold(meaning: Meaning, kind: Kind, lanes: int, operands: Sequence[Value]) -> Any:
    fold = meaning.fold_between(operands[0].kind, kind) if meaning.fold_between else meaning.fold
    if fold is None:
        return None
    numbers = [operand.constant for operand in operands]
    if tuple not in map(type, numbers):
        return fold(*numbers)
    columns = [n if isinstance(n, tuple) else (n,) * lanes for n in numbers]
    results = tuple(fold(*row) for row in zip(*columns, strict=True))
    return None if None in results else results


def broadcast(value: Value, lanes: int) -> Value:
    if value.lanes == lanes:
        return value
    if value.lanes != 1:
        raise TypeError(f"{value} does not broadcast to {lanes} lanes")
    if value.constant is not None:
        return constant(value.kind, value.constant, lanes)
    return emit("broadcast", value.kind, lanes, (value,))


def unbroadcast(value: Value) -> Value:
    """The uniform value that this is a broadcast of, or else the value itself."""
    return value.operands[0] if value.op == "broadcast" else value


def same_kind(*operands: Operand) -> list[Value]:
    for first in operands:
        if isinstance(first, Value):
            break
    else:
        raise TypeError("one of the operands must be a Value")
    kind, values = first.kind, []
    for operand in operands:
        if not isinstance(operand, Value):
            operand = constant(kind, operand)
        elif operand.kind is not kind:
            raise TypeError(f"operands of kinds {kind} and {operand.kind} do not mix")
        values.append(operand)
    return values


def aligned(*operands: Operand) -> list[Value]:
    """The operands as values of one kind and one lane count."""
    values = same_kind(*operands)
    for other in values:
        if other.lanes != values[0].lanes:
            lanes = max([value.lanes for value in values])
            return [broadcast(value, lanes) for value in values]
    return values


def lanewise(op: str, *operands: Operand) -> Value:
    """A node whose operands and result have one kind and one lane count."""
    values = aligned(*operands)
    return emit(op, values[0].kind, values[0].lanes, values)


_OF_FLOATS = {op: "f" + op for op in OPCODES if "f" + op in OPCODES}


def binary(op: str, left: Operand, right: Operand) -> Value:
    if type(left) is Value and type(right) is Value and left.kind is right.kind:
        x, y = left, right
    else:
        x, y = same_kind(left, right)
    kind, lanes = x.kind, x.lanes if x.lanes > y.lanes else y.lanes
    if kind.is_float:
        op = _OF_FLOATS[op]
    elif op == "div":
        raise TypeError("integers have no `/`; use divide()")
    if x.constant is not None and y.constant is None and OPCODES[op].commutes:
        x, y = y, x
    if (y.constant is not None or x is y) and (shortcut := _shortcut(op, x, y)) is not None:
        return broadcast(shortcut, lanes)
    operands = (x, y) if x.lanes == y.lanes else (broadcast(x, lanes), broadcast(y, lanes))
    result = emit(op, kind, lanes, operands)
    if (x.ramp or y.ramp) and not result.ramp:
        result.ramp = _ramp(op, x, y)
    return result


def _shortcut(op: str, x: Value, y: Value) -> Value | None:
    number: float | tuple[float, ...] | None = y.constant
    if number is None or isinstance(number, tuple):
        return x if x is y and op in ("and", "or") else None
    if op == "fdiv" and abs(math.frexp(number)[0]) == 0.5 and 2.0**-64 < abs(number) < 2.0**64:
        return x * (1.0 / number)  # exact, for a power of two
    if -1 <= number <= 1:
        meaning = OPCODES[op]
        if meaning.identity is not None and number == x.kind.wrap(meaning.identity):
            return x
        if meaning.absorbing is not None and number == x.kind.wrap(meaning.absorbing):
            return y
    return None


def _ramp(op: str, x: Value, y: Value) -> tuple[Value, int] | None:
    left, right = (value.ramp or ((value, 0) if value.uniform else None) for value in (x, y))
    fold = OPCODES[op].fold
    if left is None or right is None or fold is None:
        return None
    if op in ("add", "sub"):
        return binary(op, left[0], right[0]), fold(left[1], right[1])
    if op in ("mul", "shift_left") and y.uniform and y.constant is not None:
        return binary(op, left[0], y), fold(left[1], y.constant)
    return None


def shift(op: str, value: Operand, count: Operand) -> Value:
    """The count wraps at the width."""
    x, y = same_kind(value, count)
    return binary(op, x, y & (x.kind.bits - 1))


def compare(predicate: str, left: Operand, right: Operand) -> Value:
    """Floats compare as in Python: only `!=` is true of a NaN."""
    x, y = aligned(left, right)
    return emit(_OF_FLOATS[predicate] if x.kind.is_float else predicate, BOOL, x.lanes, (x, y))
