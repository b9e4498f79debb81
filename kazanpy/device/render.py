"""A render pass, checked and laid out once so that it can run many times."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.addresses import ADDRESS_TABLE
from kazanpy.device.commands import Attachment, RenderPass
from kazanpy.device.draws import DrawList
from kazanpy.device.limits import MAX_IMAGE_SIZE
from kazanpy.device.memory import Keeper, aligned_zeros
from kazanpy.device.workspace import (
    ARENA_ENOUGH,
    ARENA_START,
    MAX_ARENA_SIZE,
    Workspace,
    borrowed_workspace,
)
from kazanpy.errors import LimitError, UnsupportedError, UsageError
from kazanpy.jit.kernel import Kernel, cached_kernel
from kazanpy.jit.workers import Watch, run_parallel, thread_count
from kazanpy.raster.batches import RUN_BATCHES, run_batches
from kazanpy.raster.clip import CLIP, clip
from kazanpy.raster.interpolation import LOAD_CORNERS, load_corners
from kazanpy.raster.pending import FLUSH, flush
from kazanpy.raster.records import BATCH, BIN, FRAME, MAX_ATTACHMENTS, TILE
from kazanpy.raster.rows import GATHER_ROWS, gather_rows
from kazanpy.raster.samples import POSITIONS
from kazanpy.raster.state import LoadOp, Rect, StoreOp
from kazanpy.raster.targets import Targets, word_count
from kazanpy.raster.tiles import RUN_TILES, run_tiles
from kazanpy.raster.transfer import TRANSFER, transfer
from kazanpy.texel.formats import encode_texel

_MOST_BATCHES = 1 << 30
"""In one round, where they are counted in 32 bits."""


def _targets(command: RenderPass, attachments: list[Attachment]) -> Targets:
    if len(command.colors) > MAX_ATTACHMENTS:
        raise LimitError(
            f"a pass has {len(command.colors)} colour attachments; the limit is {MAX_ATTACHMENTS}."
        )
    for each in attachments:
        format = each.view.format
        if format.has_depth != (each is command.depth):
            role = "depth" if each is command.depth else "colour"
            raise UsageError(f"a {format} image cannot be a {role} attachment.")
        if format.planes[0].size not in (1, 2, 4, 8, 16) or format.channels[0].bits == 64:
            raise UnsupportedError(
                f"kazanpy cannot draw to {format}. Use a format with four channels."
            )
        if each.view.samples not in POSITIONS:
            raise UnsupportedError(f"kazanpy cannot draw with {each.view.samples} samples.")
    colors = tuple(each.view.format if each else None for each in command.colors)
    return Targets(colors, command.depth.view.format.planes[0] if command.depth else None)


def _area(command: RenderPass, attachments: list[Attachment]) -> Rect:
    if not attachments and command.area is None:
        raise UsageError("a pass needs an attachment, or else an `area`.")
    width = min((each.view.width for each in attachments), default=MAX_IMAGE_SIZE)
    height = min((each.view.height for each in attachments), default=MAX_IMAGE_SIZE)
    area = Rect(*command.area) if command.area else Rect(0, 0, width, height)
    if min(area) < 0 or area.x + area.width > width or area.y + area.height > height:
        raise UsageError(f"the render area {area} is outside its {width}x{height} attachments.")
    return area


class RecordedPass:
    def __init__(self, command: RenderPass) -> None:
        placed = [command.depth, *command.colors]
        attachments = [each for each in placed if each]
        self._keeper = Keeper()
        self._targets = _targets(command, attachments)
        self._area = area = _area(command, attachments)
        self._across = -(-(area.x + area.width) // TILE)
        self._tile_count = self._across * -(-(area.y + area.height) // TILE)
        # A batch whose every triangle covers every tile must still fit in the arena.
        self._batch_size = max(min(BATCH, (1 << 21) // max(self._tile_count, 1)), 1)
        self._list = DrawList(self._targets, area, self._batch_size, self._keeper)
        self._draws = self._list.records(command.draws)
        self._batches = int(self._draws["first_batch"][-1])
        planes = zip(placed, self._targets.first_planes, strict=False)
        self._surfaces = [(each, plane) for each, plane in planes if each]
        self._kernels = {
            "clip": cached_kernel(clip, CLIP),
            "gather_rows": cached_kernel(gather_rows, GATHER_ROWS),
            "load_corners": cached_kernel(load_corners, LOAD_CORNERS),
            "flush": cached_kernel(flush, FLUSH),
        }
        self._run_batches = cached_kernel(run_batches, RUN_BATCHES)
        self._run_tiles = cached_kernel(run_tiles, RUN_TILES)
        self._transfers: dict[tuple[int, bool], Kernel] = {}
        self._frames: dict[tuple[bool, bool], NDArray[Any]] = {}
        for each in attachments:
            self._transfer(each, storing=True)

    def _transfer(self, attachment: Attachment, *, storing: bool) -> Kernel:
        key = attachment.view.surface.texel_size, storing
        if key not in self._transfers:
            self._transfers[key] = cached_kernel(transfer, TRANSFER, *key)
        return self._transfers[key]

    def link(self) -> None:
        """Waits for all the code that a pass of one round needs."""
        for program in self._list.programs.values():
            program.link()
        self._frame(first=True, last=True)
        _ = self._run_batches.address, self._run_tiles.address

    def _frame(self, *, first: bool, last: bool) -> NDArray[Any]:
        """The fixed part of a round's record. Between rounds, every attachment is kept."""
        if (first, last) in self._frames:
            return self._frames[first, last]
        frame, area = np.zeros((), FRAME), self._area
        for name, kernel in self._kernels.items():
            frame[name] = kernel.address
        frame["draws"], frame["batch_size"] = self._draws.ctypes.data, self._batch_size
        frame["samples"], frame["addresses"] = self._targets.samples, ADDRESS_TABLE
        frame["low"], frame["high"] = area[:2], (area.x + area.width - 1, area.y + area.height - 1)
        frame["tiles_across"], frame["tile_count"] = self._across, self._tile_count
        frame["surface_count"] = len(self._surfaces)
        for index, (attachment, plane) in enumerate(self._surfaces):
            view, surface = attachment.view, attachment.view.surface
            clears = first and attachment.load == LoadOp.CLEAR
            stores = not last or attachment.store == StoreOp.STORE
            clear = encode_texel(view.format, attachment.clear) if clears else b""
            frame["clears"] |= clears
            frame["surfaces"][index] = (
                0 if clears else self._transfer(attachment, storing=False).address,
                self._transfer(attachment, storing=True).address if stores else 0,
                surface.address,
                surface.row_pitch,
                surface.sample_pitch,
                plane,
                word_count(view.format.planes[0]),
                np.frombuffer(clear.ljust(16, b"\0"), np.int32),
            )
        self._frames[first, last] = frame
        return frame

    def run(self, watch: Watch) -> None:
        if not self._area.width or not self._area.height:
            return
        with borrowed_workspace() as workspace:
            done = self._round(workspace, watch, 0)
            while done < self._batches:
                done = self._round(workspace, watch, done)

    def _round(self, workspace: Workspace, watch: Watch, start: int) -> int:
        """Draws as many batches from `start` on as the arena holds. Gives the next batch."""
        threads = thread_count()
        workers = workspace.prepare(threads, self._targets.first_planes[-1])
        count = min(self._batches - start, _MOST_BATCHES)
        frame = aligned_zeros(1, FRAME)
        bins = np.empty((threads, self._tile_count), BIN)
        workspace.workers["frame"] = frame.ctypes.data
        workspace.workers["bins"][:threads] = (
            bins.ctypes.data + np.arange(threads) * bins.strides[0]
        )

        def describe(*, last: bool) -> None:
            frame[0] = self._frame(first=start == 0, last=last)
            frame["cancel"], frame["bins"], frame["workers"] = (
                watch.address,
                bins.ctypes.data,
                threads,
            )
            frame["arena"], frame["arena_size"] = workspace.arena.ctypes.data, len(workspace.arena)

        def bin_triangles(threads: int) -> int:
            describe(last=True)
            bins.view(np.int64).fill(0)
            frame["first_batch"], frame["batch_count"], frame["failed_batch"] = start, count, count
            frame["arena_used"], frame["arena_enough"] = ARENA_START, ARENA_ENOUGH
            run_parallel(lambda i: self._run_batches(workers[i]), min(threads, count), watch)
            return int(min(frame["next_batch"][0, 0], frame["failed_batch"][0, 0]))

        binned = bin_triangles(threads)
        while count and not binned:  # even the first batch found no room
            if len(workspace.arena) >= MAX_ARENA_SIZE:
                raise LimitError(
                    f"a few primitives make over {MAX_ARENA_SIZE:,} bytes of geometry."
                )
            workspace.resize_arena(min(2 * len(workspace.arena), MAX_ARENA_SIZE))
            binned = bin_triangles(1)
        if start + binned < self._batches:
            describe(last=False)
        frame["failed_batch"] = binned
        run_parallel(lambda i: self._run_tiles(workers[i]), min(threads, self._tile_count), watch)
        return start + binned
