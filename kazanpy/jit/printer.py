"""Prints a function as LLVM IR text, without the instructions that nothing needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kazanpy.jit.kinds import VOID
from kazanpy.jit.program import Function, Scope
from kazanpy.jit.resumable import SUSPEND, Frame
from kazanpy.jit.value import Value

if TYPE_CHECKING:
    from kazanpy.jit.control import Var

ATTRIBUTES = (
    'attributes #0 = { noinline nounwind "min-legal-vector-width"="512" '
    '"prefer-vector-width"="512" "no-builtins" "no-jump-tables"="true" }'
)


def print_function(function: Function, head: str, parameters: Sequence[Value]) -> str:
    variables = _mark_live(function.root)
    frame = None if function.frame is None else Frame(function, function.frame)
    body = _Body(frame)
    body.add(function.root)
    if frame:
        entry = frame.entry(body.invariant)
    else:
        entry = [f"{name} = alloca [{size} x i8], align 64" for name, size in function.allocations]
    return "\n".join(
        [
            f"define {head}({', '.join(f'{p.type} {p.name}' for p in parameters)}) #0 {{",
            *(f"{variable.name} = alloca {variable.type}" for variable in variables),
            *body.allocations.values(),
            *entry,
            *body.lines,
            "}",
        ]
    )


def _instructions(root: Scope) -> Iterator[Value]:
    stack = [iter(root.items)]
    while stack:
        for item in stack[-1]:
            if isinstance(item, Scope):
                stack.append(iter(item.items))
                break
            yield item
        else:
            stack.pop()


def _mark_live(root: Scope) -> list[Var]:
    """Marks effects and all that they need. Gives the variables that are read."""
    pending: list[Value] = []
    stores: dict[Var, list[Value]] = defaultdict(list)
    for value in _instructions(root):
        if value.op == "effect":
            pending.append(value)
        elif value.variable is not None and value.kind is VOID:
            stores[value.variable].append(value)
    read: dict[Var, None] = {}
    while pending:
        value = pending.pop()
        if value.live or value.scope is None:
            continue
        value.live = True
        pending += value.operands
        if value.variable is not None and value.variable not in read:
            read[value.variable] = None
            pending += stores[value.variable]
    return list(read)


class _Body:
    def __init__(self, frame: Frame | None) -> None:
        self._frame = frame
        self.lines: list[str] = []
        self.invariant: list[str] = []
        self.allocations: dict[str, str] = {}
        self._open: set[Scope | None] = {None}
        self._resets: set[tuple[str, Scope]] = set()

    def add(self, scope: Scope) -> None:
        lines, visible, frame = self.lines, self._open, self._frame
        carried = frame.carried if frame else ()
        visible.add(scope)
        scope.line = len(lines)
        lines.append("")
        for item in scope.items:
            if isinstance(item, Scope):
                self.add(item)
            elif item.live:
                names = [
                    o.name if o.scope in visible and o not in carried else self._reload(o)
                    for o in item.operands
                ]
                text = item.text.format(*names)
                if frame and item in frame.invariant:
                    self.invariant.append(f"{item.name} = {text}")
                    continue
                if frame and text == SUSPEND:
                    text = frame.suspension(item)
                item.line = len(lines)
                lines.append(text if item.kind is VOID else f"{item.name} = {text}")
        visible.remove(scope)

    def _reload(self, value: Value) -> str:
        """Carries a value out of its scope through a stack slot, which LLVM turns into a phi."""
        slot = f"{value.name}.slot"
        if slot not in self.allocations:
            self.allocations[slot] = f"{slot} = alloca {value.type}"
            self.lines[value.line] += f"\nstore {value.type} {value.name}, ptr {slot}"
        outermost = value.scope
        assert outermost is not None
        while outermost.parent is not None and outermost.parent not in self._open:
            outermost = outermost.parent
        if outermost not in self._open and (slot, outermost) not in self._resets:
            self._resets.add((slot, outermost))
            self.lines[outermost.line] += f"\nstore {value.type} zeroinitializer, ptr {slot}"
        name = f"{value.name}.{len(self.lines)}"
        self.lines.append(f"{name} = load {value.type}, ptr {slot}")
        return name
