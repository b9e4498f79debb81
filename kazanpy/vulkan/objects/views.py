"""What descriptors name besides buffers: views and samplers."""

from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy import device as core
from kazanpy.device.resources.handles import Kind
from kazanpy.device.resources.planes import ConvertedView
from kazanpy.device.resources.tables import SamplerEntry
from kazanpy.errors import UsageError
from kazanpy.texel.descriptors.conversions import Conversion
from kazanpy.texel.descriptors.state import NO_SWIZZLE, ReductionMode
from kazanpy.texel.descriptors.views import ViewType
from kazanpy.texel.encoding.formats import Format
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.handles import Object
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.images import Image, format_of
from kazanpy.vulkan.registry import vk

_NO_RECORD = np.zeros(1)
_CHANNELS = attrgetter(*"rgba")
_CUSTOM_BORDERS = (vk.BORDER_COLOR_FLOAT_CUSTOM_EXT, vk.BORDER_COLOR_INT_CUSTOM_EXT)


def swizzle_of(info: Struct) -> Any:
    return _CHANNELS(info.raw.components)


def _remaining(count: int) -> int | None:
    return None if count == vk.REMAINING_MIP_LEVELS else count


class Entry(Object):
    """An object that is an entry in one of the tables that shaders read."""

    def __init__(self, kind: Kind, entry: Any, record: NDArray[Any] = _NO_RECORD) -> None:
        self.kind, self._entry = kind, entry
        self.index: int = entry.index
        self.publish(record, self.index)

    def destroy(self) -> None:
        self._entry.withdraw()
        super().destroy()


@command
def create_buffer_view(device: Device, info: Struct) -> Entry:
    size = None if info.range == vk.WHOLE_SIZE else info.range
    view = core.BufferView(info.buffer.bytes.slice(info.offset, size), format_of(info.format))
    return Entry(Kind.BUFFER_VIEW, view)


def _view(image: core.Image, format: Format, info: Struct) -> core.ImageView:
    part, options = info.subresource_range, {}
    levels, layers = _remaining(part.level_count), _remaining(part.layer_count)
    if lowest := info.find("VkImageViewMinLodCreateInfoEXT"):
        options["min_lod"] = lowest.min_lod
    if sliced := info.find("VkImageViewSlicedCreateInfoEXT"):
        options["slices"] = sliced.slice_offset, _remaining(sliced.slice_count)
    shape = part.base_mip_level, levels, part.base_array_layer, layers
    type = ViewType(info.view_type)
    return image.view(format, *shape, type=type, swizzle=swizzle_of(info), **options)


def _converted_view(image: Image, format: Format, info: Struct, given: Struct | None) -> Entry:
    if format.needs_conversion and format != image.format:
        raise UsageError(f"a {image.format} image cannot be viewed as {format}.")
    formats = format.color_planes or [format]
    planes = [_view(*each, info) for each in zip(image.planes, formats, strict=False)]
    conversion, swizzle = given.conversion.inner if given else (Conversion(), NO_SWIZZLE)
    view = ConvertedView(format, planes, conversion, swizzle)
    return Entry(Kind.IMAGE_VIEW, view, planes[0].attachable)


@command
def create_image_view(device: Device, info: Struct) -> Entry:
    """As an attachment a view has all its format's aspects, whichever it is sampled as."""
    image, format, aspect = info.image, format_of(info.format), info.subresource_range.aspect_mask
    conversion = info.find("VkSamplerYcbcrConversionInfo") if format.chroma else None
    if format.needs_conversion or conversion:
        return _converted_view(image, format, info, conversion)
    plane = image.planes[image.place_of(aspect)[0] if image.format.color_planes else 0]
    view = sampled = _view(plane, format, info)
    if format.has_depth and aspect == vk.IMAGE_ASPECT_STENCIL_BIT:
        sampled = _view(plane, format.planes[-1], info)
    return Entry(Kind.IMAGE_VIEW, sampled, view.attachable)


def _border(info: Struct) -> dict[str, Any]:
    if info.border_color not in _CUSTOM_BORDERS:
        return {"border_color": core.BorderColor(info.border_color)}
    if not (custom := info.find("VkSamplerCustomBorderColorCreateInfoEXT")):
        raise UsageError("a custom border needs a VkSamplerCustomBorderColorCreateInfoEXT.")
    return {"custom_border": tuple(custom.raw.customBorderColor.uint32)}


@command
def create_sampler(device: Device, info: Struct) -> Entry:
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
        lod_bias=info.mip_lod_bias,
        min_lod=info.min_lod,
        max_lod=info.max_lod,
        compare=core.CompareOp(info.compare_op) if info.compare_enable else None,
        unnormalized=bool(info.unnormalized_coordinates),
        max_anisotropy=info.max_anisotropy if info.anisotropy_enable else 1.0,
        reduction=ReductionMode(reduction.reduction_mode if reduction else 0),
        seamless=not info.flags & vk.SAMPLER_CREATE_NON_SEAMLESS_CUBE_MAP_BIT_EXT,
        **(_border(info) if has_border else {}),
    )
    return Entry(Kind.SAMPLER, SamplerEntry(sampler))
