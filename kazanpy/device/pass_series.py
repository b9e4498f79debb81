"""Runs many small passes at once, since starting threads for each takes longer than drawing it."""

from collections.abc import Sequence

import numpy as np

from kazanpy.device.calls import addresses_of
from kazanpy.device.kernels import lasting_kernel
from kazanpy.device.memory import aligned_zeros
from kazanpy.device.render import RecordedPass, common_kernels
from kazanpy.device.rounds import clipper
from kazanpy.device.series import STEP_KERNEL, run_series, series_kernel
from kazanpy.device.workspace import ARENA_ENOUGH, ARENA_START, borrowed_workspace
from kazanpy.jit.control import call, return_if
from kazanpy.jit.kernel import rarely_run
from kazanpy.jit.kinds import I32, I64
from kazanpy.jit.memory import ADDRESS, Pointer, Record
from kazanpy.jit.ops import minimum, resize
from kazanpy.jit.workers import Watch, thread_count
from kazanpy.raster.records import BIN, FRAME, WORKER

_THREAD = np.dtype([("run_batches", ADDRESS), ("run_tiles", ADDRESS), ("number", np.int64)])

_MOST_PASSES = 64
"""In one series, which has bins for them all."""


@rarely_run
def _geometry(frame_pointer: Pointer, worker: Pointer, thread_pointer: Pointer) -> None:
    frame, thread = Record(frame_pointer, FRAME), Record(thread_pointer, _THREAD)
    own = Record(worker, WORKER)
    own.frame = frame_pointer
    own.bins = frame.bins + thread.number * resize(frame.tile_count, I64) * BIN.itemsize
    call(thread.run_batches, worker)


@rarely_run
def _tiles(frame_pointer: Pointer, worker: Pointer, thread_pointer: Pointer) -> None:
    """Refuses if the geometry needs the clipper compiled, or another round."""
    frame = Record(frame_pointer, FRAME)
    binned = minimum(frame.at("next_batch").load_atomic(I32), frame.failed_batch[0])
    return_if((binned < frame.batch_count) | (frame.wants_clip != 0), 1)
    call(Record(thread_pointer, _THREAD).run_tiles, worker)


class PassSeries:
    """Of passes that are each `is_small`."""

    def __init__(self, passes: Sequence[RecordedPass]) -> None:
        self._passes, self._common = passes, common_kernels()
        self._phases = [lasting_kernel(body, STEP_KERNEL) for body in (_geometry, _tiles)]
        series_kernel()

    def link(self) -> None:
        for each in self._passes:
            each.link()
        self._addresses = [kernel.address for kernel in self._phases]
        self._drivers = self._common["run_batches"].address, self._common["run_tiles"].address

    def run(self, watch: Watch) -> None:
        """A pass that the series refuses has drawn nothing yet, and is run alone."""
        done = 0
        while passes := self._passes[done : done + _MOST_PASSES]:
            done += (drawn := self._run(passes, watch))
            if drawn < len(passes):
                passes[drawn].run(watch)
                done += 1

    def _run(self, passes: Sequence[RecordedPass], watch: Watch) -> int:
        """Gives how many were drawn."""
        threads, frames = thread_count(), aligned_zeros(len(passes), FRAME)
        fixed, draws, batches = zip(*(each.whole_frame() for each in passes), strict=True)
        np.concatenate(fixed, out=frames.view(np.uint8))
        frames["draws"], frames["batch_count"] = draws, batches
        frames["failed_batch"][:, 0] = batches
        sizes = frames["tile_count"].astype(np.int64) * threads
        bins = np.zeros(sizes.sum(), BIN)
        frames["bins"] = bins.ctypes.data + (sizes.cumsum() - sizes) * BIN.itemsize
        frames["workers"], frames["cancel"] = threads, watch.address
        frames["clip"], frames["arena_enough"] = clipper(wanted=False), ARENA_ENOUGH
        own = np.array([(*self._drivers, number) for number in range(threads)], _THREAD)
        with borrowed_workspace() as workspace:
            workers = workspace.prepare(threads, max(each.planes for each in passes))
            arena = workspace.arena  # each pass has it all, since the one before is done with it
            frames["arena"], frames["arena_size"] = arena.ctypes.data, len(arena)
            frames["arena_used"] = ARENA_START
            steps = self._addresses * len(passes), addresses_of(frames).repeat(2)
            places = list(zip(workers, addresses_of(own).tolist(), strict=True))
            return run_series(*steps, places, watch) // len(self._phases)
