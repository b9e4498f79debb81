"""Device memory, and the buffers, images, views and samplers that are made on it."""

import mmap
import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from kazanpy import device as core
from kazanpy.device.resources import ALIGNMENT, ImageLayout
from kazanpy.device.resources.buffers import BYTES
from kazanpy.device.resources.handles import Kind
from kazanpy.errors import LimitError, UsageError
from kazanpy.jit.graph.value import Value
from kazanpy.texel.encoding.formats import FORMATS_BY_NUMBER, Format
from kazanpy.vulkan.abi.entry import command, commands
from kazanpy.vulkan.abi.handles import Object, Status
from kazanpy.vulkan.abi.native import Call, Data, native, natives
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.link import heap
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.registry import vk


def format_of(number: int) -> Format:
    if number not in FORMATS_BY_NUMBER:
        raise Status(vk.ERROR_FORMAT_NOT_SUPPORTED, f"kazanpy does not have VkFormat {number}.")
    return FORMATS_BY_NUMBER[number]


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


class Image(Object):
    """Optimal and linear tiling are the same."""

    kind = Kind.IMAGE

    def __init__(self, format: Format, extent: Sequence[int], **shape: int) -> None:
        self.layout = ImageLayout(format, *extent, **shape)
        self.size = self.layout.memory_size
        self._arguments: tuple[Format, Sequence[int], dict[str, Any]] = format, extent, shape
        self._bound: core.Image | None = None

    @staticmethod
    def described(info: Struct) -> "Image":
        extent = info.extent.width, info.extent.height, info.extent.depth
        shape = {"levels": info.mip_levels, "layers": info.array_layers, "samples": info.samples}
        return Image(format_of(info.format), extent, **shape)

    def bind(self, memory: Memory, offset: int) -> None:
        format, extent, shape = self._arguments
        self._bound = core.Image(format, *extent, **shape, memory=memory.part(offset, self.size))
        self.publish(self._bound.record)

    @property
    def image(self) -> core.Image:
        if self._bound is None:
            raise UsageError("an image is used before memory is bound to it.")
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


@command
def create_image(device: Device, info: Struct) -> Image:
    return Image.described(info)


@commands("vkBindBufferMemory", "vkBindImageMemory")
def bind_memory(device: Device, resource: Buffer | Image, memory: Memory, offset: int) -> None:
    resource.bind(memory, offset)


@command
def bind_buffer_memory2(device: Device, infos: Sequence[Struct]) -> None:
    for info in infos:
        info.buffer.bind(info.memory, info.memory_offset)


@command
def bind_image_memory2(device: Device, infos: Sequence[Struct]) -> None:
    for info in infos:
        if shared := info.find("VkBindImageMemorySwapchainInfoKHR"):
            info.image.bind(shared.swapchain.memories[shared.image_index], 0)
        else:
            info.image.bind(info.memory, info.memory_offset)


@commands("vkGetBufferMemoryRequirements", "vkGetImageMemoryRequirements")
def get_requirements(device: Device, resource: Buffer | Image, out: Struct) -> None:
    out.fill(
        {"size": resource.size + -resource.size % 4, "alignment": ALIGNMENT, "memory_type_bits": 1}
    )


def _get_requirements2(device: Device, resource: Buffer | Image, out: Struct) -> None:
    get_requirements(device, resource, out.memory_requirements)
    if dedicated := out.find("VkMemoryDedicatedRequirements"):
        dedicated.fill({"prefers_dedicated_allocation": 0, "requires_dedicated_allocation": 0})


@command
def get_buffer_memory_requirements2(device: Device, info: Struct, out: Struct) -> None:
    _get_requirements2(device, info.buffer, out)


@command
def get_image_memory_requirements2(device: Device, info: Struct, out: Struct) -> None:
    _get_requirements2(device, info.image, out)


@command
def get_device_buffer_memory_requirements(device: Device, info: Struct, out: Struct) -> None:
    _get_requirements2(device, Buffer(info.create_info), out)


@command
def get_device_image_memory_requirements(device: Device, info: Struct, out: Struct) -> None:
    _get_requirements2(device, Image.described(info.create_info), out)


@commands(
    "vkGetImageSparseMemoryRequirements",
    "vkGetImageSparseMemoryRequirements2",
    "vkGetDeviceImageSparseMemoryRequirements",
)
def get_sparse_requirements(device: Device, image: object) -> list[Any]:
    """No image is sparse."""
    return []


@command
def get_buffer_device_address(device: Device, info: Struct) -> int:
    return int(info.buffer.bytes.device_address)


@commands("vkGetBufferOpaqueCaptureAddress", "vkGetDeviceMemoryOpaqueCaptureAddress")
def get_capture_address(device: Device, info: Struct) -> int:
    raise UsageError("kazanpy does not have the feature bufferDeviceAddressCaptureReplay.")


@command
def get_image_subresource_layout(device: Device, image: Image, part: Struct, out: Struct) -> None:
    layout, aspect = image.layout, -1 if part.aspect_mask == vk.IMAGE_ASPECT_STENCIL_BIT else 0
    level, format = layout.aspects[aspect][part.mip_level], layout.format.planes[aspect]
    layer = level.plane_pitch * level.depth * layout.samples
    out.fill(
        {
            "offset": level.offset + part.array_layer * layer,
            "size": layer,
            "row_pitch": -(-level.width // format.block[0]) * format.size,
            "array_pitch": layer,
            "depth_pitch": level.plane_pitch,
        }
    )
