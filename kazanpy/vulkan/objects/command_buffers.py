"""Command pools and command buffers. A buffer is a stream, which native recorders append to."""

from collections.abc import Sequence

import numpy as np

from kazanpy.device.executor.queues import Owner
from kazanpy.device.executor.records import DISPATCHABLE
from kazanpy.device.resources.handles import Handle, Kind
from kazanpy.device.stream.appending import LIST, List
from kazanpy.device.stream.table import EXECUTE
from kazanpy.jit.graph.kinds import PTR
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import counting
from kazanpy.jit.language.memory import ADDRESS, Pointer, Record
from kazanpy.jit.language.ops import bitcast, select
from kazanpy.jit.language.records import offset_of, record
from kazanpy.vulkan.abi.entry import command, report
from kazanpy.vulkan.abi.handles import Dispatchable, Object
from kazanpy.vulkan.abi.native import Call, Data, native, natives
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.link import heap
from kazanpy.vulkan.link.records import HANDLE
from kazanpy.vulkan.objects.devices import Device

COMMAND_POOL = record(resets=np.int64)

COMMAND_BUFFER = record(
    **DISPATCHABLE,
    handle=np.int64,  # by which a stream names it
    pool=ADDRESS,
    ended_at=np.int64,  # its pool's `resets` when it was ended without error; or else -1
    result=np.int32,  # of the first command that failed
    stream=LIST,
    subpasses=LIST,  # see `render_passes`
    next_subpass=np.int64,
    last_push=np.int64,  # see `descriptors.pushing`
)

_FIRST_CAPACITY = 1 << 12


def buffer_of(call: Call) -> Record:
    return Record(call.pointer, COMMAND_BUFFER)


def buffer_at(handle: Value) -> Record:
    return Record(Record(Pointer(bitcast(handle, PTR)), HANDLE).record, COMMAND_BUFFER)


def stream_of(call: Call) -> List:
    return call.growing(buffer_of(call).stream)


def ended_buffer(call: Call, handle: Value) -> Value:
    """From the handle that a program has of a command buffer, the one that a stream takes."""
    call.require(handle != 0, "a command buffer is null.")
    buffer = buffer_at(handle)
    is_ended = buffer.ended_at >= 0
    call.require(is_ended, "a command buffer was not ended without error.")
    resets = Record(buffer.pool, COMMAND_POOL).resets
    call.require(buffer.ended_at == resets, "a command buffer's pool was reset after it was ended.")
    own: Value = buffer.handle
    return own


class CommandBuffer(Dispatchable, Owner):
    def __init__(self, device: Device, pool: "CommandPool") -> None:
        Owner.__init__(self, COMMAND_BUFFER, device)
        self._stream, self._pool = Handle(Kind.COMMAND_BUFFER, self.record["stream"]), pool.record
        self.record["handle"], self.record["ended_at"] = self._stream.number, -1
        self.record["pool"] = pool.record.ctypes.data
        self.grow(self.address + offset_of(COMMAND_BUFFER, "stream"), _FIRST_CAPACITY)

    def fail(self, error: BaseException) -> None:
        """After the first fault, the rest are most likely its consequences."""
        if not self.record["result"]:
            self.record["result"] = report(error)

    def destroy(self) -> None:
        self.record["ended_at"] = -1
        self._stream.withdraw()
        super().destroy()


class CommandPool(Object):
    kind = Kind.COMMAND_POOL

    def __init__(self, device: Device) -> None:
        self._device, self.buffers = device, set[CommandBuffer]()
        self.record = heap.zeros((), COMMAND_POOL)
        self.publish(self.record)

    def free(self, buffers: Sequence[CommandBuffer | None]) -> None:
        for buffer in filter(None, buffers):
            self.buffers.discard(buffer)
            buffer.destroy()
        self._device.retire(*buffers)

    def destroy(self) -> None:
        self.free(list(self.buffers))
        super().destroy()


@command
def create_command_pool(device: Device, info: Struct) -> CommandPool:
    return CommandPool(device)


@command
def allocate_command_buffers(device: Device, info: Struct) -> list[CommandBuffer]:
    buffers = [CommandBuffer(device, info.command_pool) for _ in range(info.command_buffer_count)]
    info.command_pool.buffers.update(buffers)
    return buffers


@command
def free_command_buffers(
    device: Device, pool: CommandPool, buffers: Sequence[CommandBuffer | None]
) -> None:
    pool.free(buffers)


@native
def reset_command_pool(call: Call, pool: Value, flags: Value) -> None:
    """Its buffers keep their memory, for the next frame."""
    call.resolve(pool, Kind.COMMAND_POOL, COMMAND_POOL).resets += 1


@natives("vkTrimCommandPool", "vkCmdSetDeviceMask")
def do_nothing(call: Call, *arguments: object) -> None:
    """A pool holds no memory but its buffers', and the only valid mask is the one in force."""


@natives("vkResetCommandBuffer", "vkBeginCommandBuffer")
def reset_command_buffer(call: Call, how: object) -> None:
    """A secondary buffer needs nothing that it inherits, since it runs inside its primary."""
    buffer = buffer_of(call)
    buffer.stream.size = buffer.subpasses.size = buffer.next_subpass = buffer.last_push = 0
    buffer.ended_at, buffer.result = -1, 0


@native
def end_command_buffer(call: Call) -> Value:
    buffer = buffer_of(call)
    buffer.ended_at = select(buffer.result == 0, Record(buffer.pool, COMMAND_POOL).resets, -1)
    result: Value = buffer.result
    return result


@native
def cmd_execute_commands(call: Call, count: Value, secondaries: Data) -> None:
    with counting(0, count) as i:
        handle = ended_buffer(call, secondaries[i])
        stream_of(call).command(EXECUTE).command_buffer = handle
