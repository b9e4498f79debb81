"""Culling and binning."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from kazanpy.jit.graph.kinds import I32, LANES, PTR
from kazanpy.jit.graph.value import FALSE, Value, constant
from kazanpy.jit.language.control import block, call, counting, return_if, when
from kazanpy.jit.language.lanes import LANE, each_bit, mask_bits
from kazanpy.jit.language.memory import Array, Pointer, Record, spill, stack
from kazanpy.jit.language.ops import below, count_ones, minimum, select
from kazanpy.raster.primitives.clip import clip
from kazanpy.raster.state.frame import FULL, Worker, draw_at, tally, viewport_at
from kazanpy.raster.state.pipeline import CullMode, FrontFace
from kazanpy.raster.state.records import BIN, CHUNK, CORNERS, PRIMITIVES, TILE, TRIANGLE
from kazanpy.raster.state.rows import ROW_PITCH
from kazanpy.raster.state.screen import NOT_FINITE, Corner, Triangle
from kazanpy.raster.state.varyings import Routing
from kazanpy.shader.bindings import TABLES

_TILE_BITS = TILE.bit_length() - 1
BACK_FACING = -(1 << 31)


def load_triangles(worker: Worker, references: Sequence[Value], live: Value) -> Triangle:
    """A triangle for each lane, from the references to its corners."""
    corners = []
    for each in references:
        words = Array(stack(ROW_PITCH), ("i4", LANES))
        offsets = spill(select(live, each, 0)).pointer
        call(worker.frame.gather_rows, worker.arena, offsets, 1, words.pointer)
        corners.append(Corner.of([words[column].vector() for column in range(4)]))
    return Triangle(corners)


@dataclass(frozen=True)
class Facing:
    cull_mode: CullMode
    front_face: FrontFace

    def judge(self, area: Value) -> tuple[Value, Value]:
        """Whether a polygon faces backwards, and whether it is culled. Its area is positive if it
        runs clockwise, and with none it faces backwards."""
        back = area >= 0.0 if self.front_face == FrontFace.COUNTER_CLOCKWISE else area <= 0.0
        culled = back if self.cull_mode & CullMode.BACK else FALSE
        return back, culled | (~back if self.cull_mode & CullMode.FRONT else FALSE)


SET_UP = (PTR, PTR, PTR, I32)
"""The signature of every kernel that takes PRIMITIVES."""


def set_up(
    facing: Facing | None,
    routing: Routing,
    reach: int,
    worker_pointer: Pointer,
    draw_pointer: Pointer,
    list_pointer: Pointer,
    count: Value,
) -> None:
    """A kernel: puts a list of triangles in the bins, in order. Those that stand for lines
    and points have no `facing`. Samples lie up to `reach` subpixels from a pixel's centre."""
    worker, draw = Worker(worker_pointer), draw_at(draw_pointer)
    triangles = Record(list_pointer, PRIMITIVES)
    with counting(0, count, LANES) as first:
        live = count - first > LANE
        references = [triangles.corners[corner].vector(first) for corner in range(CORNERS)]
        triangle = load_triangles(worker, references, live)

        outcodes = [select(c.reciprocal_w < 0.0, c.x, 0) for c in triangle.corners]
        some, every = reduce(operator.or_, outcodes), reduce(operator.and_, outcodes)
        crossing = live & (some != 0) & (every == 0) & (some < NOT_FINITE)

        back, culled = facing.judge(triangle.area) if facing else (FALSE, FALSE)
        provoking = worker.arena + select(live, references[0], 0)
        low, high = triangle.bounds(viewport_at(draw, routing.viewport(provoking)), reach)
        layer = routing.layer(provoking)
        if layer.constant is None:
            culled |= ~below(layer, worker.frame.layers)
            first_tiles = spill(layer * worker.frame.tiles_in_layer)
        shows = (triangle.area != 0.0) & (low[0] <= high[0]) & (low[1] <= high[1])
        kept = live & (some == 0) & shows & ~culled

        tags = spill(triangles.tags.vector(first) | select(back, BACK_FACING, 0))
        span = [spill(each >> _TILE_BITS) for each in (*low, *high)]
        to_clip = mask_bits(crossing)
        clipped, binned = count_ones(to_clip), count_ones(mask_bits(kept))
        dropped = minimum(count - first, LANES) - clipped - binned
        tally(worker.own.batch_counts, clipped=clipped, culled=dropped, binned=binned)
        with each_bit(mask_bits(kept) | to_clip) as lane, block() as done:
            corners = [triangles.corners[corner][first + lane] for corner in range(CORNERS)]
            with when(to_clip >> lane & 1 != 0):
                clipper = clip.find(Record(worker.frame.tables, TABLES).routines)
                return_if(clipper.is_null, FULL)
                tag = triangles.tags[first + lane]
                arguments = [worker_pointer, draw_pointer, *corners, tag]
                return_if(call(clipper, *arguments, returns=I32) != 0, FULL)
                done.leave()
            left, top, right, bottom = (each[lane] for each in span)
            start = first_tiles[lane] if layer.constant is None else 0
            with counting(top, bottom + 1, once=True) as y:
                with counting(left, right + 1, once=True) as x:
                    tile = start + y * worker.frame.tiles_across + x
                    _append(worker, tile, [*corners, tags[lane]])


def _append(worker: Worker, tile: Value, words: Sequence[Value]) -> None:
    own = worker.own
    bin = Array(own.bins, BIN)[tile]
    # An empty bin's tail is the start of the arena, which reads as a chunk of no batch.
    last = Record(worker.arena + bin.tail, CHUNK)
    with when((last.batch != own.batch) | (last.count == LANES)):
        offset = worker.allocate(constant(I32, CHUNK.itemsize))
        fresh = Record(worker.arena + offset, CHUNK)
        fresh.next, fresh.batch, fresh.draw, fresh.count = 0, own.batch, own.draw, 0
        Pointer(select(bin.tail == 0, bin.at("head").address, last.at("next").address)).store(
            offset
        )
        bin.tail = offset
    chunk = Record(worker.arena + bin.tail, CHUNK)
    count = chunk.count
    entry = chunk.at("triangles") + count * TRIANGLE.itemsize
    for position, word in enumerate(words):
        (entry + 4 * position).store(word)
    chunk.count = count + 1
