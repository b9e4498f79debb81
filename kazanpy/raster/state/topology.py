"""How each topology makes primitives of a stream of vertices."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.ops import divide, select
from kazanpy.raster.state.pipeline import ProvokingVertex, Topology


def _strip_with_adjacency(i: Value, is_last: Value) -> list[Value]:
    base, odd = 2 * i, i & 1 != 0
    behind, ahead = select(i == 0, 1, base - 2), base + select(is_last, 5, 6)
    even = [base, behind, base + 2, ahead, base + 4, base + 3]
    return [select(odd, even[-corner], even[corner]) for corner in range(6)]


def _strip_with_adjacency_last(i: Value, is_last: Value) -> list[Value]:
    usual = _strip_with_adjacency(i, is_last)
    return [select(i & 1 != 0, usual[corner - 2], usual[corner]) for corner in range(6)]


class StripRules(NamedTuple):
    """For whichever stage cuts strips into primitives."""

    provoking: ProvokingVertex = ProvokingVertex.FIRST
    marks_strips: bool = False
    """Lines get CONTINUES_STRIP."""
    stream: int = 0
    """The one that is rasterized."""


class Shape(NamedTuple):
    corners: int
    step: int
    """Vertices from one primitive to the next."""
    drawn: Sequence[int]
    """The corners that are left without the adjacent ones."""
    irregular: Callable[[Value, Value], list[Value]] | None = None
    """Where primitive i's corners are, if they are not consecutive; given whether it is last."""

    def positions(self, i: Value, is_last: Value) -> list[Value]:
        if self.irregular:
            return self.irregular(i, is_last)
        return [i * self.step + corner for corner in range(self.corners)]


_SHAPES = {
    Topology.POINT_LIST: Shape(1, 1, [0]),
    Topology.LINE_LIST: Shape(2, 2, [0, 1]),
    Topology.LINE_STRIP: Shape(2, 1, [0, 1]),
    Topology.TRIANGLE_LIST: Shape(3, 3, [0, 1, 2]),
    Topology.TRIANGLE_STRIP: Shape(
        3, 1, [0, 1, 2], lambda i, _: [i, i + 1 + (i & 1), i + 2 - (i & 1)]
    ),
    Topology.TRIANGLE_FAN: Shape(3, 1, [0, 1, 2], lambda i, _: [i + 1, i + 2, i & 0]),
    Topology.LINE_LIST_WITH_ADJACENCY: Shape(4, 4, [1, 2]),
    Topology.LINE_STRIP_WITH_ADJACENCY: Shape(4, 1, [1, 2]),
    Topology.TRIANGLE_LIST_WITH_ADJACENCY: Shape(6, 6, [0, 2, 4]),
    Topology.TRIANGLE_STRIP_WITH_ADJACENCY: Shape(6, 2, [0, 2, 4], _strip_with_adjacency),
}

_PROVOKING_LAST: dict[Topology, Callable[[Value, Value], list[Value]]] = {
    Topology.TRIANGLE_STRIP: lambda i, _: [i + (i & 1), i + 1 - (i & 1), i + 2],
    Topology.TRIANGLE_FAN: lambda i, _: [i & 0, i + 1, i + 2],
    Topology.TRIANGLE_STRIP_WITH_ADJACENCY: _strip_with_adjacency_last,
}
"""The same triangles, turned so that they end with their newest vertex."""

LINE_STRIPS = (Topology.LINE_STRIP, Topology.LINE_STRIP_WITH_ADJACENCY)


def shape_of(
    topology: Topology, patch_size: int, provoking: ProvokingVertex = ProvokingVertex.FIRST
) -> Shape:
    if provoking == ProvokingVertex.LAST and topology in _PROVOKING_LAST:
        return _SHAPES[topology]._replace(irregular=_PROVOKING_LAST[topology])
    return _SHAPES.get(topology) or Shape(patch_size, patch_size, range(patch_size))


def primitive_count(vertices: Value, corners: Value, step: Value) -> Value:
    """For a shape with these `corners` and this `step`."""
    return select(vertices < corners, 0, divide(vertices - corners, step) + 1)
