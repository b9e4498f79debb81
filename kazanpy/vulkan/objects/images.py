"""Images, and their places in device memory."""

from collections.abc import Sequence
from typing import Any

from kazanpy import device as core
from kazanpy.device.resources import ImageLayout
from kazanpy.device.resources.handles import Kind
from kazanpy.errors import UsageError
from kazanpy.texel.encoding.formats import FORMATS_BY_NUMBER, Format
from kazanpy.vulkan.abi.entry import command, commands
from kazanpy.vulkan.abi.handles import Object, Status
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.memory import Memory, fill_requirements2
from kazanpy.vulkan.registry import vk


def format_of(number: int) -> Format:
    if number not in FORMATS_BY_NUMBER:
        raise Status(vk.ERROR_FORMAT_NOT_SUPPORTED, f"kazanpy does not have VkFormat {number}.")
    return FORMATS_BY_NUMBER[number]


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
def create_image(device: Device, info: Struct) -> Image:
    return Image.described(info)


@command
def bind_image_memory2(device: Device, infos: Sequence[Struct]) -> None:
    for info in infos:
        if shared := info.find("VkBindImageMemorySwapchainInfoKHR"):
            info.image.bind(shared.swapchain.memories[shared.image_index], 0)
        else:
            info.image.bind(info.memory, info.memory_offset)


@command
def get_image_memory_requirements2(device: Device, info: Struct, out: Struct) -> None:
    fill_requirements2(device, info.image, out)


@command
def get_device_image_memory_requirements(device: Device, info: Struct, out: Struct) -> None:
    fill_requirements2(device, Image.described(info.create_info), out)


@commands(
    "vkGetImageSparseMemoryRequirements",
    "vkGetImageSparseMemoryRequirements2",
    "vkGetDeviceImageSparseMemoryRequirements",
)
def get_sparse_requirements(device: Device, image: object) -> list[Any]:
    """No image is sparse."""
    return []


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
