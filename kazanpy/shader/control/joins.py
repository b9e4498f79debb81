"""Where lanes meet again: edges carry a mask and cell values, and a join merges them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from kazanpy.jit.graph.program import lane_count
from kazanpy.jit.graph.value import FALSE, Value, constant
from kazanpy.jit.language.control import Mark, Var, block
from kazanpy.jit.language.ops import select
from kazanpy.shader.memory.cells import Cells, Key
from kazanpy.shader.values import Data, Opaque


class Edge(NamedTuple):
    mask: Value
    changes: dict[Key, Data]
    place: Mark
    whole: bool
    """Every lane that the join waits for takes this edge at once, so it is a real branch."""
    repeats: bool
    """It lies in a loop that the join is outside of, so lanes may take it at different times."""


class Join:
    """It is open from its owner's branch until all that can reach it has been emitted.

    What an edge must store depends on the other edges, so each leaves a mark to be filled in later.
    """

    def __init__(self, cells: Cells, mask: Value, loop_depth: int) -> None:
        self._cells, self._checkpoint = cells, cells.checkpoint()
        self.mask = mask
        """The lanes that set out."""
        self._loop_depth = loop_depth
        self.leaks = False
        """Some lanes may go elsewhere while others arrive."""
        self.edges: list[Edge] = []
        self._start = Mark()
        self._scope = ExitStack()
        self.region = self._scope.enter_context(block())

    def arrive(self, mask: Value, loop_depth: int) -> bool:
        """Records an edge from here. Tells whether it is whole."""
        changes = self._cells.changes_since(self._checkpoint)
        whole = mask is self.mask
        self.edges.append(Edge(mask, changes, Mark(), whole, loop_depth > self._loop_depth))
        if whole:
            self.region.leave()
        return whole

    def close(self, is_dead: Callable[[Key], bool]) -> Value | None:
        """Sets the cells to their merged values. Gives the lanes that arrive; None if none can."""
        self._scope.close()
        cells = self._cells
        cells.restore(self._checkpoint)
        if not self.edges:
            return None
        for key in dict.fromkeys(key for edge in self.edges for key in edge.changes):
            if not is_dead(key):
                before = cells[key]
                cells[key] = self._merge(before, [e.changes.get(key, before) for e in self.edges])
        return self._arrivals() if self.leaks else self.mask

    def _arrivals(self) -> Value:
        with self._start.reopened():
            arrived = Var(FALSE, lane_count())
        for edge in self.edges:
            with edge.place.reopened():
                alone = edge.whole or (edge is self.edges[0] and not edge.repeats)
                arrived.value = edge.mask if alone else arrived.value | edge.mask
        return arrived.value

    def _merge(self, before: Data, incoming: Sequence[Data]) -> Data:
        known = [data for data in incoming if data is not None]
        if not known:
            return None
        first = known[0]
        if first is before and all(data is first for data in known):
            return first
        if isinstance(first, Value):
            return self._merge_values(before, incoming, known)

        def part(data: Data, index: int) -> Data:
            return None if data is None else parts_of(data)[index]

        if isinstance(first, Opaque):
            first.check_alike(*known)
            before = before if first.is_like(before) else None
        merged = tuple(
            self._merge(part(before, i), [part(data, i) for data in incoming])
            for i in range(len(parts_of(first)))
        )
        return first.with_parts(merged) if isinstance(first, Opaque) else merged

    def _merge_values(
        self, before: Value | None, incoming: Sequence[Value | None], known: Sequence[Value]
    ) -> Value:
        first = known[0]
        if all(value.is_same(first) for value in known):
            outside = first.scope is None or first.scope.open
            if outside or all(edge.whole or not edge.repeats for edge in self.edges):
                return first
        uniform = all(edge.whole for edge in self.edges) and all(v.uniform for v in known)
        kept = before is not None and any(value is before for value in known)
        with self._start.reopened():
            initial = before if kept and before is not None else constant(first.kind, 0)
            slot = Var(initial, 1 if uniform else lane_count())
        occupied = kept
        for edge, value in zip(self.edges, incoming, strict=True):
            if value is not None and value is not before:
                with edge.place.reopened():
                    alone = edge.whole or not (occupied or edge.repeats)
                    slot.value = value if alone else select(edge.mask, value, slot.value)
                occupied = True
        return slot.value


class Meeting(Join):
    """A join that is only ever reached by one of its edges, each a real branch for all lanes."""

    def enter(self) -> None:
        self.arrive(self.mask, self._loop_depth)

    def _merge_values(
        self, before: Value | None, incoming: Sequence[Value | None], known: Sequence[Value]
    ) -> Value:
        slot = Var(known[0], max(value.lanes for value in known), assigned=False)
        for edge, value in zip(self.edges, incoming, strict=True):
            with edge.place.reopened():
                slot.value = constant(slot.kind, 0) if value is None else value
        return slot.value


def parts_of(data: Data) -> tuple[Data, ...]:
    return data.parts if isinstance(data, Opaque) else tuple(data)
