"""A function under construction: a tree of scopes that hold instructions."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from kazanpy.errors import LimitError
from kazanpy.jit.kinds import LANES, Kind
from kazanpy.jit.target import Target

if TYPE_CHECKING:
    from kazanpy.jit.value import Value

MAX_INSTRUCTIONS = 1_000_000
"""Emitted for one function, dead ones included. LLVM takes about a minute over that many."""


class Scope:
    """A stretch of code whose values are visible only inside it.

    A scope joins its parent's items when it closes. Until then, whatever is appended to an open
    ancestor runs before it, which is how loop-invariant work moves out.
    """

    __slots__ = ("depth", "items", "line", "loops", "open", "parent")

    def __init__(self, parent: Scope | None, *, is_loop: bool = False) -> None:
        self.parent = parent
        self.items: list[Value | Scope] = []
        self.depth: int = parent.depth + 1 if parent else 0
        self.loops: int = (parent.loops if parent else 0) + is_loop
        self.open = True
        self.line = 0


class Unit:
    """What the functions of one LLVM module share."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.lanes = LANES
        self.globals: dict[Hashable, str] = {}
        """The text of declarations, tables and subroutines."""
        self.subroutines: dict[Hashable, tuple[str, list[tuple[Kind, int]]]] = {}


class Function:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.root = self.scope = Scope(None)
        self.shared: dict[Hashable, Value] = {}
        """Pure instructions by their text and operands."""
        self.late = False
        """Set while an earlier place is being filled in, where `shared` does not apply."""
        self.allocations: list[tuple[str, int]] = []
        """The name and the size of each block of stack."""
        self.frame: Value | None = None
        """Set if the function is resumable."""
        self.emitted = 0
        self.hoisted = 0

    def name(self, prefix: str) -> str:
        self.emitted += 1
        if self.emitted > MAX_INSTRUCTIONS:
            raise LimitError(
                f"the shader is over {MAX_INSTRUCTIONS:,} instructions once its calls are inlined "
                "and its composites split"
            )
        return f"{prefix}{self.emitted}"


class _Current(threading.local):
    function: Function


current = _Current()


@contextmanager
def building(unit: Unit) -> Iterator[Function]:
    outer = current.__dict__.get("function")
    current.function = function = Function(unit)
    try:
        yield function
    finally:
        current.__dict__["function"] = outer


def lane_count() -> int:
    """How many invocations the shader code being emitted runs at once."""
    return current.function.unit.lanes


@contextmanager
def doubled_lanes() -> Iterator[None]:
    unit = current.function.unit
    unit.lanes *= 2
    try:
        yield
    finally:
        unit.lanes //= 2


def has_feature(name: str) -> bool:
    """Whether the CPU being compiled for has an LLVM feature. It may change speed, never bytes."""
    return name in current.function.unit.target.features
