"""Occlusion queries and timestamps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy import device as core
from kazanpy.errors import UsageError
from kazanpy.vulkan.command_buffers import CommandBuffer
from kazanpy.vulkan.command_log import Slot
from kazanpy.vulkan.entry import command, commands
from kazanpy.vulkan.logical import Device, timestamp
from kazanpy.vulkan.memory import Buffer
from kazanpy.vulkan.objects import Object, Status
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.structs import Struct


class QueryPool(Object):
    def __init__(self, count: int) -> None:
        self.values = np.zeros(count, np.uint64)
        self.available = np.zeros(count, np.bool_)

    def span(self, first: int, count: int) -> slice:
        if first + count > len(self.values):
            raise UsageError(f"queries {first} to {first + count - 1} are not all in the pool.")
        return slice(first, first + count)

    def counter(self, query: int) -> core.Buffer:
        return core.Buffer(self.values[self.span(query, 1)])

    def finish(self, device: Device, span: slice) -> None:
        device.change(lambda: self.available[span].fill(True))

    def read(self, device: Device, span: slice, out: NDArray[Any], stride: int, flags: int) -> int:
        if flags & vk.QUERY_RESULT_WAIT_BIT:
            device.wait(self.available[span].all)
        available = self.available[span].copy()
        dtype = np.dtype(np.uint64 if flags & vk.QUERY_RESULT_64_BIT else np.uint32)
        words = 2 if flags & vk.QUERY_RESULT_WITH_AVAILABILITY_BIT else 1
        results: NDArray[Any] = np.ndarray(
            (len(available), words), dtype, out, 0, (stride, dtype.itemsize)
        )
        written = available | bool(flags & vk.QUERY_RESULT_PARTIAL_BIT)
        results[written, 0], results[:, 1:] = self.values[span][written], available[:, None]
        return vk.SUCCESS if available.all() else vk.NOT_READY


@command
def create_query_pool(device: Device, info: Struct) -> QueryPool:
    if info.query_type not in (vk.QUERY_TYPE_OCCLUSION, vk.QUERY_TYPE_TIMESTAMP):
        raise Status(
            vk.ERROR_FEATURE_NOT_PRESENT, "kazanpy has only occlusion and timestamp queries."
        )
    return QueryPool(info.query_count)


@command
def reset_query_pool(device: Device, pool: QueryPool, first: int, count: int) -> None:
    span = pool.span(first, count)
    pool.available[span], pool.values[span] = False, 0


@command
def get_query_pool_results(
    device: Device,
    pool: QueryPool,
    first: int,
    count: int,
    out: NDArray[Any],
    stride: int,
    flags: int,
) -> int:
    device.check()
    return pool.read(device, pool.span(first, count), out, stride, flags)


@command
def cmd_reset_query_pool(buffer: CommandBuffer, pool: QueryPool, first: int, count: int) -> None:
    buffer.add(lambda device: reset_query_pool(device, pool, first, count))


def _finish(buffer: CommandBuffer, pool: QueryPool, query: int, *, stamp: bool) -> None:
    """With multiview a query takes a slot for each view. The first gets the whole result."""
    if buffer.continues:
        buffer.items.append(lambda primary: _finish(primary, pool, query, stamp=stamp))
        return
    span = pool.span(
        query, max(buffer.rendering.frame.view_mask.bit_count(), 1) if buffer.rendering else 1
    )

    def finish(device: Device) -> None:
        if stamp:
            pool.values[query] = timestamp()
        pool.finish(device, span)

    buffer.add(finish)


@command
def cmd_begin_query(buffer: CommandBuffer, pool: QueryPool, query: int, flags: int) -> None:
    buffer.query = pool.counter(query)
    buffer.log.change(Slot.QUERY, pool.handle, query)


@command
def cmd_end_query(buffer: CommandBuffer, pool: QueryPool, query: int) -> None:
    buffer.query = None
    buffer.log.change(Slot.QUERY, 0)
    _finish(buffer, pool, query, stamp=False)


@commands("vkCmdWriteTimestamp", "vkCmdWriteTimestamp2")
def cmd_write_timestamp(buffer: CommandBuffer, stage: int, pool: QueryPool, query: int) -> None:
    _finish(buffer, pool, query, stamp=True)


@command
def cmd_copy_query_pool_results(
    buffer: CommandBuffer,
    pool: QueryPool,
    first: int,
    count: int,
    target: Buffer,
    offset: int,
    stride: int,
    flags: int,
) -> None:
    span, out = pool.span(first, count), target.range(offset).data

    def copy(device: Device) -> None:
        pool.read(device, span, out, stride, flags)

    buffer.add(copy)
