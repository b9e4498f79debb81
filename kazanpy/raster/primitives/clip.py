"""Clipping, for the few triangles that cross the near or far plane or leave the guard band.

A corner of the clipped polygon is three weights for the triangle's own corners, in doubles. So
vertices are interpolated once, from the originals, however many planes cut them.
"""

from collections.abc import Sequence

from kazanpy.jit.graph.kinds import F32, F64, I32, LANES, PTR
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.control import Var, call, counting, return_if, when
from kazanpy.jit.language.lanes import extract, insert, mask_bits, shuffle
from kazanpy.jit.language.memory import Array, Pointer, stack
from kazanpy.jit.language.ops import (
    absolute,
    bitcast,
    choose,
    count_ones,
    maximum,
    minimum,
    select,
    to_float,
    trailing_zeros,
)
from kazanpy.jit.native.routines import family
from kazanpy.jit.running.kernel import rarely_run
from kazanpy.raster.state.frame import Worker, draw_at, primitive_list, program_of, viewport_at
from kazanpy.raster.state.records import CORNERS, MAX_CLIP_DISTANCES
from kazanpy.raster.state.rows import ROW_PITCH, reference
from kazanpy.raster.state.screen import LEAST_W, plane_distances, project

_WEIGHTS = ("f8", 4)
_MOST_CORNERS = 2 * LANES
"""Each plane adds at most one corner to a convex polygon."""


def _dot(weights: Value, values: Value) -> Value:
    """Unfused, so that two triangles get the same sum along the edge that they share."""
    products = weights * values
    return extract(products, 0) + extract(products, 1) + extract(products, 2)


def _mix(weights: Value, rows: Sequence[Pointer]) -> Value:
    a, b, c = (to_float(row.load(F32, 4), F64) * extract(weights, i) for i, row in enumerate(rows))
    return a + b + c


def _edge_on(x: Value, y: Value, w: Value) -> Value:
    """Whether the eye is in the triangle's plane. It has no area then, but corners cut next to the
    eye would be all rounding error. The cross product is rounded only once, so the bound holds."""
    ahead, behind = (1, 2, 0, 3), (2, 0, 1, 3)
    cross = shuffle(y, ahead) * shuffle(w, behind) - shuffle(y, behind) * shuffle(w, ahead)
    return absolute(_dot(x, cross)) <= _dot(absolute(x), absolute(cross)) * 2.0**-50


def _furthest(polygon: Array, count: Value, w: Value) -> Value:
    """The corner with the greatest w. Fragments are interpolated from a triangle's first corner,
    and from one beside the eye, far off the screen with a vast 1/w, few digits would be left."""
    best = Var(0)
    with counting(1, count) as i:
        this, most = (_dot(polygon.at(j).load(F64, 4), w) for j in (i, best.value))
        best.value = select(this > most, i, best.value)
    return best.value


def _cut(polygon: Array, count: Value, distances: Value, out: Array) -> Value:
    """Sutherland and Hodgman's step for one plane. Gives the new count."""
    kept = Var(0)

    def keep(weights: Value) -> None:
        out.at(kept.value).store(weights)
        kept.value = minimum(kept.value + 1, _MOST_CORNERS)

    with counting(0, count) as i:
        here, there = (polygon.at(j).load(F64, 4) for j in (i, select(i + 1 == count, 0, i + 1)))
        near, far = _dot(here, distances), _dot(there, distances)
        inside = near >= 0.0
        with when(inside):
            keep(here)
        with when(inside ^ (far >= 0.0)):
            # Symmetric in the two ends, so an edge gives one point whichever way it runs.
            keep((there * near - here * far) / (near - far))
    return kept.value


