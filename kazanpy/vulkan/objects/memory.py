"""Device memory, and the buffers that are made on it."""

import mmap
import os
from collections.abc import Sequence
from functools import cache
from typing import Protocol

from kazanpy import device as core
from kazanpy.device.resources import ALIGNMENT
from kazanpy.device.resources.buffers import BYTES
from kazanpy.device.resources.handles import Kind
from kazanpy.errors import LimitError, UsageError
from kazanpy.jit.graph.value import Value
from kazanpy.vulkan.abi.entry import command, commands
from kazanpy.vulkan.abi.handles import Object
from kazanpy.vulkan.abi.native import Call, Data, native, natives
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.link import heap
from kazanpy.vulkan.objects.devices import Device


@cache
def heap_size() -> int:
    return min(os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE, heap.capacity)


class Memory(Object):
    kind = Kind.MEMORY

    def __init__(self, size: int) -> None:
        if size > heap_size():
            raise LimitError(f"{size:,} bytes are more than the heap's {heap_size():,}.")
        self.data = heap.zeros(size)
        self.publish(heap.array((self.data.ctypes.data, size), BYTES))

    def part(self, offset: int, size: int) -> core.Buffer:
        if offset + size > len(self.data):
            raise UsageError(f"{size} bytes at {offset} are outside memory of {len(self.data)}.")
        return core.Buffer(self.data[offset : offset + size])


class Resource(Protocol):
    """A buffer or an image."""

    size: int

    def bind(self, memory: Memory, offset: int) -> None: ...


class Buffer(Object):
    kind = Kind.BUFFER

    def __init__(self, info: Struct) -> None:
        self.size: int = info.size
        self._bound: core.Buffer | None = None

    def bind(self, memory: Memory, offset: int) -> None:
        self._bound = memory.part(offset, self.size)
        self.publish(heap.array((self._bound.address, self.size), BYTES), self._bound.index)

    def destroy(self) -> None:
        if self._bound:
            self._bound.withdraw()
        super().destroy()

    @property
    def bytes(self) -> core.Buffer:
        if self._bound is None:
            raise UsageError("a buffer is used before memory is bound to it.")
        return self._bound


@command
def allocate_memory(device: Device, info: Struct) -> Memory:
    device.retire()  # which lets go of what was still in use when it was freed
    return Memory(info.allocation_size)


@native
def map_memory(
    call: Call, handle: Value, offset: Value, size: Value, flags: Value, out: Data
) -> None:
    out.pointer.store((call.resolve(handle, Kind.MEMORY, BYTES).address + offset).address)


@natives("vkUnmapMemory", "vkFlushMappedMemoryRanges", "vkInvalidateMappedMemoryRanges")
def keep_coherent(call: Call, *memory: object) -> None:
    """The program shares all memory, so it is always mapped and always coherent."""


@command
def get_device_memory_commitment(device: Device, memory: Memory) -> int:
    return len(memory.data)


@command
def create_buffer(device: Device, info: Struct) -> Buffer:
    return Buffer(info)


@commands("vkBindBufferMemory", "vkBindImageMemory")
def bind_memory(device: Device, resource: Resource, memory: Memory, offset: int) -> None:
    resource.bind(memory, offset)


@command
def bind_buffer_memory2(device: Device, infos: Sequence[Struct]) -> None:
    for info in infos:
        info.buffer.bind(info.memory, info.memory_offset)


@commands("vkGetBufferMemoryRequirements", "vkGetImageMemoryRequirements")
def get_requirements(device: Device, resource: Resource, out: Struct) -> None:
    out.fill(
        {"size": resource.size + -resource.size % 4, "alignment": ALIGNMENT, "memory_type_bits": 1}
    )


def fill_requirements2(device: Device, resource: Resource, out: Struct) -> None:
    get_requirements(device, resource, out.memory_requirements)
    if dedicated := out.find("VkMemoryDedicatedRequirements"):
        dedicated.fill({"prefers_dedicated_allocation": 0, "requires_dedicated_allocation": 0})


@command
def get_buffer_memory_requirements2(device: Device, info: Struct, out: Struct) -> None:
    fill_requirements2(device, info.buffer, out)


@command
def get_device_buffer_memory_requirements(device: Device, info: Struct, out: Struct) -> None:
    fill_requirements2(device, Buffer(info.create_info), out)


@command
def get_buffer_device_address(device: Device, info: Struct) -> int:
    return int(info.buffer.bytes.device_address)


@commands("vkGetBufferOpaqueCaptureAddress", "vkGetDeviceMemoryOpaqueCaptureAddress")
def get_capture_address(device: Device, info: Struct) -> int:
    raise UsageError("kazanpy does not have the feature bufferDeviceAddressCaptureReplay.")
