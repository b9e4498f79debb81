"""Prints a function as LLVM IR text, without the instructions that nothing needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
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


def _find_effects(scope: Scope, effects: list[Value], stores: dict[Var, list[Value]]) -> None:
    for item in scope.items:
        if isinstance(item, Scope):
            _find_effects(item, effects, stores)
        elif item.op == "effect":
            effects.append(item)
        elif item.variable is not None and item.kind is VOID:
            stores[item.variable].append(item)


def _mark_live(root: Scope) -> list[Var]:
    """Marks effects and all that they need. Gives the variables that are read."""
    pending: list[Value] = []
    stores: dict[Var, list[Value]] = defaultdict(list)
    _find_effects(root, pending, stores)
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
                names = []
                for operand in item.operands:
                    at_hand = operand.scope in visible and operand not in carried
                    names.append(operand.name if at_hand else self._reload(operand))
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
