"""Kernels that can stop at a `suspend` and go on from there at their next call.

Such a kernel keeps its state in a frame that the caller owns and starts with a zero word. It
returns 1 when it suspends and 0 when it ends; given a null frame, it returns the frame's size.
Values stay in registers between suspensions: each saves only what is needed after it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from kazanpy.jit.kinds import VOID
from kazanpy.jit.program import Function, Scope
from kazanpy.jit.value import Value

if TYPE_CHECKING:
    from kazanpy.jit.control import Var

SUSPEND = "suspend"
"""The text of the effect that stands for a suspension."""


class Slot(NamedTuple):
    name: str
    type: str
    size: int


class _Lifetimes:
    """From where each value or variable is set to where it is last needed, in printed order. What
    a loop uses but does not define is needed until the loop's end."""

    def __init__(self, root: Scope) -> None:
        self.spans: dict[Value | Var, list[int]] = {}
        self.suspensions: dict[Value, int] = {}
        self._position = 0
        self._loops: list[tuple[int, list[list[int]]]] = []
        self._walk(root)

    def _walk(self, scope: Scope) -> None:
        is_loop = scope.parent is not None and scope.loops > scope.parent.loops
        if is_loop:
            self._loops.append((self._position, []))
        for item in scope.items:
            if isinstance(item, Scope):
                self._walk(item)
            elif item.live:
                self._note(item)
        if is_loop:
            self._position += 1
            for span in self._loops.pop()[1]:
                span[1] = self._position

    def _note(self, item: Value) -> None:
        self._position += 1
        used: list[Value | Var] = [each for each in item.operands if each.scope is not None]
        if item.variable is not None:
            self.spans.setdefault(item.variable, [self._position] * 2)
            used += [] if item.kind is VOID else [item.variable]
        if item.text == SUSPEND:
            self.suspensions[item] = self._position
        self.spans[item] = [self._position] * 2
        for span in (self.spans[each] for each in used):
            span[1] = self._position
            outermost = next((extend for start, extend in self._loops if start >= span[0]), None)
            if outermost is not None:
                outermost.append(span)


class Frame:
    """The text that makes a function resumable."""

    def __init__(self, function: Function, address: Value) -> None:
        self._address = address.name
        lifetimes = _Lifetimes(function.root)
        self.invariant = _invariant(function)
        """These run before the jump to where the kernel left off, so they need no saving."""
        self.carried: set[Value] = set()
        """These must be read through their stack slots."""
        self._saved: dict[Value, list[Slot]] = {each: [] for each in lifetimes.suspensions}
        for owner, (start, end) in lifetimes.spans.items():
            if start == end or owner in self.invariant:
                continue
            name = f"{owner.name}.slot" if isinstance(owner, Value) else owner.name
            slot = Slot(name, owner.type, max(owner.kind.size, 4) * owner.lanes)
            for suspension, position in lifetimes.suspensions.items():
                if start < position < end:
                    self._saved[suspension].append(slot)
                    self.carried |= {owner} if isinstance(owner, Value) else set()
        self._allocations, self._end = [], 64
        for name, size in function.allocations:
            self._allocations.append(self._at(name, self._end))
            self._end += size + -size % 64
        self._numbers = {suspension: number for number, suspension in enumerate(self._saved, 1)}

    def _at(self, name: str, offset: int) -> str:
        return f"{name} = getelementptr i8, ptr {self._address}, i64 {offset}"

    def entry(self, invariant: list[str]) -> list[str]:
        size = self._end + max(
            (sum(s.size for s in each) for each in self._saved.values()), default=0
        )
        cases = " ".join(
            f"i32 {number}, label %resume{number}" for number in self._numbers.values()
        )
        return [
            f"%asked = icmp eq ptr {self._address}, null",
            f"br i1 %asked, label %measure, label %dispatch\nmeasure:\nret i32 {size + -size % 64}",
            "dispatch:",
            *self._allocations,
            *invariant,
            f"%state = load i32, ptr {self._address}",
            f"switch i32 %state, label %begin [{cases}]\nbegin:",
        ]

    def suspension(self, instruction: Value) -> str:
        number, offset = self._numbers[instruction], self._end
        saves, restores = [], []
        for name, type, size in sorted(self._saved[instruction], key=lambda slot: -slot.size):
            out, back = f"{name}.out{number}", f"{name}.in{number}"
            saves += [self._at(f"{out}.at", offset), f"{out} = load {type}, ptr {name}"]
            saves += [f"store {type} {out}, ptr {out}.at, align 1"]
            restores += [self._at(f"{back}.at", offset)]
            restores += [f"{back} = load {type}, ptr {back}.at, align 1"]
            restores += [f"store {type} {back}, ptr {name}"]
            offset += size
        leave = f"store i32 {number}, ptr {self._address}\nret i32 1\nresume{number}:"
        return "\n".join([*saves, leave, *restores])


def _invariant(function: Function) -> dict[Value, None]:
    """The outermost pure scalars that depend only on the kernel's arguments, in order."""
    pure = set(function.shared.values())
    found: dict[Value, None] = {}
    for item in function.root.items:
        if not (isinstance(item, Value) and item.live and item.uniform and item in pure):
            continue
        if all(operand.scope is None or operand in found for operand in item.operands):
            found[item] = None
    return found
