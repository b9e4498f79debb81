"""The fixed-function tessellator: a patch's levels become points and primitives in its domain.

Where Vulkan leaves a choice (the place of the short segments, how an edge is joined to the
interior) this follows Direct3D, as most drivers do, so that pictures agree.

The rim's points come first, side after side, in the direction that gives a positive area. Rows are
written a whole vector at a time, and the next row overwrites the excess.
"""

from dataclasses import dataclass

import numpy as np

from kazanpy.jit.graph.kinds import F32, I32, I64, LANES, PTR
from kazanpy.jit.graph.value import Operand, Value, as_value, broadcast, constant
from kazanpy.jit.language.control import Var, block, counting, return_if, when
from kazanpy.jit.language.lanes import LANE, all_lanes, any_lane, each_bit
from kazanpy.jit.language.memory import Array, Pointer, Record, stack, table
from kazanpy.jit.language.ops import (
    ceil,
    clamp,
    leading_zeros,
    maximum,
    minimum,
    resize,
    reverse_bits,
    round_even,
    select,
    to_bits,
    to_float,
    to_int_unchecked,
)
from kazanpy.raster.state.pipeline import DomainOrigin
from kazanpy.spirv.enums import ExecutionMode

MAX_LEVEL = 64
MAX_POINTS = (MAX_LEVEL + 1) ** 2
MAX_PRIMITIVES = 2 * MAX_LEVEL**2

_KEY_LANES = 8
_POINT_ROOM = MAX_POINTS + -MAX_POINTS % LANES + LANES
MESH = np.dtype(
    [
        ("point_count", np.int32),
        ("primitive_count", np.int32),
        ("made_from", np.int32, 14),  # the domain and levels; long enough to align what follows
        ("u", np.float32, _POINT_ROOM),
        ("v", np.float32, _POINT_ROOM),
        ("w", np.float32, _POINT_ROOM),
        ("corners", np.int32, (3, MAX_PRIMITIVES + LANES)),
    ]
)
"""`tessellate` keeps a mesh that is already the right one. So `made_from[0]` must be zeroed before
the first call, and again if anything else has written to the memory."""

TESSELLATE = (PTR, PTR)

_GRID = 2.0**22
"""Coordinates are multiples of 1 / _GRID, so their sums and differences are exact in a float."""
_LEAST_GROWTH = 2.0**-12
"""A short segment is at least 16 steps of the grid, so rounding never folds a triangle over."""
_JUST_OVER_ONE = 1.0 + 2.0**-23
"""What an inner level of 1 counts as. With odd spacing its short segments have no length, so that
the interior is the whole patch, as it is when no edge is divided."""

_OUTER_LEVELS = {ExecutionMode.Isolines: 2, ExecutionMode.Triangles: 3, ExecutionMode.Quads: 4}
_INNER_LEVELS = {ExecutionMode.Isolines: 0, ExecutionMode.Triangles: 1, ExecutionMode.Quads: 2}
_INNER = 4
_LEVEL_RANGES = {
    ExecutionMode.SpacingEqual: (1.0, float(MAX_LEVEL)),
    ExecutionMode.SpacingFractionalEven: (2.0, float(MAX_LEVEL)),
    ExecutionMode.SpacingFractionalOdd: (1.0, MAX_LEVEL - 1.0),
}


@dataclass(frozen=True)
class Domain:
    shape: ExecutionMode
    spacing: ExecutionMode
    clockwise: bool
    point_mode: bool
    origin: DomainOrigin

    @property
    def corners(self) -> int:
        """Of each primitive."""
        return 1 if self.point_mode else 2 if self.shape == ExecutionMode.Isolines else 3


def _snap(x: Value) -> Value:
    return round_even(x * _GRID) / _GRID


def _segments(spacing: ExecutionMode, levels: Value) -> Value:
    if spacing == ExecutionMode.SpacingEqual:
        return ceil(levels)
    odd = float(spacing == ExecutionMode.SpacingFractionalOdd)
    return ceil((levels - odd) * 0.5) * 2.0 + odd


