"""Device memory, and the buffers, images, views and samplers that are made on it."""

import mmap
from collections.abc import Sequence
from typing import Any

import numpy as np

from kazanpy import device as core
from kazanpy.device.resources import ALIGNMENT, ImageLayout
from kazanpy.errors import UsageError
from kazanpy.texel.descriptor import ViewType
from kazanpy.texel.formats import FORMATS_BY_NUMBER, Format
from kazanpy.texel.state import ReductionMode, Swizzle
from kazanpy.vulkan.entry import command, commands
from kazanpy.vulkan.logical import Device
from kazanpy.vulkan.objects import Object, Status
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.set_contents import Sampler, View
from kazanpy.vulkan.structs import Struct


def format_of(number: int) -> Format:
    if number not in FORMATS_BY_NUMBER:
        raise Status(vk.ERROR_FORMAT_NOT_SUPPORTED, f"kazanpy does not have VkFormat {number}.")
    return FORMATS_BY_NUMBER[number]


def remaining(count: int) -> int | None:
    """None for VK_WHOLE_SIZE and the VK_REMAINING counts."""
    return None if count in (vk.WHOLE_SIZE, vk.REMAINING_MIP_LEVELS) else count


class Memory(Object):
    """Whole pages, which take no room until they are touched and go back when they are freed."""

    def __init__(self, size: int) -> None:
        try:
            pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        except (OSError, OverflowError):
            raise Status(vk.ERROR_OUT_OF_DEVICE_MEMORY, f"{size:,} bytes are not free.") from None
        self.data = np.frombuffer(pages, np.uint8)

    def part(self, offset: int, size: int) -> core.Buffer:
        if offset + size > len(self.data):
            raise UsageError(f"{size} bytes at {offset} are outside memory of {len(self.data)}.")
        return core.Buffer(self.data[offset : offset + size])


class Buffer(Object):
    def __init__(self, info: Struct) -> None:
        self.size: int = info.size
        self._bound: core.Buffer | None = None

    def bind(self, memory: Memory, offset: int) -> None:
        self._bound = memory.part(offset, self.size)

    @property
    def bytes(self) -> core.Buffer:
        if self._bound is None:
            raise UsageError("a buffer is used before memory is bound to it.")
        return self._bound

    def range(self, offset: int, size: int = vk.WHOLE_SIZE) -> core.Buffer:
        whole = not offset and size in (self.size, vk.WHOLE_SIZE)
        return (
            self.bytes
            if whole
            else self.bytes.slice(offset, None if size == vk.WHOLE_SIZE else size)
        )


class Image(Object):
    """Optimal and linear tiling are the same."""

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

    @property
    def image(self) -> core.Image:
        if self._bound is None:
            raise UsageError("an image is used before memory is bound to it.")
        return self._bound


@command
def allocate_memory(device: Device, info: Struct) -> Memory:
    return Memory(info.allocation_size)


@command
def map_memory(device: Device, memory: Memory, offset: int, size: int, flags: int) -> int:
    return int(memory.data.ctypes.data) + offset


@commands("vkUnmapMemory", "vkFlushMappedMemoryRanges", "vkInvalidateMappedMemoryRanges")
def keep_coherent(device: Device, memory: object) -> None:
    """Memory is the program's own, so it is always mapped and always coherent."""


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


@command
def create_buffer_view(device: Device, info: Struct) -> View:
    return View(core.BufferView(info.buffer.range(info.offset, info.range), format_of(info.format)))


class ImageView(View):
    """As an attachment a view has all its format's aspects, whichever it is sampled as."""

    def __init__(self, info: Struct) -> None:
        part, format, image = info.subresource_range, format_of(info.format), info.image.image
        levels, layers = remaining(part.level_count), remaining(part.layer_count)
        shape = part.base_mip_level, levels, part.base_array_layer, layers
        swizzle = [Swizzle(getattr(info.components, channel)) for channel in "rgba"]
        self.attachment = image.view(format, *shape, type=ViewType(info.view_type), swizzle=swizzle)
        stencil = format.has_depth and part.aspect_mask == vk.IMAGE_ASPECT_STENCIL_BIT
        super().__init__(
            image.view(format.planes[-1], *shape, type=ViewType(info.view_type), swizzle=swizzle)
            if stencil
            else self.attachment
        )


@command
def create_image_view(device: Device, info: Struct) -> ImageView:
    return ImageView(info)


@command
def create_sampler(device: Device, info: Struct) -> Sampler:
    reduction = info.find("VkSamplerReductionModeCreateInfo")
    addresses = [core.AddressMode(getattr(info, f"address_mode_{axis}")) for axis in "uvw"]
    has_border = core.AddressMode.CLAMP_TO_BORDER in addresses
    sampler = core.Sampler(
        mag_filter=core.Filter(info.mag_filter),
        min_filter=core.Filter(info.min_filter),
        mipmap_mode=core.Filter(info.mipmap_mode),
        address_u=addresses[0],
        address_v=addresses[1],
        address_w=addresses[2],
        border_color=core.BorderColor(info.border_color if has_border else 0),
        lod_bias=info.mip_lod_bias,
        min_lod=info.min_lod,
        max_lod=info.max_lod,
        compare=core.CompareOp(info.compare_op) if info.compare_enable else None,
        unnormalized=bool(info.unnormalized_coordinates),
        max_anisotropy=info.max_anisotropy if info.anisotropy_enable else 1.0,
        reduction=ReductionMode(reduction.reduction_mode if reduction else 0),
    )
    return Sampler(sampler)


@command
def create_sampler_ycbcr_conversion(device: Device, info: Struct) -> None:
    raise Status(vk.ERROR_FEATURE_NOT_PRESENT, "kazanpy does not have samplerYcbcrConversion.")
