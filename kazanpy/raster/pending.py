"""Gathers a tile's pending fragments into full vectors, and has them shaded.

No two pending fragments share a sample, so they may be shaded in any order and any company.
"""

from functools import reduce

from kazanpy.jit.control import Var, call, counting, loop, when
from kazanpy.jit.kernel import seldom
from kazanpy.jit.kinds import I16, I32, I64, LANES, PTR
from kazanpy.jit.lanes import LANE, all_lanes, any_lane, compress, each_bit, mask_bits, quad_lane
from kazanpy.jit.memory import Pointer, Record
from kazanpy.jit.ops import below, count_ones, maximum, select
from kazanpy.jit.value import Value, broadcast, constant
from kazanpy.raster.frame import Worker, draw_at, program_of
from kazanpy.raster.records import SEGMENT
from kazanpy.raster.targets import Targets


def begin_segment(worker: Worker, draw: Record, serial: Value) -> None:
    own = worker.own
    segment = own.segments[own.segment_count]
    segment.draw, segment.first = draw.pointer, serial
    segment.at("blocks").store(constant(I16, 0, LANES))
    own.segment_count += 1


FLUSH = (PTR,)


@seldom
def flush(pointer: Pointer) -> None:
    """A kernel: shades all that is pending."""
    worker = Worker(pointer)
    own = worker.own
    count = own.segment_count
    with counting(0, count) as index:
        segment = own.segments[index]
        segment.end = select(index + 1 == count, own.serial, own.segments[index + 1].first)
        with when((segment.end != segment.first) & ~worker.cancelled()):
            call(program_of(draw_at(segment.draw)).collect, pointer, segment.pointer)
    own.segment_count, own.first_pending = 0, own.serial


COLLECT = (PTR, PTR)


def collect(samples: int, quads: bool, worker_pointer: Pointer, segment_pointer: Pointer) -> None:
    """A kernel: shades one segment.

    A block that is one fragment in each lane is shaded where it lies. Other fragments are *loose*:
    they are packed together, singly, or as whole `quads` with helpers if there are derivatives.
    """
    worker, segment = Worker(worker_pointer), Record(segment_pointer, SEGMENT)
    own, targets, tile = worker.own, Targets(samples=samples), worker.own.tile
    draw = segment.draw
    first, count = segment.first, segment.end - segment.first
    whole, loose = Var(0), Var(0)

    with counting(0, 4, once=True) as part:
        with each_bit((segment.at("blocks") + part * 8).load(I64)) as bit, loop() as rounds:
            block = part * 64 + bit
            # A round takes the latest triangle of each pixel or quad, and wipes its samples.
            planes = [targets.serial_plane(tile + block * 64, s) for s in range(samples)]
            stored = [plane.load(I32, LANES) for plane in planes]
            serials = [select(below(each - first, count), each, 0) for each in stored]
            latest = reduce(maximum, serials)
            for pattern in ((1, 0, 3, 2), (2, 3, 0, 1)) if quads else ():
                latest = maximum(latest, quad_lane(latest, pattern))
            live = latest != 0
            rounds.leave(~any_lane(live))
            taken = [live & (each == latest) for each in serials]
            coverage = reduce(Value.__or__, [select(t, 1 << s, 0) for s, t in enumerate(taken)])
            with when(all_lanes(coverage == (1 << samples) - 1)):
                own.whole_blocks[whole.value] = block
                whole.value += 1
                rounds.leave()
            at = loose.value
            own.loose_pixels[at] = compress(block * LANES + LANE, live)
            own.loose_serials[at] = compress(latest, live)
            own.loose_coverage[at] = compress(coverage, live)
            loose.value = at + count_ones(mask_bits(live))
            if samples == 1 and not quads:
                rounds.leave()
            for plane, each, gone in zip(planes, stored, taken, strict=True):
                plane.store(select(gone, 0, each))

    with when(whole.value + loose.value != 0):
        # The last vector is filled up with copies of a real fragment.
        end = loose.value
        for field in (own.loose_pixels, own.loose_serials):
            field[end] = broadcast(field[maximum(end - 1, 0)], LANES)
        call(program_of(draw_at(draw)).fragment, worker_pointer, draw, whole.value, end)
