"""Primitive restart: finds the runs of indices between one restart and the next."""

from collections.abc import Callable

from kazanpy.device.executor.native import Executor
from kazanpy.device.passes.variants import VARIANT
from kazanpy.jit.graph.kinds import I32, INTEGERS, LANES, PTR
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import Var, counting, when
from kazanpy.jit.language.lanes import each_bit, mask_bits
from kazanpy.jit.language.memory import Array, Pointer, Record
from kazanpy.jit.language.ops import clamp, resize
from kazanpy.jit.native.routines import family
from kazanpy.jit.native.system import wide
from kazanpy.raster.state.records import DRAW, RUN
from kazanpy.raster.state.topology import primitive_count


@family((PTR, PTR), int)
def find_runs(index_size: int, pointer: Pointer, draw_pointer: Pointer) -> None:
    """Gives a draw a RUN for each that has a primitive, and a last one that counts them."""
    queue, draw, kind = Executor(pointer), Record(draw_pointer, DRAW), INTEGERS[8 * index_size]
    variant, indices = Record(draw.variant, VARIANT), draw.indices + wide(draw.first) * index_size
    # Past the end of the buffer, indices are zero.
    present = resize(clamp(wide(draw.index_limit) - wide(draw.first), 0, wide(draw.count)), I32)

    def each_restart(visit: Callable[[Value], None]) -> None:
        whole = present & -LANES
        with counting(0, whole, LANES) as first:
            restarts = (indices + wide(first) * index_size).load(kind, LANES) == -1
            with each_bit(mask_bits(restarts)) as lane:
                visit(first + lane)
        with counting(whole, present) as i, when((indices + wide(i) * index_size).load(kind) == -1):
            visit(i)

    most, count, start, total = Var(0), Var(0), Var(0), Var(0)

    def tally(_: Value) -> None:
        most.value += 1

    each_restart(tally)
    draw.restart_count = most.value
    runs = Array(queue.scratch((wide(most.value) + 2) * RUN.itemsize), RUN)

    def end_run(end: Value) -> None:
        primitives = primitive_count(end - start.value, variant.corners, variant.step)
        # The program may be writing the indices, and there is only room for those counted.
        with when((primitives > 0) & (count.value <= most.value)):
            run = runs[wide(count.value)]
            run.first_primitive, run.start = total.value, start.value
            count.value, total.value = count.value + 1, total.value + primitives
        start.value = end + 1

    each_restart(end_run)
    end_run(draw.count)
    runs[wide(count.value)].first_primitive = total.value
    draw.runs, draw.run_count, draw.primitives = runs.pointer, count.value, wide(total.value)