def _place(segments: Value, growth: Value, point: Value) -> Value:
    """Where a point lies on an edge. As `growth` goes from 0 to 1, the edge goes from two segments
    fewer to equal segments."""
    near = minimum(point, segments - point)
    # Each new pair of segments opens in the next gap of a ruler's marks: halves, quarters...
    pairs = maximum(segments - 2, 0) >> 1
    split = select(pairs == 0, 0, (pairs ^ 1 << 31 - leading_zeros(pairs)) * 2 + 1)
    before = to_float(near - resize(near > split, I32)) / to_float(maximum(segments - 2, 1))
    x = _snap(before * (1.0 - growth) + to_float(near) / to_float(segments) * growth)
    return select(point * 2 == segments, 0.5, select(near < point, 1.0 - x, x))


def _ruler() -> bytes:
    """For each count of segments in half an edge, bit 2i says whether the ith of the most that it
    can have is open."""
    most = MAX_LEVEL // 2
    ranks = [0] + [(most + i) // (2 * (i & -i)) for i in range(1, most)]
    masks = [sum(4**i for i, rank in enumerate(ranks) if rank < n) for n in range(most + 1)]
    return np.array(masks, "<u8").tobytes()


class _Builder:
    """Emits the code that fills a mesh. Edges are numbered as the levels are."""

    def __init__(self, domain: Domain, mesh: Record, segments: Value, growth: Value) -> None:
        self.domain, self.mesh = domain, mesh
        self.points, self.primitives = Var(0), Var(0)
        self.segments = Array(stack(4 * _KEY_LANES), np.int32)
        growths = Array(stack(4 * _KEY_LANES), np.float32)
        self.segments[0], growths[0] = segments, growth
        row = np.dtype((np.float32, MAX_LEVEL + 2 * LANES))
        self.places = Array(stack(6 * row.itemsize), row)
        with counting(0, _INNER + _INNER_LEVELS[domain.shape]) as edge:
            count, grown = self.segments[edge], growths[edge]
            with counting(0, count + 1, LANES, once=True) as first:
                self.places[edge][first] = _place(count, grown, first + LANE)

    def add_points(self, left: Operand, coordinates: list[Operand], turn: Operand = 0) -> None:
        """Up to a vector of them. Coordinate i goes to u, v or w as (i + turn) % 3 says."""
        axes = Array(self.mesh.at("u"), MESH["u"])
        first = self.points.value
        for index, coordinate in enumerate(coordinates):
            axis = as_value(turn) + index
            row = axes[select(axis > 2, axis - 3, axis)]
            row[first] = broadcast(as_value(coordinate, F32), LANES)
        self.points.value = first + minimum(as_value(left), LANES)

    def add_primitives(self, left: Operand, *corners: Operand) -> None:
        """Up to a vector of them. Triangles are given with a positive area."""
        upper_left = self.domain.origin == DomainOrigin.UPPER_LEFT
        if len(corners) == 3 and self.domain.clockwise != upper_left:
            corners = corners[0], corners[2], corners[1]
        first = self.primitives.value
        for index, corner in enumerate(corners):
            self.mesh.corners[index][first] = corner
        self.primitives.value = first + minimum(as_value(left), LANES)

    def stitch(self, outer: "_Side", inner: "_Side") -> None:
        """Joins a side of the rim to the interior. Both halves take their segments in the ruler's
        order, so the pattern is symmetric and changes little from one level to the next."""
        ruler = Array(table(_ruler()), np.int64)
        # Even bits are the inner side's segments, which lack the first; odd bits are the outer's.
        half = ruler[(inner.segments >> 1) + 1] & -2 | ruler[outer.segments >> 1] << 1
        middle = resize(inner.segments & 1 | (outer.segments & 1) << 1, I64)
        outer_at, inner_at = Var(0), Var(0)
        with counting(0, 3) as part:
            steps = select(part == 0, half, select(part == 1, middle, reverse_bits(half)))
            with each_bit(steps) as bit:
                is_outer = (bit ^ part >> 1) & 1
                i, j = outer_at.value, inner_at.value
                reached = select(is_outer == 1, outer.point(i + 1), inner.point(j + 1))
                self.add_primitives(1, outer.point(i), reached, inner.point(j))
                outer_at.value, inner_at.value = i + is_outer, j + 1 - is_outer


@dataclass(frozen=True)
class _Side:
    """A line of points. The last is named, since it may be where a ring closes."""

    first: Value
    segments: Value
    last: Value
    stride: Operand = 1

    def point(self, index: Value) -> Value:
        return select(index == self.segments, self.last, self.first + index * self.stride)


def _ring_side(start: Value, segments: Value, side: Value) -> _Side:
    first = start + side * segments
    return _Side(first, segments, select(side == 2, start, first + segments))


def _rim(builder: _Builder, sides: int) -> None:
    with counting(0, sides) as side:
        edge = select(side == sides - 1, 0, side + 1)
        count = builder.segments[edge]
        with counting(0, count, LANES, once=True) as first:
            x = builder.places[edge].vector(first)
            if sides == 3:
                builder.add_points(count - first, [x, 0.0, 1.0 - x], side)
            else:
                along = select(side < 2, x, 1.0 - x)
                across = select((side == 1) | (side == 2), 1.0, 0.0)
                upright = side & 1 == 1
                u, v = select(upright, across, along), select(upright, along, across)
                builder.add_points(count - first, [u, v, 0.0])


def _rim_side(builder: _Builder, sides: int, side: Value, start: Var) -> _Side:
    """Moves `start` on to the next side."""
    is_last, first = side == sides - 1, start.value
    segments = builder.segments[select(is_last, 0, side + 1)]
    start.value = first + segments
    return _Side(first, segments, select(is_last, 0, first + segments))


def _triangles(builder: _Builder) -> None:
    interior, level = builder.points.value, builder.segments[_INNER]
    places = builder.places[_INNER]
    with counting(1, level + 1 >> 1) as ring:
        start, count = builder.points.value, level - 2 * ring
        inset = _snap(places[ring] / 3.0)
        with counting(0, 3) as side:
            with counting(0, count, LANES, once=True) as first:
                # A corner lies exactly on both of its sides, whatever the rounding.
                x = select(first + LANE == 0, inset * 2.0, places.vector(ring + first) - inset)
                builder.add_points(count - first, [x, inset * 2.0, 1.0 - inset * 2.0 - x], side)
            if not builder.domain.point_mode:
                with when(count > 1):
                    inner = _ring_side(start + 3 * count, count - 2, side)
                    _band(builder, _ring_side(start, count, side), inner)
    with when(level & 1 == 0):
        third = _snap(constant(F32, 1 / 3))
        builder.add_points(1, [third, third, 1.0 - third * 2.0])
    if builder.domain.point_mode:
        return
    with when(level & 1 == 1):
        end = builder.points.value
        builder.add_primitives(1, end - 3, end - 2, end - 1)
    along_rim = Var(0)
    with counting(0, 3) as side:
        builder.stitch(
            _rim_side(builder, 3, side, along_rim), _ring_side(interior, level - 2, side)
        )


def _band(builder: _Builder, outer: _Side, inner: _Side) -> None:
    """Fills the space between two inner rings on one side. Diagonals lean towards the middle."""
    half = outer.segments - 1 >> 1
    with counting(0, outer.segments, LANES, once=True) as first:
        i = first + LANE
        apex = inner.point(select(i > half, i - 1, i))
        builder.add_primitives(outer.segments - first, outer.first + i, outer.point(i + 1), apex)
        apex = outer.first + select(i < half, i + 1, i + 2)
        left = maximum(inner.segments - first, 0)
        builder.add_primitives(left, apex, inner.point(i + 1), inner.first + i)


def _quads(builder: _Builder) -> None:
    interior = builder.points.value
    # The first inner level counts segments along u, as in the specification's figures.
    columns, rows = builder.segments[_INNER] - 1, builder.segments[_INNER + 1] - 1
    with counting(0, rows, once=True) as row, counting(0, columns, LANES, once=True) as first:
        a = builder.points.value + LANE
        u, v = builder.places[_INNER].vector(first + 1), builder.places[_INNER + 1][row + 1]
        builder.add_points(columns - first, [u, v, 0.0])
        if not builder.domain.point_mode:
            b, c, d = a + 1, a + columns + 1, a + columns
            rising = (first + LANE < columns >> 1) == (row < rows >> 1)  # towards the centre
            left = select(row == rows - 1, 0, columns - 1 - first)
            builder.add_primitives(left, a, b, select(rising, c, d))
            builder.add_primitives(left, select(rising, a, b), c, d)
    if builder.domain.point_mode:
        return
    along_rim, corner = Var(0), Var(interior)
    with counting(0, 4) as side:
        upright, start = side & 1 == 1, corner.value
        segments = select(upright, rows, columns) - 1
        stride = select(upright, columns, 1) * select(side < 2, 1, -1)
        corner.value = last = start + segments * stride
        builder.stitch(_rim_side(builder, 4, side, along_rim), _Side(start, segments, last, stride))


def _isolines(builder: _Builder) -> None:
    count = builder.segments[1]
    lines = builder.segments[0]
    with counting(0, lines, once=True) as line, counting(0, count + 1, LANES, once=True) as first:
        start = builder.points.value + LANE
        u, v = builder.places[1].vector(first), builder.places[0][line]
        builder.add_points(count + 1 - first, [u, v, 0.0])
        if not builder.domain.point_mode:
            builder.add_primitives(count - first, start, start + 1)


_INTERIORS = {ExecutionMode.Triangles: _triangles, ExecutionMode.Quads: _quads}
_UNDIVIDED = {ExecutionMode.Triangles: [(0, 1, 2)], ExecutionMode.Quads: [(0, 1, 3), (1, 2, 3)]}


def _surface(builder: _Builder, undivided: Value) -> None:
    shape = builder.domain.shape
    _rim(builder, _OUTER_LEVELS[shape])
    with block() as done:
        with when(undivided):
            for corners in [] if builder.domain.point_mode else _UNDIVIDED[shape]:
                builder.add_primitives(1, *corners)
            done.leave()
        _INTERIORS[shape](builder)


def tessellate(domain: Domain, levels: Pointer, mesh: Pointer) -> None:
    """A kernel: fills a MESH from four outer and two inner levels. A discarded patch has no points
    and no primitives."""
    record, lane = Record(mesh, MESH), constant(I32, range(_KEY_LANES))
    is_outer = lane < _OUTER_LEVELS[domain.shape]
    is_inner = (lane >= _INNER) & (lane < _INNER + _INNER_LEVELS[domain.shape])
    given = levels.load(F32, _KEY_LANES, is_outer | is_inner)
    discarded = any_lane(is_outer & ~(given > 0.0))
    with when(discarded):
        record.point_count = record.primitive_count = record.made_from[0] = 0
    return_if(discarded)

    level = clamp(given, *_LEVEL_RANGES[domain.spacing])
    undivided = all_lanes(level == 1.0)
    level = select(is_inner & (level == 1.0) & ~undivided, _JUST_OVER_ONE, level)
    segments = _segments(domain.spacing, level)
    if domain.spacing == ExecutionMode.SpacingEqual:
        level = segments
    elif domain.shape == ExecutionMode.Isolines:  # the lines themselves are equally spaced
        lines = ceil(clamp(given, *_LEVEL_RANGES[ExecutionMode.SpacingEqual]))
        level, segments = select(lane == 0, lines, level), select(lane == 0, lines, segments)

    key = select(lane == _KEY_LANES - 1, _number(domain), to_bits(level))
    return_if(all_lanes(record.made_from.vector(0, _KEY_LANES) == key))
    record.made_from[0] = key

    growth = maximum(1.0 - (segments - level) * 0.5, _LEAST_GROWTH)
    growth = select(is_inner & (level == _JUST_OVER_ONE), 0.0, growth)
    builder = _Builder(domain, record, to_int_unchecked(segments), growth)
    if domain.shape == ExecutionMode.Isolines:
        _isolines(builder)
    else:
        _surface(builder, undivided)
    record.point_count = points = builder.points.value
    if domain.point_mode:
        with counting(0, points, LANES, once=True) as first:
            builder.add_primitives(points - first, first + LANE)
    record.primitive_count = builder.primitives.value


def _number(domain: Domain) -> int:
    """A different one for each domain."""
    flags = domain.clockwise | domain.point_mode << 1 | domain.origin << 2
    return domain.shape << 16 | domain.spacing << 8 | flags
