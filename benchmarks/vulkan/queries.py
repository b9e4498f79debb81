"""Occlusion queries, which kazanpy adds to a buffer and Vulkan keeps in a pool."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from benchmarks.vulkan.binding import VK
from benchmarks.vulkan.device import Device
from benchmarks.vulkan.resources import Resources
from kazanpy.device.commands import RenderPass
from kazanpy.device.resources import Buffer


class Queries:
    """One for each draw that counts. The sums reach the buffers after the whole submission."""

    def __init__(self, device: Device, resources: Resources) -> None:
        self._device, self._resources = device, resources
        self._pool = self._next = self._views = 0
        self._used: list[tuple[int, int, int, Buffer]] = []

    def prepare(self, commands: int, command: RenderPass) -> None:
        """Call before the pass begins. With multiview, a query takes a slot for each view."""
        self._next, self._views = 0, command.view_mask.bit_count() or 1
        if count := self._views * sum(draw.query is not None for draw in command.draws):
            kind = VK.QUERY_TYPE_OCCLUSION
            self._pool = self._device.create("QueryPool", queryType=kind, queryCount=count)
            self._device.vk.CmdResetQueryPool(commands, self._pool, 0, count)

    @contextmanager
    def counting(self, commands: int, buffer: Buffer | None) -> Iterator[None]:
        if buffer is None:
            yield
            return
        vk = self._device.vk
        vk.CmdBeginQuery(commands, self._pool, self._next, VK.QUERY_CONTROL_PRECISE_BIT)
        yield
        vk.CmdEndQuery(commands, self._pool, self._next)
        self._used.append((self._pool, self._next, self._views, buffer))
        self._next += self._views

    def collect(self) -> None:
        device, flags = self._device, VK.QUERY_RESULT_64_BIT | VK.QUERY_RESULT_WAIT_BIT
        for pool, first, count, buffer in self._used:
            counts = np.zeros(count, np.uint64)
            into = (np.ctypeslib.as_ctypes(counts), 8, flags)
            device.vk.GetQueryPoolResults(device.handle, pool, first, count, counts.nbytes, *into)
            self._resources.mapped(buffer)[:8].view(np.uint64)[0] += counts.sum()
