"""One round of a pass: as much of its geometry as the arena holds, and then the tiles."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.calls import addresses_of
from kazanpy.device.canvas import Canvas
from kazanpy.device.commands import RenderPass
from kazanpy.device.listening import Receiver
from kazanpy.device.memory import aligned_zeros
from kazanpy.device.statistics import Meter
from kazanpy.device.workspace import ARENA_ENOUGH, ARENA_START, MAX_ARENA_SIZE, Workspace
from kazanpy.errors import LimitError
from kazanpy.jit.kernel import Kernel, cached_kernel
from kazanpy.jit.target import Target, current_target
from kazanpy.jit.workers import Watch, run_parallel, thread_count
from kazanpy.raster.clip import CLIP, clip
from kazanpy.raster.records import BIN, FRAME

_MOST_BATCHES = 1 << 22
"""In one round, where they are counted in 32 bits and each may have a record of statistics."""

_clippers: dict[Target, Kernel] = {}
"""Many programs never clip, so the first triangle that does has the kernel compiled."""


def clipper(*, wanted: bool) -> int:
    target = current_target()
    if wanted and target not in _clippers:
        _clippers.setdefault(target, cached_kernel(clip, CLIP))
    return _clippers[target].address if target in _clippers else 0


class RunningPass(NamedTuple):
    """What all the rounds of one run of a pass share."""

    command: RenderPass
    canvas: Canvas
    draws: NDArray[Any]
    """DRAW records, and a last one that counts the batches."""
    has_effects: bool
    """Geometry that writes to memory should not be run again for want of the clipper."""
    workspace: Workspace
    watch: Watch
    meter: Meter
    receiver: Receiver | None
    pixel: tuple[int, int]
    """The one that the receiver asks about."""

    def draw(self, view: int) -> None:
        """Even with no batches there is a round, which clears and resolves."""
        batches = int(self.draws["first_batch"][-1])
        done = _Round(self, view, 0, batches).draw()
        while done < batches:
            done += _Round(self, view, done, batches - done).draw()


class _Round:
    def __init__(self, running: RunningPass, view: int, start: int, left: int) -> None:
        """The pass has `left` batches from `start` on."""
        self._pass, self._view, self._start, self._left = running, view, start, left
        self._count, self._threads = min(left, _MOST_BATCHES), thread_count()
        self._frame = aligned_zeros(1, FRAME)
        self._bins = bins = np.empty((self._threads, running.canvas.tile_count), BIN)
        self._binning = [threading.Lock() for _ in range(self._threads)]
        """Each is held while its thread is at work on geometry."""
        self._workers = running.workspace.prepare(self._threads, running.canvas.planes)
        records = running.workspace.workers
        records["frame"] = self._frame.ctypes.data
        records["bins"][: self._threads] = addresses_of(bins)
        self._batch_counts = running.meter.begin_round(records, self._count)

    def draw(self) -> int:
        """Gives how many batches were drawn."""
        meter, receiver, workspace = self._pass.meter, self._pass.receiver, self._pass.workspace
        self._attempt(self._threads)
        if self._frame["wants_clip"][0]:
            clipper(wanted=True)
            self._batch_counts = meter.begin_round(workspace.workers, self._count)
            self._attempt(self._threads)
        while self._count and not self._binned():  # even the first batch found no room
            self._grow_arena()
            clipper(wanted=True)
            self._attempt(1)
        binned = self._binned()
        if not self._is_last():
            self._draw_part(binned)
        if receiver:
            receiver.deliver()
        meter.end_round(workspace.workers, binned)
        return binned

    def _binned(self) -> int:
        """How many batches are wholly in the bins, once no thread is at work on geometry."""
        return int(min(self._frame["next_batch"][0, 0], self._frame["failed_batch"][0, 0]))

    def _is_last(self) -> bool:
        return self._binned() == self._left

    def _describe(self, *, last: bool) -> None:
        """Fills in the frame afresh, with its counters at zero."""
        running, frame, arena = self._pass, self._frame, self._pass.workspace.arena
        fixed = running.canvas.frame(running.command, self._view, first=not self._start, last=last)
        frame.view(np.uint8)[:] = fixed
        frame["cancel"], frame["draws"] = running.watch.address, running.draws.ctypes.data
        frame["batch_counts"] = self._batch_counts
        frame["clip"] = clipper(wanted=running.has_effects)
        frame["bins"], frame["workers"] = self._bins.ctypes.data, self._threads
        frame["arena"], frame["arena_size"] = arena.ctypes.data, len(arena)
        if running.receiver:
            frame["receiver"], frame["pixel"] = running.receiver.address, running.pixel

    def _attempt(self, threads: int) -> None:
        """Bins the geometry from the round's start. If all that is left fits, draws it too."""
        running, frame = self._pass, self._frame
        self._describe(last=True)
        self._bins.view(np.int64).fill(0)
        if running.receiver:
            running.receiver.forget()
        frame["first_batch"] = self._start
        frame["batch_count"] = frame["failed_batch"] = self._count
        frame["arena_used"], frame["arena_enough"] = ARENA_START, ARENA_ENOUGH
        useful = max(self._count, running.canvas.tile_count)
        run_parallel(self._work, min(threads, useful), running.watch)

    def _work(self, thread: int) -> None:
        """Most passes are one round, whose threads go straight on to the tiles. None waits for one
        that has yet to start: either that will find no batch left, or the round is not the last."""
        with self._binning[thread]:
            self._pass.canvas.kernels["run_batches"](self._workers[thread])
        for lock in self._binning:
            with lock:
                pass
        if self._is_last():
            if not thread:
                self._pass.meter.lap("geometry")
            self._run_tiles(thread)

    def _run_tiles(self, thread: int) -> None:
        self._pass.canvas.kernels["run_tiles"](self._workers[thread])

    def _grow_arena(self) -> None:
        workspace = self._pass.workspace
        if len(workspace.arena) >= MAX_ARENA_SIZE:
            raise LimitError(f"a few primitives make over {MAX_ARENA_SIZE:,} bytes of geometry.")
        workspace.resize_arena(min(2 * len(workspace.arena), MAX_ARENA_SIZE))

    def _draw_part(self, binned: int) -> None:
        """Draws the first batches, and keeps every attachment for the next round."""
        running = self._pass
        running.meter.lap("geometry")
        if running.receiver:
            running.receiver.forget(binned)
        self._describe(last=False)
        self._frame["failed_batch"] = binned
        run_parallel(self._run_tiles, min(self._threads, running.canvas.tile_count), running.watch)