@family((PTR, PTR, I32, I32, I32, I32))
@rarely_run
def clip(worker_pointer: Pointer, draw_pointer: Pointer, *triangle: Value) -> Value:
    """A kernel: clips a triangle, given as a TRIANGLE's words, and sets up what is left."""
    worker, draw = Worker(worker_pointer), draw_at(draw_pointer)
    program, vertices = program_of(draw), [worker.arena + each for each in triangle[:CORNERS]]
    chosen = (vertices[0] + program.viewport_offset).load(I32)
    viewport = viewport_at(draw, select(program.viewport_offset != 0, chosen, 0))
    positions = [vertex + (program.rows - 1) * ROW_PITCH for vertex in vertices]
    # Lane i of each coordinate is corner i's.
    coordinates = [constant(F32, 0.0, 4)] * 4
    for corner, position in enumerate(positions):
        for axis in range(4):
            coordinates[axis] = insert(coordinates[axis], corner, (position + 4 * axis).load(F32))
    coordinates = [to_float(each, F64) for each in coordinates]
    return_if(_edge_on(coordinates[0], coordinates[1], coordinates[3]))
    distances = plane_distances(coordinates, viewport)
    planes = Array(stack(32 * (len(distances) + MAX_CLIP_DISTANCES)), _WEIGHTS)
    for number, distance in enumerate(distances):
        planes.at(number).store(distance)
    with counting(0, program.clip_distances) as i:  # they are a vertex's first varyings
        for corner, vertex in enumerate(vertices):
            word = vertex + (1 + (i >> 2)) * ROW_PITCH + (i & 3) * 4
            planes[len(distances) + i][corner] = to_float(word.load(F32), F64)

    polygon, other = (Array(stack(32 * (_MOST_CORNERS + 1)), _WEIGHTS) for _ in range(2))
    polygon.pointer.store(constant(F64, [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0]))
    count = Var(CORNERS)
    with counting(0, len(distances) + program.clip_distances) as plane:
        count.value = _cut(polygon, count.value, planes.at(plane).load(F64, 4), other)
        polygon.pointer.copy_from(other.pointer, count.value * 32)
    return_if(count.value < CORNERS)

    start = worker.allocate((count.value + (LANES - 1) >> 4) * program.rows * ROW_PITCH)
    fan = primitive_list(CORNERS)
    hub = _furthest(polygon, count.value, coordinates[3])
    with counting(0, count.value) as i:
        turned = hub + i - select(hub + i < count.value, 0, count.value)
        vertex, weights = (
            worker.arena + reference(start, program.rows, i),
            polygon.at(turned).load(F64, 4),
        )
        position = _mix(weights, positions)
        # If rounding left w negative, setup would take the corner for one still to be clipped.
        w = maximum(extract(position, 3), LEAST_W)
        x, y, z = (extract(position, axis) for axis in range(3))
        for column, value in enumerate(project([x, y, z, w], viewport)):
            (vertex + 4 * column).store(value)
        # A corner that was inside stays exactly where its other triangles have it.
        sharing = mask_bits(weights > 0.0)
        with when(count_ones(sharing) == 1):
            original = trailing_zeros(sharing)
            row = (worker.arena + choose(original, triangle[:CORNERS], 0)).load(F32, 4)
            with when(extract(row, 3) >= 0.0):
                vertex.store(row)
        on_screen = weights * coordinates[3] / w
        with counting(1, program.flat_end) as row:
            sources = [each + row * ROW_PITCH for each in vertices]
            mixed = _mix(select(row < program.perspective_end, weights, on_screen), sources)
            flat = sources[0].load(I32, 4)
            words = select(row < program.linear_end, bitcast(to_float(mixed), I32), flat)
            (vertex + row * ROW_PITCH).store(words)
        # The polygon becomes a fan round its first corner.
        for corner, index in enumerate([i & 0, i + 1, i + 2]):
            fan.corners[corner][i] = reference(start, program.rows, index)
        fan.tags[i] = triangle[CORNERS]
    return call(
        program.setup, worker_pointer, draw_pointer, fan.pointer, count.value - 2, returns=I32
    )
