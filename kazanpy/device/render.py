"""A render pass, checked and laid out once so that it can run many times."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.canvas import canvas_of
from kazanpy.device.commands import RenderPass
from kazanpy.device.draws import DrawList
from kazanpy.device.kernels import lasting_kernel
from kazanpy.device.listening import Receiver, Run, current_listener, receiving
from kazanpy.device.memory import Keeper, aligned_zeros
from kazanpy.device.statistics import Meter
from kazanpy.device.workspace import (
    ARENA_ENOUGH,
    ARENA_START,
    MAX_ARENA_SIZE,
    Workspace,
    borrowed_workspace,
)
from kazanpy.errors import LimitError
from kazanpy.jit.kernel import Kernel, cached_kernel
from kazanpy.jit.target import Target, current_target
from kazanpy.jit.workers import Watch, run_parallel, thread_count
from kazanpy.raster.batches import RUN_BATCHES, run_batches
from kazanpy.raster.clip import CLIP, clip
from kazanpy.raster.interpolation import LOAD_CORNERS, load_corners
from kazanpy.raster.pending import FLUSH, flush
from kazanpy.raster.records import BIN, FRAME
from kazanpy.raster.rows import GATHER_ROWS, gather_rows
from kazanpy.raster.tiles import RUN_TILES, run_tiles

_MOST_BATCHES = 1 << 22
"""In one round, where they are counted in 32 bits and each may have a record of statistics."""

_SMALL_BATCHES, _SMALL_TILES = 256, 4096


def common_kernels() -> dict[str, Kernel]:
    """Those that every pass needs. Asking early lets them compile while other work goes on."""
    return {
        "run_tiles": lasting_kernel(run_tiles, RUN_TILES),
        "gather_rows": lasting_kernel(gather_rows, GATHER_ROWS),
        "load_corners": lasting_kernel(load_corners, LOAD_CORNERS),
        "flush": lasting_kernel(flush, FLUSH),
        "run_batches": lasting_kernel(run_batches, RUN_BATCHES),
    }


_clippers: dict[Target, Kernel] = {}
"""Many programs never clip, so the first triangle that does has the kernel compiled."""


def clipper(*, wanted: bool) -> int:
    target = current_target()
    if wanted and target not in _clippers:
        _clippers.setdefault(target, cached_kernel(clip, CLIP))
    return _clippers[target].address if target in _clippers else 0


class RecordedPass:
    """With multiview, it runs once for each view."""

    def __init__(self, command: RenderPass) -> None:
        self._meter, self._command, self._listener = Meter(), command, current_listener()
        self._canvas = canvas = canvas_of(command, common_kernels)
        self.planes = canvas.planes
        probes, batch = self._listener.probes if self._listener else None, canvas.largest_batch
        self._draws = DrawList(command.draws, canvas.targets, canvas.area, batch, probes)
        self._has_effects = any(each.has_effects for each in self._draws.programs)
        """Geometry that writes to memory should not be run again for want of the clipper."""
        self._run_batches, self._run_tiles = (
            canvas.kernels["run_batches"],
            canvas.kernels["run_tiles"],
        )
        self._meter.lap("compile")

    @property
    def is_small(self) -> bool:
        """It will most likely be one round, and can be begun again if it is not."""
        canvas, draws = self._canvas, self._draws.fixed
        is_watched = self._meter.is_on or self._listener
        if draws is None or self._has_effects or is_watched or len(canvas.views) > 1:
            return False
        has_pixels = canvas.area.width > 0 and canvas.area.height > 0
        batches = int(draws["first_batch"][-1])
        return has_pixels and canvas.tile_count <= _SMALL_TILES and batches <= _SMALL_BATCHES

    def link(self) -> None:
        """Waits for all the code that a pass of one round needs."""
        self._meter.start()
        for program in set(self._draws.programs):
            program.link()
        self._canvas.frame(self._command, self._canvas.views[0], first=True, last=True)
        _ = self._run_batches.address, self._run_tiles.address
        self._meter.lap("compile")

    def whole_frame(self) -> tuple[NDArray[Any], int, int]:
        """Of a small pass: its frame's bytes, the address of its draws, and their batches."""
        frame = self._canvas.frame(self._command, self._canvas.views[0], first=True, last=True)
        draws = self._draws.fixed
        assert draws is not None
        return frame, draws.ctypes.data, draws["first_batch"][-1]

    def run(self, watch: Watch) -> None:
        if not self._canvas.area.width or not self._canvas.area.height:
            return
        draws = self._draws.records(keeper := Keeper(), watch)
        self._meter.count_draws(len(draws) - 1)
        with borrowed_workspace() as workspace, receiving(self._listener, self._run) as receiver:
            for view in self._canvas.views:
                done = self._round(workspace, watch, receiver, draws, view, 0)
                while done < draws["first_batch"][-1]:
                    done = self._round(workspace, watch, receiver, draws, view, done)
        del keeper

    def _run(self) -> Run:
        return Run(self._command, self._draws.states, self._draws.calls())

    def _round(
        self,
        workspace: Workspace,
        watch: Watch,
        receiver: Receiver | None,
        draws: NDArray[Any],
        view: int,
        start: int,
    ) -> int:
        """Draws as many batches from `start` on as the arena holds. Gives the next batch."""
        threads, batches = thread_count(), int(draws["first_batch"][-1])
        workers = workspace.prepare(threads, self.planes)
        count = min(batches - start, _MOST_BATCHES)
        frame, bins = aligned_zeros(1, FRAME), np.empty((threads, self._canvas.tile_count), BIN)
        workspace.workers["frame"] = frame.ctypes.data
        workspace.workers["bins"][:threads] = (
            bins.ctypes.data + np.arange(threads) * bins.strides[0]
        )
        batch_counts = self._meter.begin_round(workspace.workers, count)

        def describe(*, last: bool) -> None:
            frame.view(np.uint8)[:] = self._canvas.frame(
                self._command, view, first=start == 0, last=last
            )
            frame["cancel"], frame["draws"] = watch.address, draws.ctypes.data
            frame["batch_counts"], frame["clip"] = batch_counts, clipper(wanted=self._has_effects)
            frame["bins"], frame["workers"] = bins.ctypes.data, threads
            frame["arena"], frame["arena_size"] = workspace.arena.ctypes.data, len(workspace.arena)
            if receiver and self._listener:
                frame["receiver"], frame["pixel"] = receiver.address, self._listener.pixel

        def binned_so_far() -> int:
            return int(min(frame["next_batch"][0, 0], frame["failed_batch"][0, 0]))

        def is_complete() -> bool:
            return start + binned_so_far() == batches and not frame["wants_clip"][0]

        def work(index: int) -> None:
            """Most passes are one round, whose threads go straight on to the tiles. None waits for
            one that has yet to start, since that will find no batch left."""
            with binning[index]:
                self._run_batches(workers[index])
            for lock in binning:
                with lock:
                    pass
            if is_complete():
                if not index:
                    self._meter.lap("geometry")
                self._run_tiles(workers[index])

        def bin_triangles(threads: int) -> int:
            describe(last=True)
            bins.view(np.int64).fill(0)
            if receiver:
                receiver.forget()
            frame["first_batch"], frame["batch_count"], frame["failed_batch"] = start, count, count
            frame["arena_used"], frame["arena_enough"] = ARENA_START, ARENA_ENOUGH
            run_parallel(work, min(threads, max(count, self._canvas.tile_count)), watch)
            return binned_so_far()

        binning = [threading.Lock() for _ in range(threads)]
        binned = bin_triangles(threads)
        if frame["wants_clip"]:
            clipper(wanted=True)
            batch_counts = self._meter.begin_round(workspace.workers, count)
            binned = bin_triangles(threads)
        while count and not binned:  # even the first batch found no room
            if len(workspace.arena) >= MAX_ARENA_SIZE:
                raise LimitError(
                    f"a few primitives make over {MAX_ARENA_SIZE:,} bytes of geometry."
                )
            workspace.resize_arena(min(2 * len(workspace.arena), MAX_ARENA_SIZE))
            clipper(wanted=True)
            binned = bin_triangles(1)
        if not is_complete():
            self._meter.lap("geometry")
            if receiver:
                receiver.forget(binned)
            describe(last=start + binned == batches)
            frame["failed_batch"] = binned
            tilers = min(threads, self._canvas.tile_count)
            run_parallel(lambda index: self._run_tiles(workers[index]), tilers, watch)
        if receiver:
            receiver.deliver()
        self._meter.end_round(workspace.workers, binned)
        return start + binned
