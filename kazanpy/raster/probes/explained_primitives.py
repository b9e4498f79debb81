"""Counts what becomes of a draw's primitives, when it is being explained."""

import operator
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import reduce
from itertools import product

from kazanpy.jit.graph.kinds import F32, I32, LANES
from kazanpy.jit.graph.value import FALSE, TRUE, Value, constant
from kazanpy.jit.language.control import Var, call, counting, return_if
from kazanpy.jit.language.lanes import LANE, mask_bits
from kazanpy.jit.language.memory import Pointer, Record
from kazanpy.jit.language.ops import absolute, below, count_ones, maximum, minimum, select
from kazanpy.raster.primitives.setup import Facing, load_triangles
from kazanpy.raster.state.frame import Worker, draw_at, program_of, viewport_at
from kazanpy.raster.state.records import PRIMITIVES, SUBPIXEL_BITS
from kazanpy.raster.state.rows import ROW_PITCH
from kazanpy.raster.state.screen import Triangle, is_finite
from kazanpy.raster.state.varyings import Varyings
from kazanpy.shader.events import Event, Reporter
from kazanpy.spirv.stage_kinds import VERTEX


class Lot(IntEnum):
    """A primitive gets the first that fits."""

    NOT_FINITE = 0
    BEHIND = 1
    ASIDE = 2
    OPENGL_DEPTH = 3
    """Before the near plane, but not before OpenGL's."""
    TOO_NEAR = 4
    TOO_FAR = 5
    DISTANCE = 6
    """By the shader's clip or cull distances."""
    NO_AREA = 7
    FACING = 8
    NO_LAYER = 9
    SCISSORED = 10
    TOO_SMALL = 11
    RASTERIZED = 12


def _all(conditions: Iterable[Value]) -> Value:
    return reduce(operator.and_, conditions)


def _by_position(positions: Sequence[Sequence[Value]], viewport: Record) -> dict[Lot, Value]:
    sides = [
        _all(sign * position[axis] > position[3] for position in positions)
        for axis in range(2)
        for sign in (-1.0, 1.0)
    ]
    clips = viewport.clips_depth != 0
    too_near = clips & _all(z < viewport.near_plane * w for _, _, z, w in positions)
    return {
        Lot.NOT_FINITE: ~_all(map(is_finite, positions)),
        Lot.BEHIND: _all(w <= 0.0 for _, _, _, w in positions),
        Lot.ASIDE: reduce(operator.or_, sides),
        Lot.OPENGL_DEPTH: too_near & ~_all(z < -w for _, _, z, w in positions),
        Lot.TOO_NEAR: too_near,
        Lot.TOO_FAR: clips & _all(z > w for _, _, z, w in positions),
    }


def _signed_area(positions: Sequence[Sequence[Value]], viewport: Record) -> Value:
    """Of the right sign for the part of a triangle that is in front of the eye."""
    (ax, ay, _, aw), (bx, by, _, bw), (cx, cy, _, cw) = positions
    volume = aw * (bx * cy - by * cx) + bw * (cx * ay - cy * ax) + cw * (ax * by - ay * bx)
    area: Value = volume * viewport.scale[0] * viewport.scale[1]
    return area


def _bulk(positions: Sequence[Sequence[Value]], viewport: Record) -> list[Value]:
    """A triangle's area on the screen, and the integrals of 1/w and of depth over that."""
    near = [1.0 / w for *_, w in positions]
    depths = [position[2] * each for position, each in zip(positions, near, strict=True)]
    area = absolute(_signed_area(positions, viewport) * reduce(operator.mul, near))
    return [area, area * reduce(operator.add, near), area * reduce(operator.add, depths)]


def _outside_scissor(triangle: Triangle, viewport: Record) -> Value:
    outside = FALSE
    for axis in range(2):
        pixels = [corner[axis] >> SUBPIXEL_BITS for corner in triangle.corners]
        outside |= reduce(maximum, pixels) < viewport.low[axis]
        outside |= reduce(minimum, pixels) > viewport.high[axis]
    return outside


def explain_primitives(
    corners: int,
    facing: Facing | None,
    varyings: Varyings,
    reach: int,
    filled: bool,
    worker_pointer: Pointer,
    draw_pointer: Pointer,
    list_pointer: Pointer,
    count: Value,
) -> Value:
    """A kernel, between the last shader and setup. It sends PRIMITIVES, with a count for each
    `Lot`. Lines and points are judged by their vertices, whatever their width.

    SIDES has, in parts, the sums of `_bulk` over the triangles in front of the eye that face the
    right way, and then over those that do not."""
    worker, draw = Worker(worker_pointer), draw_at(draw_pointer)
    primitives, counts = Record(list_pointer, PRIMITIVES), [Var(0) for _ in Lot]
    sides = [Var(constant(F32, 0.0), LANES) for _ in range(6)]
    with counting(0, count, LANES) as first:
        left = count - first > LANE
        references = [select(left, primitives.corners[i].vector(first), 0) for i in range(corners)]
        rows = [worker.arena + (varyings.rows - 1) * ROW_PITCH + each for each in references]
        positions = [[(row + 4 * axis).load(F32, mask=left) for axis in range(4)] for row in rows]
        provoking = worker.arena + references[0]
        viewport = viewport_at(draw, varyings.routing.viewport(provoking))
        triangle = load_triangles(worker, (references * 3)[:3], left)
        outcodes = [select(each.reciprocal_w < 0.0, each.x, 0) for each in triangle.corners]
        whole = reduce(operator.or_, outcodes) == 0

        lots = _by_position(positions, viewport)
        lots[Lot.DISTANCE] = reduce(operator.and_, outcodes) != 0
        if facing:
            area = select(whole, triangle.area, _signed_area(positions, viewport))
            lots[Lot.FACING] = facing.judge(area)[1]
            ahead = left & _all(position[3] > 0.0 for position in positions)
            halves = product((~lots[Lot.FACING], lots[Lot.FACING]), _bulk(positions, viewport))
            for total, (side, amount) in zip(sides, halves, strict=True):
                total.value += select(ahead & side, amount, 0.0)
        lots[Lot.NO_LAYER] = ~below(varyings.routing.layer(provoking), worker.frame.layers)
        lots[Lot.SCISSORED] = whole & _outside_scissor(triangle, viewport)
        if filled:
            low, high = triangle.bounds(viewport, reach)
            lots[Lot.NO_AREA] = area == 0.0
            lots[Lot.TOO_SMALL] = whole & ((low[0] > high[0]) | (low[1] > high[1]))
        for lot, total in zip(Lot, counts, strict=True):
            chosen = left if lot is Lot.RASTERIZED else left & lots.get(lot, FALSE)
            total.value += count_ones(mask_bits(chosen))
            left &= ~chosen

    reporter = Reporter(worker.channel(draw), VERTEX.model, [])
    reporter.send(Event.PRIMITIVES, 0, LANE == 0, [total.value for total in counts])
    reporter.send(Event.SIDES, 0, TRUE, [total.value for total in sides])
    following = program_of(draw).after_explaining
    return_if(following.is_null)
    return call(following, worker_pointer, draw_pointer, list_pointer, count, returns=I32)
