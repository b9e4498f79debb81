"""Command pools, and command buffers: lists of the device's commands, compiled when they end."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy import device as core
from kazanpy.debug.checking import checking
from kazanpy.errors import UsageError
from kazanpy.vulkan.command_log import CommandLog
from kazanpy.vulkan.decoding import Decoded
from kazanpy.vulkan.entry import command
from kazanpy.vulkan.logical import Device, Work
from kazanpy.vulkan.objects import Dispatchable, Object
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.rendering import Rendering
from kazanpy.vulkan.settings_log import SettingsLog
from kazanpy.vulkan.structs import Struct


class CommandBuffer(Dispatchable):
    """Draws do not depend on attachments, so a secondary buffer is spliced into its primary."""

    def __init__(self, *, secondary: bool) -> None:
        self.secondary = secondary
        self.log = CommandLog()
        self.reset()

    def _handle_memory(self) -> NDArray[np.uint8]:
        return self.log.memory

    def reset(self, *, continues: bool = False) -> None:
        self.log.clear()
        self._placed = 0
        """How many of the log's calls have their place among the items."""
        self.settings = SettingsLog(self.log)
        self.query: core.Buffer | None = None
        self.continues = continues
        """It is a secondary buffer inside a pass."""
        self.rendering = None
        self.items: list[Any] = []
        """The device's commands, and work for the queue's own thread. In a secondary buffer inside
        a pass: draws, and functions of the primary buffer. Until the buffer ends, draws and
        dispatches are ranges of its log."""
        self._work: list[Work] | None = None
        self.ended = False
        self.result = vk.SUCCESS

    @property
    def rendering(self) -> Rendering | None:
        return self._rendering

    @rendering.setter
    def rendering(self, rendering: Rendering | None) -> None:
        self._rendering = rendering
        self.log.record["in_pass"] = self.continues or rendering is not None

    def fail(self, result: int) -> None:
        self.result = result

    def add(self, item: core.Command | Work) -> None:
        """Inside a pass, work waits until what has been drawn so far is done."""
        if self.continues:
            self.items.append(lambda primary: primary.add(item))
        elif self.rendering:
            self.rendering.afterwards.append(item)
        else:
            self.items.append(item)

    def settled(self) -> "CommandBuffer":
        """Gives the latest calls their place. Every command that Python handles does this first."""
        if (end := len(self.log.calls)) > self._placed:
            items = self._rendering.draws if self._rendering else self.items
            start = items.pop().start if items and type(items[-1]) is range else self._placed
            items.append(range(start, end))
            self._placed = end
        return self

    def current(self) -> Rendering:
        if self.rendering is None:
            raise UsageError("this command belongs inside a render pass.")
        return self.rendering

    def barrier(self) -> None:
        if self.continues:
            self.items.append(CommandBuffer.barrier)
        elif self.rendering:
            self.items += self.rendering.finish(last=False)

    def end(self) -> None:
        if self.result:
            return
        log = Decoded(self.log, self.settings.tables)
        self.items = [self._decoded(item, log) for item in self.items]
        self.ended = True
        if self.secondary:
            return
        work: list[Work] = []
        for is_work, group in groupby(self.items, callable):
            items = list(group)
            with checking():
                work += items if is_work else [_running(core.record(items))]
        self._work, self.items = work, []

    def _decoded(self, item: Any, log: Decoded) -> Any:
        if isinstance(item, range):
            return log.draws(item) if self.continues else log.dispatches(item)
        if isinstance(item, core.RenderPass) and item.draws:
            given: Sequence[Any] = item.draws
            draws = [log.draws(each) if isinstance(each, range) else each for each in given]
            return replace(item, draws=draws, samples=draws[-1].samples)
        return item

    def work(self) -> list[Work]:
        if self._work is None:
            raise UsageError("a command buffer is submitted that was not ended without error.")
        return self._work


def _running(recording: core.Recording) -> Work:
    return lambda device: recording.submit(device.timeout)


class CommandPool(Object):
    def __init__(self) -> None:
        self.buffers: set[CommandBuffer] = set()

    def free(self, buffers: Sequence[CommandBuffer | None]) -> None:
        for buffer in filter(None, buffers):
            self.buffers.discard(buffer)
            buffer.destroy()

    def destroy(self) -> None:
        self.free(list(self.buffers))
        super().destroy()


@command
def create_command_pool(device: Device, info: Struct) -> CommandPool:
    return CommandPool()


@command
def reset_command_pool(device: Device, pool: CommandPool, flags: int) -> None:
    for buffer in pool.buffers:
        buffer.reset()


@command
def trim_command_pool(device: Device, pool: CommandPool, flags: int) -> None:
    """A pool holds no spare memory."""


@command
def allocate_command_buffers(device: Device, info: Struct) -> list[CommandBuffer]:
    pool, secondary = info.command_pool, info.level == vk.COMMAND_BUFFER_LEVEL_SECONDARY
    buffers = [CommandBuffer(secondary=secondary) for _ in range(info.command_buffer_count)]
    pool.buffers.update(buffers)
    return buffers


@command
def free_command_buffers(
    device: Device, pool: CommandPool, buffers: Sequence[CommandBuffer | None]
) -> None:
    pool.free(buffers)


@command
def reset_command_buffer(buffer: CommandBuffer, flags: int) -> None:
    buffer.reset()


@command
def begin_command_buffer(buffer: CommandBuffer, info: Struct) -> None:
    inside = info.flags & vk.COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT
    buffer.reset(continues=buffer.secondary and bool(inside))


@command
def end_command_buffer(buffer: CommandBuffer) -> int:
    buffer.end()
    return buffer.result


@command
def cmd_execute_commands(buffer: CommandBuffer, secondaries: Sequence[CommandBuffer]) -> None:
    def counted(item: Any) -> Any:
        """Draws inherit the primary buffer's query."""
        if buffer.query and isinstance(item, core.RenderPass):
            return replace(item, draws=[counted(draws) for draws in item.draws])
        if buffer.query and isinstance(item, core.Draws):
            return item._replace(states=[each._replace(query=buffer.query) for each in item.states])
        return item

    for secondary in secondaries:
        if not secondary.ended:
            raise UsageError("a secondary command buffer was not ended without error.")
        if not secondary.continues:
            buffer.items += map(counted, secondary.items)
            continue
        for item in secondary.items:
            if callable(item):
                item(buffer)
            else:
                buffer.current().draws.append(counted(item))


@command
def cmd_set_device_mask(buffer: CommandBuffer, mask: int) -> None:
    """A group has one device, so the only valid mask is the one in force."""
