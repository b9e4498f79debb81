"""The scratch memory of a render pass. It is kept between passes, since fresh pages are slow."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kazanpy.device.memory import aligned_zeros
from kazanpy.free_memory import PLENTY, has_free_memory
from kazanpy.raster.records import CHUNK, PLANE, WORKER

ARENA_SIZE = 192 << 20
_SMALL_ARENA_SIZE = 16 << 20
"""If memory is short. Passes then take more rounds."""
MAX_ARENA_SIZE = 1 << 30
ARENA_ENOUGH = 96 << 20
"""A pass with more geometry than this is drawn in several rounds."""
ARENA_START = 1 << 16
"""Below this is what references of zero lead to: a chunk of no batch, and vertices of zeros."""


class Workspace:
    def __init__(self) -> None:
        self.workers = aligned_zeros(0, WORKER)
        self.tiles = aligned_zeros(0, np.uint8)
        self.resize_arena(ARENA_SIZE if has_free_memory(ARENA_SIZE + PLENTY) else _SMALL_ARENA_SIZE)

    def resize_arena(self, size: int) -> None:
        self.arena = aligned_zeros(size, np.uint8)
        self.arena[: CHUNK.itemsize].view(CHUNK)["batch"] = -1

    def prepare(self, threads: int, planes: int) -> list[int]:
        """Gives the address of each worker's record."""
        if len(self.workers) < threads:
            self.workers = aligned_zeros(threads, WORKER)
        if len(self.tiles) < threads * planes * PLANE:
            self.tiles = aligned_zeros(threads * planes * PLANE, np.uint8)
        self.workers["tile"][:threads] = (
            self.tiles.ctypes.data + np.arange(threads) * planes * PLANE
        )
        first = self.workers.ctypes.data
        return [first + index * WORKER.itemsize for index in range(threads)]


_spare: list[Workspace] = []


@contextmanager
def borrowed_workspace() -> Iterator[Workspace]:
    try:
        workspace = _spare.pop()
    except IndexError:
        workspace = Workspace()
    yield workspace
    # After an error it is dropped, in case a second Ctrl-C left a thread at work in it.
    if not _spare and len(workspace.arena) == ARENA_SIZE:
        _spare.append(workspace)
