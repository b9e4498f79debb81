"""What descriptors name besides buffers: views and samplers."""

from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy import device as core
from kazanpy.device.resources.handles import Kind
from kazanpy.device.resources.tables import SamplerEntry
from kazanpy.texel.descriptors.state import ReductionMode
from kazanpy.texel.descriptors.views import ViewType
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.handles import Object, Status
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.images import format_of
from kazanpy.vulkan.registry import vk

_NO_RECORD = np.zeros(1)
_CHANNELS = attrgetter(*"rgba")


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


@command
def create_image_view(device: Device, info: Struct) -> Entry:
    """As an attachment a view has all its format's aspects, whichever it is sampled as."""
    part, format, image = info.subresource_range, format_of(info.format), info.image.image
    levels, layers = _remaining(part.level_count), _remaining(part.layer_count)
    shape = part.base_mip_level, levels, part.base_array_layer, layers
    swizzle = _CHANNELS(info.raw.components)
    view = sampled = image.view(format, *shape, type=ViewType(info.view_type), swizzle=swizzle)
    if format.has_depth and part.aspect_mask == vk.IMAGE_ASPECT_STENCIL_BIT:
        sampled = image.view(format.planes[-1], *shape, type=view.type, swizzle=swizzle)
    return Entry(Kind.IMAGE_VIEW, sampled, view.attachable)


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
        border_color=core.BorderColor(info.border_color if has_border else 0),
        lod_bias=info.mip_lod_bias,
        min_lod=info.min_lod,
        max_lod=info.max_lod,
        compare=core.CompareOp(info.compare_op) if info.compare_enable else None,
        unnormalized=bool(info.unnormalized_coordinates),
        max_anisotropy=info.max_anisotropy if info.anisotropy_enable else 1.0,
        reduction=ReductionMode(reduction.reduction_mode if reduction else 0),
    )
    return Entry(Kind.SAMPLER, SamplerEntry(sampler))


@command
def create_sampler_ycbcr_conversion(device: Device, info: Struct) -> None:
    raise Status(vk.ERROR_FEATURE_NOT_PRESENT, "kazanpy does not have samplerYcbcrConversion.")
