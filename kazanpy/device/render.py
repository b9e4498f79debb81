"""A render pass, checked and laid out once so that it can run many times."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.addresses import ADDRESS_TABLE
from kazanpy.device.attachments import Attachments
from kazanpy.device.commands import RenderPass
from kazanpy.device.draws import DrawList
from kazanpy.device.kernels import lasting_kernel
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
from kazanpy.raster.records import BATCH, BIN, FRAME, TILE
from kazanpy.raster.rows import GATHER_ROWS, gather_rows
from kazanpy.raster.tiles import RUN_TILES, run_tiles

MAX_TILES = 1 << 20
"""In all the layers of a pass."""

_MOST_BATCHES = 1 << 22
"""In one round, where they are counted in 32 bits and each may have a record of statistics."""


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


def _clipper(*, wanted: bool) -> int:
    target = current_target()
    if wanted and target not in _clippers:
        _clippers[target] = cached_kernel(clip, CLIP)
    return _clippers[target].address if target in _clippers else 0


class RecordedPass:
    """With multiview, it runs once for each view."""

    def __init__(self, command: RenderPass) -> None:
        self._meter = Meter()
        self._attachments = Attachments(command)
        area, mask = self._attachments.area, command.view_mask
        self._views = [view for view in range(mask.bit_length()) if mask >> view & 1] or [0]
        self._layers = 1 if mask else command.layers
        self._across = -(-(area.x + area.width) // TILE)
        self._in_layer = self._across * -(-(area.y + area.height) // TILE)
        self._tile_count = self._in_layer * self._layers
        if self._tile_count > MAX_TILES:
            raise LimitError(f"a pass has over {MAX_TILES * TILE * TILE:,} pixels in its layers.")
        # A batch whose every triangle covers every tile should still fit in the arena.
        largest_batch = min(BATCH, (1 << 21) // max(self._in_layer, 1))
        self._draws = DrawList(command.draws, self._attachments.targets, area, largest_batch)
        self._has_effects = any(each.has_effects for each in self._draws.programs)
        """Geometry that writes to memory should not be run again for want of the clipper."""
        self._kernels = common_kernels()
        self._run_batches = self._kernels.pop("run_batches")
        self._run_tiles = self._kernels.pop("run_tiles")
        self._frames: dict[tuple[int, bool, bool], NDArray[Any]] = {}
        self._meter.lap("compile")

    def link(self) -> None:
        """Waits for all the code that a pass of one round needs."""
        self._meter.start()
        for program in set(self._draws.programs):
            program.link()
        self._frame(self._views[0], first=True, last=True)
        _ = self._run_batches.address, self._run_tiles.address
        self._meter.lap("compile")

    def _frame(self, view: int, *, first: bool, last: bool) -> NDArray[Any]:
        """The fixed part of a round's record."""
        if (view, first, last) in self._frames:
            return self._frames[view, first, last]
        frame, attachments, area = np.zeros((), FRAME), self._attachments, self._attachments.area
        for name, kernel in self._kernels.items():
            frame[name] = kernel.address
        frame["samples"], frame["addresses"] = attachments.targets.samples, ADDRESS_TABLE
        frame["low"], frame["high"] = area[:2], (area.x + area.width - 1, area.y + area.height - 1)
        frame["tiles_across"], frame["tiles_in_layer"] = self._across, self._in_layer
        frame["layers"], frame["tile_count"], frame["view_index"] = (
            self._layers,
            self._tile_count,
            view,
        )
        frame["clears"] = attachments.touch_every_tile(first=first, last=last)
        for index, surface in enumerate(attachments.surfaces(view, first=first, last=last)):
            frame["surfaces"][index], frame["surface_count"] = surface, index + 1
        self._frames[view, first, last] = frame
        return frame

    def run(self, watch: Watch) -> None:
        if not self._attachments.area.width or not self._attachments.area.height:
            return
        draws = self._draws.records(keeper := Keeper(), watch)
        self._meter.count_draws(len(draws) - 1)
        with borrowed_workspace() as workspace:
            for view in self._views:
                done = self._round(workspace, watch, draws, view, 0)
                while done < draws["first_batch"][-1]:
                    done = self._round(workspace, watch, draws, view, done)
        del keeper

    def _round(
        self, workspace: Workspace, watch: Watch, draws: NDArray[Any], view: int, start: int
    ) -> int:
        """Draws as many batches from `start` on as the arena holds. Gives the next batch."""
        threads, batches = thread_count(), int(draws["first_batch"][-1])
        workers = workspace.prepare(threads, self._attachments.targets.first_planes[-1])
        count = min(batches - start, _MOST_BATCHES)
        frame, bins = aligned_zeros(1, FRAME), np.empty((threads, self._tile_count), BIN)
        workspace.workers["frame"] = frame.ctypes.data
        workspace.workers["bins"][:threads] = (
            bins.ctypes.data + np.arange(threads) * bins.strides[0]
        )
        batch_counts = self._meter.begin_round(workspace.workers, count)

        def describe(*, last: bool) -> None:
            frame[0] = self._frame(view, first=start == 0, last=last)
            frame["cancel"], frame["draws"] = watch.address, draws.ctypes.data
            frame["batch_counts"], frame["clip"] = batch_counts, _clipper(wanted=self._has_effects)
            frame["bins"], frame["workers"] = bins.ctypes.data, threads
            frame["arena"], frame["arena_size"] = workspace.arena.ctypes.data, len(workspace.arena)

        def bin_triangles(threads: int) -> int:
            describe(last=True)
            bins.view(np.int64).fill(0)
            frame["first_batch"], frame["batch_count"], frame["failed_batch"] = start, count, count
            frame["arena_used"], frame["arena_enough"] = ARENA_START, ARENA_ENOUGH
            run_parallel(lambda i: self._run_batches(workers[i]), min(threads, count), watch)
            return int(min(frame["next_batch"][0, 0], frame["failed_batch"][0, 0]))

        binned = bin_triangles(threads)
        if frame["wants_clip"]:
            _clipper(wanted=True)
            batch_counts = self._meter.begin_round(workspace.workers, count)
            binned = bin_triangles(threads)
        while count and not binned:  # even the first batch found no room
            if len(workspace.arena) >= MAX_ARENA_SIZE:
                raise LimitError(
                    f"a few primitives make over {MAX_ARENA_SIZE:,} bytes of geometry."
                )
            workspace.resize_arena(min(2 * len(workspace.arena), MAX_ARENA_SIZE))
            _clipper(wanted=True)
            binned = bin_triangles(1)
        self._meter.lap("geometry")
        if start + binned < batches:
            describe(last=False)
        frame["failed_batch"] = binned
        run_parallel(lambda i: self._run_tiles(workers[i]), min(threads, self._tile_count), watch)
        self._meter.end_round(workspace.workers, binned)
        return start + binned
