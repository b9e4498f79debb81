"""Variables and control flow. Conditions are uniform."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from kazanpy.jit.kinds import BOOL, I32, VOID, Kind
from kazanpy.jit.printer import print_function
from kazanpy.jit.program import Scope, building, current, has_feature
from kazanpy.jit.resumable import SUSPEND
from kazanpy.jit.value import (
    TRUE,
    Operand,
    Value,
    as_value,
    broadcast,
    effect,
    emit,
    pure,
    same_kind,
)

if TYPE_CHECKING:
    from kazanpy.jit.memory import Pointer


class Var:
    """A variable. It keeps the kind of its first value, and has at least `lanes` lanes."""

    def __init__(self, initial: Operand, lanes: int = 1, *, assigned: bool = True) -> None:
        """With `assigned` false, `initial` only gives the kind and the lanes."""
        first = as_value(initial)
        self.kind, self.lanes = first.kind, max(lanes, first.lanes)
        # Without mask registers, LLVM would pack a mask into bytes and unpack it at every use.
        self._widened = self.kind is BOOL and self.lanes > 1 and not has_feature("avx512f")
        self.type = (I32 if self._widened else self.kind).type(self.lanes)
        self.name = current.function.name("%var")
        if assigned:
            self.value = first

    @property
    def value(self) -> Value:
        kind = I32 if self._widened else self.kind
        loaded = emit(kind, self.lanes, f"load {self.type}, ptr {self.name}")
        loaded.variable = self
        return loaded < 0 if self._widened else loaded

    @value.setter
    def value(self, new: Operand) -> None:
        value = broadcast(as_value(new, self.kind), self.lanes)
        if value.kind is not self.kind:
            raise TypeError(f"a Var of {self.kind} cannot hold {value.kind}")
        if self._widened:
            value = pure(I32, self.lanes, f"sext {value.type} {{0}} to {self.type}", [value])
        emit(VOID, 1, f"store {self.type} {{0}}, ptr {self.name}", [value]).variable = self


class Region:
    """A `block` or a `loop`, from the inside."""

    def __init__(self) -> None:
        self._start = current.function.name("start")
        self._end = current.function.name("end")
        self.discarded = False
        """Set it to throw away all that was emitted in the region."""

    def leave(self, condition: Value = TRUE) -> None:
        """Go on after the region's end."""
        _jump(self._end, condition)

    def repeat(self, condition: Value = TRUE) -> None:
        """Go back to the region's start."""
        _jump(self._start, condition)


def _jump(label: str, condition: Value) -> None:
    if condition.kind is not BOOL or not condition.uniform:
        raise TypeError(f"a branch needs a uniform boolean, not {condition.type}")
    if condition.constant != 0:
        onward = current.function.name("next")
        effect(f"br i1 {{0}}, label %{label}, label %{onward}\n{onward}:", [condition])


def _label(name: str) -> None:
    effect(f"br label %{name}\n{name}:")


_LONG_LOOP = 2500


def _second_entrance(entrance: Mark) -> None:
    """Hides a long loop from LLVM, which only sees loops that have one way in. It would hoist
    every constant out, and then take quadratic time to find that they do not fit in registers."""
    side = current.function.name("side")
    with entrance.reopened():
        _jump(side, emit(BOOL, 1, "freeze i1 poison"))  # both ways lead to the start
    _label(side)
    effect('fence syncscope("singlethread") acquire')  # no code, but the block cannot be removed


@contextmanager
def _region(*, is_loop: bool) -> Iterator[Region]:
    function, region = current.function, Region()
    outer = function.scope
    function.scope = scope = Scope(outer, is_loop=is_loop)
    try:
        if is_loop:
            emitted, entrance = function.emitted, Mark()
            _label(region._start)
        yield region
        if is_loop and function.emitted - emitted > _LONG_LOOP:
            _second_entrance(entrance)
        if is_loop:
            region.repeat()
        _label(region._end)
        if not region.discarded:
            outer.items.append(scope)
    finally:
        scope.open = False
        function.scope = outer


@contextmanager
def block() -> Iterator[Region]:
    """Runs once, unless it is left early."""
    with _region(is_loop=False) as region:
        yield region


@contextmanager
def loop() -> Iterator[Region]:
    """Runs until it is left."""
    with _region(is_loop=True) as region:
        yield region


@contextmanager
def when(condition: Value) -> Iterator[None]:
    with block() as region:
        region.leave(~condition)
        yield
        region.discarded = condition.constant == 0


