"""The geometry phase: each thread takes batches of primitives until none is left."""

from kazanpy.jit.graph.kinds import I32, I64, PTR
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.control import Var, call, loop, when
from kazanpy.jit.language.memory import Array, Pointer
from kazanpy.jit.language.ops import divide, minimum, resize
from kazanpy.jit.native.routines import family
from kazanpy.jit.running.kernel import rarely_run
from kazanpy.raster.state.frame import Worker, program_of, worker_of
from kazanpy.raster.state.records import BATCH_COUNTS, BIN, Activity

_COUNTS = BATCH_COUNTS.itemsize // I64.size


@family((PTR, I32))
@rarely_run
def run_batches(workers: Pointer, thread: Value) -> None:
    worker = Worker(pointer := worker_of(workers, thread))
    frame = worker.frame
    worker.own.bins = frame.bins + resize(thread * frame.tile_count, I64) * BIN.itemsize
    worker.own.slab = worker.own.slab_end = 0
    draw_index, following, claimed = Var(0), Var(0), Var(0)
    run = frame.turn
    counts = worker.own.at("batch_counts")
    worker.switch(Activity.IDLE, Activity.SETUP)
    with loop() as batches:
        with when(following.value == claimed.value):
            batches.leave(frame.at("arena_used").load_atomic(I64) > frame.arena_enough)
            following.value = frame.at("next_batch").atomic("add", run)
            claimed.value = following.value + run
        batch = following.value
        following.value = batch + 1
        batches.leave((batch >= frame.batch_count) | worker.cancelled())
        number = frame.first_batch + resize(batch, I64)
        with loop() as search:
            search.leave(worker.draw(draw_index.value + 1).first_batch > number)
            draw_index.value += 1
        draw = worker.draw(draw_index.value)
        worker.own.batch, worker.own.draw = batch, draw_index.value

        size = resize(program_of(draw).batch_size, I64)
        within = number - draw.first_batch
        group = divide(within, draw.batches_per_instance, signed=False)
        first = (within - group * draw.batches_per_instance) * size
        count = minimum(draw.primitives - first, size)
        instance = group * draw.instances_per_batch
        instances = minimum(draw.instances - instance, draw.instances_per_batch)
        spans = [resize(each, I32) for each in (first, count, instance, instances)]
        counts.store(constant(I64, 0, _COUNTS))
        status = call(program_of(draw).assemble, pointer, draw.pointer, *spans, returns=I32)
        with when(status != 0):
            frame.at("failed_batch").atomic("min", batch)
            batches.leave()
        with when(~frame.batch_counts.is_null):
            kept = Array(frame.batch_counts, BATCH_COUNTS).at(resize(batch, I64))
            kept.store(counts.load(I64, _COUNTS))
    worker.switch(Activity.SETUP, Activity.IDLE)
