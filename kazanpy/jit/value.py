"""Lane values, their operators, and the folding that happens as they are made."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from kazanpy.jit.kinds import BOOL, I32, VOID, Kind
from kazanpy.jit.program import Scope, current

if TYPE_CHECKING:
    from kazanpy.jit.control import Var

Operand: TypeAlias = "Value | float"
Fold: TypeAlias = Callable[..., Any]

_MOST_HOISTED = 2000
"""Register allocation takes quadratic time over values that live through a whole kernel."""


class Value:
    """A constant, or the result of one instruction."""

    __slots__ = (
        "constant", "kind", "lanes", "line", "live", "name", "op", "operands", "ramp", "scope",
        "text", "variable",
    )  # fmt: skip

    def __init__(
        self, kind: Kind, lanes: int, name: str, text: str = "", operands: Sequence[Value] = ()
    ) -> None:
        self.kind = kind
        self.lanes = lanes
        self.name = name
        self.text = text
        """LLVM text, with {0}, {1}... for the operands."""
        self.operands = operands
        self.op = ""
        self.constant: Any = None
        """A number, a tuple with a number for each lane, or None."""
        self.ramp: tuple[Value, int] | None = None
        """(base, step), if lane i is known to hold base + i * step."""
        self.scope: Scope | None = None
        self.variable: Var | None = None
        """The `Var` that this instruction reads or writes."""
        self.live = False
        self.line = 0

    @property
    def type(self) -> str:
        return self.kind.name if self.lanes == 1 else f"<{self.lanes} x {self.kind.name}>"

    @property
    def uniform(self) -> bool:
        return self.lanes == 1

    def __repr__(self) -> str:
        return f"Value({self.type} {self.name})"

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
    def __lshift__(self, other: Operand) -> Value: return shift("shl", self, other)
    def __rlshift__(self, other: Operand) -> Value: return shift("shl", other, self)
    def __rshift__(self, other: Operand) -> Value: return shift("ashr", self, other)
    def __rrshift__(self, other: Operand) -> Value: return shift("ashr", other, self)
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
        if not self.kind.is_float:
            return 0 - self
        return pure(self.kind, self.lanes, f"fneg {self.type} {{0}}", [self], operator.neg, "fneg")


def constant(kind: Kind, number: float | Sequence[float], lanes: int = 1) -> Value:
    """A number in every lane, or a sequence with a number for each."""
    if type(number) is int or (type(number) is float and number):  # 0.0 and -0.0 are one key
        return _recurring(kind, number, lanes)
    if isinstance(number, tuple | list | range):
        numbers = tuple(kind.wrap(n) for n in number)
        literals = [kind.literal(n) for n in numbers]
        if len(set(literals)) == 1:
            return _splat(kind, numbers[0], len(numbers))  # its own, as it may be given a ramp
        value = Value(kind, len(numbers), f"<{', '.join(f'{kind} {n}' for n in literals)}>")
        value.constant = numbers
        if kind is I32:
            step = int(numbers[1] - numbers[0])
            if all(n == numbers[0] + i * step for i, n in enumerate(numbers)):
                value.ramp = (constant(kind, numbers[0]), step)
        return value
    return _splat(kind, number, lanes)  # type: ignore[arg-type]


def _splat(kind: Kind, number: float, lanes: int) -> Value:
    wrapped = kind.wrap(number)
    literal = kind.literal(wrapped)
    value = Value(kind, lanes, literal if lanes == 1 else f"splat ({kind} {literal})")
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


def emit(kind: Kind, lanes: int, text: str, operands: Sequence[Value] = ()) -> Value:
    """An instruction that runs exactly here, if its result is used: a load, say."""
    function = current.function
    value = Value(kind, lanes, function.name("%v"), text, operands)
    value.scope = function.scope
    function.scope.items.append(value)
    return value


def effect(text: str, operands: Sequence[Value] = (), kind: Kind = VOID, lanes: int = 1) -> Value:
    """An instruction that runs exactly here, always."""
    value = emit(kind, lanes, text, operands)
    value.op = "effect"
    return value


def pure(
    kind: Kind,
    lanes: int,
    text: str,
    operands: Sequence[Value],
    fold: Fold | None = None,
    op: str = "",
) -> Value:
    """An instruction that cannot trap and depends on its operands alone, so it may be shared,
    moved, or replaced by `fold` of constant operands. `fold` may return None to decline."""
    key: tuple[str, ...] = (text,)
    for operand in operands:
        key += (operand.name,)
        if operand.constant is None:
            fold = None
    if fold:
        folded = _fold(fold, operands, lanes)
        if folded is not None:
            return constant(kind, folded, lanes)
    function = current.function
    if not function.late:
        known = function.shared.get(key)
        if known is not None and known.scope is not None and known.scope.open:
            return known
    value = Value(kind, lanes, function.name("%v"), text, operands)
    value.op = op
    scope = function.scope
    if not function.late:
        function.shared[key] = value
        # Only scalars move: they spill cheaply, and broadcast straight from the stack.
        if lanes == 1 and scope.loops and function.hoisted < _MOST_HOISTED:
            scope = _outside_loops(operands, scope, function.root)
            function.hoisted += scope is not function.scope
    value.scope = scope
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


def _fold(fold: Fold, operands: Sequence[Value], lanes: int) -> Any:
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
        raise TypeError(f"{value.type} does not broadcast to {lanes} lanes")
    if value.constant is not None:
        return constant(value.kind, value.constant, lanes)
    insert, spread = _broadcast_texts(value.kind, lanes)
    first = pure(value.kind, lanes, insert, (value,))
    return pure(value.kind, lanes, spread, (first,), None, "broadcast")


@cache
def _broadcast_texts(kind: Kind, lanes: int) -> tuple[str, str]:
    vector = kind.type(lanes)
    return (
        f"insertelement {vector} poison, {kind} {{0}}, i32 0",
        f"shufflevector {vector} {{0}}, {vector} poison, <{lanes} x i32> zeroinitializer",
    )


def unbroadcast(value: Value) -> Value:
    """The uniform value that this is a broadcast of, or else the value itself."""
    return value.operands[0].operands[0] if value.op == "broadcast" else value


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


_FOLDS: dict[str, Fold] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda x, y: x / y if y else None,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "ashr": operator.rshift,
}
_COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor"})
_RIGHT_IDENTITY = {
    "add": 0, "sub": 0, "mul": 1, "and": -1, "or": 0, "xor": 0, "shl": 0, "ashr": 0, "lshr": 0,
}  # fmt: skip
_ABSORBING = {"mul": 0, "and": 0, "or": -1}


@cache
def _instruction(op: str, kind: Kind, lanes: int) -> tuple[str, Fold, str]:
    """Its text, its fold and its name."""
    name = "f" + op if kind.is_float else op
    fold = _FOLDS.get(op) or (lambda a, b: a % (1 << kind.bits) >> b)
    return f"{name} {kind.type(lanes)} {{0}}, {{1}}", fold, name


def binary(op: str, left: Operand, right: Operand) -> Value:
    if type(left) is Value and type(right) is Value and left.kind is right.kind:
        x, y = left, right
    else:
        x, y = same_kind(left, right)
    if x.constant is not None and y.constant is None and op in _COMMUTATIVE:
        x, y = y, x
    kind, lanes = x.kind, x.lanes if x.lanes > y.lanes else y.lanes
    if (y.constant is not None or x is y) and (shortcut := _shortcut(op, x, y)) is not None:
        return broadcast(shortcut, lanes)
    text, fold, name = _instruction(op, kind, lanes)
    operands = (x, y) if x.lanes == y.lanes else (broadcast(x, lanes), broadcast(y, lanes))
    result = pure(kind, lanes, text, operands, fold, name)
    if (x.ramp or y.ramp) and not result.ramp:
        result.ramp = _ramp(op, x, y)
    return result


def _shortcut(op: str, x: Value, y: Value) -> Value | None:
    number: float | tuple[float, ...] | None = y.constant
    if number is None or isinstance(number, tuple):
        return x if x is y and op in ("and", "or") else None
    if x.kind.is_float:
        if number == 1.0 and op in ("mul", "div"):
            return x
        if op == "div" and abs(math.frexp(number)[0]) == 0.5 and 2.0**-64 < abs(number) < 2.0**64:
            return x * (1.0 / number)  # exact, for a power of two
        return None
    if not -1 <= number <= 1:
        return None
    if number == x.kind.wrap(_RIGHT_IDENTITY[op]):
        return x
    return y if op in _ABSORBING and number == x.kind.wrap(_ABSORBING[op]) else None


def _ramp(op: str, x: Value, y: Value) -> tuple[Value, int] | None:
    left, right = (value.ramp or ((value, 0) if value.uniform else None) for value in (x, y))
    if left is None or right is None:
        return None
    if op in ("add", "sub"):
        return binary(op, left[0], right[0]), _FOLDS[op](left[1], right[1])
    if op in ("mul", "shl") and y.uniform and y.constant is not None:
        return binary(op, left[0], y), _FOLDS[op](left[1], y.constant)
    return None


def shift(op: str, value: Operand, count: Operand) -> Value:
    """The count wraps at the width, where LLVM would give poison."""
    x, y = same_kind(value, count)
    return binary(op, x, y & (x.kind.bits - 1))


_PREDICATES: dict[str, tuple[str, str, Fold]] = {
    "lt": ("icmp slt", "fcmp olt", operator.lt),
    "le": ("icmp sle", "fcmp ole", operator.le),
    "gt": ("icmp sgt", "fcmp ogt", operator.gt),
    "ge": ("icmp sge", "fcmp oge", operator.ge),
    "eq": ("icmp eq", "fcmp oeq", operator.eq),
    "ne": ("icmp ne", "fcmp une", operator.ne),
}


def compare(predicate: str, left: Operand, right: Operand) -> Value:
    """Floats compare as in Python: only `!=` is true of a NaN."""
    x, y = aligned(left, right)
    integer, real, fold = _PREDICATES[predicate]
    text = f"{real if x.kind.is_float else integer} {x.type} {{0}}, {{1}}"
    return pure(BOOL, x.lanes, text, [x, y], fold)


def declare_call(name: str, result: str, operands: Sequence[Value]) -> str:
    """The text of a call to an intrinsic, which is declared on the way."""
    types = [operand.type for operand in operands]
    current.function.unit.globals[name] = f"declare {result} @{name}({', '.join(types)})"
    return f"call {result} @{name}({', '.join(f'{t} {{{i}}}' for i, t in enumerate(types))})"


def intrinsic(name: str, *operands: Operand, fold: Fold | None = None) -> Value:
    """A pure LLVM intrinsic whose operands and result have one type."""
    values = aligned(*operands)
    kind, lanes = values[0].kind, values[0].lanes
    text = declare_call(f"llvm.{name}.{kind.suffix(lanes)}", kind.type(lanes), values)
    return pure(kind, lanes, text, values, fold)