def return_if(condition: Value, result: int = 0) -> None:
    """Ends the kernel."""
    with when(condition):
        effect(f"ret i32 {result}\n{current.function.name('dead')}:")


def resumable(frame: Pointer) -> None:
    """Lets the kernel `suspend`. `frame` is one of its parameters; see `jit.resumable`."""
    current.function.frame = frame.address


def suspend() -> None:
    effect(SUSPEND)


def either(
    condition: Value,
    if_true: Callable[[], Sequence[Value]],
    if_false: Callable[[], Sequence[Value]],
) -> list[Value]:
    """Runs one of two arms, and gives its results."""
    if condition.constant is not None:
        return list(if_true() if condition.constant else if_false())
    with block() as both:
        with when(condition):
            first, first_end = if_true(), Mark()
            both.leave()
        second = if_false()
        results = [Var(y, x.lanes) for x, y in zip(first, second, strict=True)]
    with first_end.reopened():
        for result, value in zip(results, first, strict=True):
            result.value = value
    return [result.value for result in results]


@contextmanager
def counting(
    start: Operand, stop: Operand, step: Operand = 1, *, once: bool = False
) -> Iterator[Value]:
    """Like `for i in range(start, stop, step)`, with a positive step. `once` promises that the
    range is not empty, which saves a test."""
    first, limit = same_kind(start, stop if isinstance(start, Value) else as_value(stop))
    counter = Var(first)
    with when(TRUE if once else first < limit), loop() as region:
        index = counter.value
        yield index
        counter.value = following = index + step
        region.leave(following >= limit)


class Mark:
    """A place in the code, where more can be emitted later."""

    def __init__(self) -> None:
        outer = current.function.scope
        self._scope = Scope(outer)
        self._scope.open = False
        outer.items.append(self._scope)

    @contextmanager
    def reopened(self) -> Iterator[None]:
        function = current.function
        saved = function.scope, function.late
        function.scope, function.late = self._scope, True
        try:
            yield
        finally:
            function.scope, function.late = saved


def parameters(types: Sequence[tuple[Kind, int]]) -> list[Value]:
    return [Value(kind, lanes, f"%arg{i}") for i, (kind, lanes) in enumerate(types)]


def subroutine(body: Callable[..., Sequence[Value]], *arguments: Value) -> list[Value]:
    """Calls one shared copy of a pure function, in place of emitting it again. That trades a
    little speed for less code to compile."""
    unit = current.function.unit
    signature = tuple((argument.kind, argument.lanes) for argument in arguments)
    if (body, signature) not in unit.subroutines:
        with building(unit) as function:
            inputs = parameters(signature)
            outputs = body(*inputs)
            bundle = _bundle_kind([(output.kind, output.lanes) for output in outputs])
            result = Value(bundle, 1, "poison")
            for i, output in enumerate(outputs):
                text = f"insertvalue {_escaped(bundle)} {{0}}, {output.type} {{1}}, {i}"
                result = emit(bundle, 1, text, [result, output])
            effect(f"ret {_escaped(bundle)} {{0}}", [result])
        name = f"@sub{len(unit.subroutines)}"
        unit.subroutines[body, signature] = name, [(out.kind, out.lanes) for out in outputs]
        unit.globals[name] = print_function(function, f"internal fastcc {bundle} {name}", inputs)
    name, types = unit.subroutines[body, signature]
    bundle = _bundle_kind(types)
    passed = ", ".join(f"{argument.type} {{{i}}}" for i, argument in enumerate(arguments))
    call = pure(bundle, 1, f"call fastcc {_escaped(bundle)} {name}({passed})", arguments)
    return [
        pure(kind, lanes, f"extractvalue {_escaped(bundle)} {{0}}, {i}", [call])
        for i, (kind, lanes) in enumerate(types)
    ]


def _bundle_kind(types: Sequence[tuple[Kind, int]]) -> Kind:
    return Kind("{" + ", ".join(kind.type(lanes) for kind, lanes in types) + "}", 0)


def _escaped(bundle: Kind) -> str:
    return "{" + bundle.name + "}"


def call(kernel: Pointer, *arguments: Operand | Pointer, returns: Kind = VOID) -> Value:
    """Calls another kernel."""
    values = [as_value(a) if isinstance(a, Value | int | float) else a.address for a in arguments]
    passed = ", ".join(f"{value.type} {{{i}}}" for i, value in enumerate(values, 1))
    return effect(f"call {returns} {{0}}({passed})", [kernel.address, *values], returns)
