"""What the physical device says of formats, and of the images that can be made in them."""

from functools import cache
from typing import Any

from kazanpy.device.physical import limits
from kazanpy.device.physical.format_features import FormatFeature, FormatFeatures, format_features
from kazanpy.texel.encoding.formats import FORMATS_BY_NUMBER, VIDEO_FORMATS, Format, Numeric
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.objects.external import OPAQUE_FD, memory_properties
from kazanpy.vulkan.physical.properties import SAMPLE_COUNTS
from kazanpy.vulkan.registry import vk

_NOTHING = FormatFeatures(FormatFeature(0), FormatFeature(0))
_ATTACHMENT = FormatFeature.COLOR_ATTACHMENT | FormatFeature.DEPTH_STENCIL_ATTACHMENT
_STORAGE = FormatFeature(sum(each for each in FormatFeature if "STORAGE" in str(each.name)))
_NEEDS = {
    vk.IMAGE_USAGE_TRANSFER_SRC_BIT: FormatFeature.TRANSFER_SRC,
    vk.IMAGE_USAGE_TRANSFER_DST_BIT: FormatFeature.TRANSFER_DST,
    vk.IMAGE_USAGE_SAMPLED_BIT: FormatFeature.SAMPLED_IMAGE,
    vk.IMAGE_USAGE_STORAGE_BIT: FormatFeature.STORAGE_IMAGE,
    vk.IMAGE_USAGE_COLOR_ATTACHMENT_BIT: FormatFeature.COLOR_ATTACHMENT,
    vk.IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT: FormatFeature.DEPTH_STENCIL_ATTACHMENT,
    vk.IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT: _ATTACHMENT,
    vk.IMAGE_USAGE_INPUT_ATTACHMENT_BIT: _ATTACHMENT,
    vk.IMAGE_USAGE_ATTACHMENT_FEEDBACK_LOOP_BIT_EXT: _ATTACHMENT,
    vk.IMAGE_USAGE_HOST_TRANSFER_BIT: FormatFeature.TRANSFER_SRC,
}
"""A usage needs any one of these features."""
_IMAGE_FLAGS = (
    vk.IMAGE_CREATE_MUTABLE_FORMAT_BIT
    | vk.IMAGE_CREATE_CUBE_COMPATIBLE_BIT
    | vk.IMAGE_CREATE_ALIAS_BIT
    | vk.IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT
    | vk.IMAGE_CREATE_BLOCK_TEXEL_VIEW_COMPATIBLE_BIT
    | vk.IMAGE_CREATE_EXTENDED_USAGE_BIT
    | vk.IMAGE_CREATE_DISJOINT_BIT
    | vk.IMAGE_CREATE_2D_VIEW_COMPATIBLE_BIT_EXT
    | vk.IMAGE_CREATE_SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_BIT_EXT
)
_EXTENTS = {
    vk.IMAGE_TYPE_1D: (limits.MAX_IMAGE_SIZE, 1, 1),
    vk.IMAGE_TYPE_2D: (limits.MAX_IMAGE_SIZE, limits.MAX_IMAGE_SIZE, 1),
    vk.IMAGE_TYPE_3D: (limits.MAX_IMAGE_SIZE_3D,) * 3,
}


@cache
def _offered(format: Format) -> FormatFeatures:
    """Less what neither lavapipe nor SwiftShader has, and so programs get wrong: scaled formats
    outside vertex buffers, sRGB ones in them, and storage in signed integers of 10 bits."""
    image, buffer = format_features(format)
    if format.numeric in (Numeric.USCALED, Numeric.SSCALED):
        return FormatFeatures(FormatFeature(0), FormatFeature.VERTEX_BUFFER)
    if format.numeric is Numeric.SINT and format.name.startswith("A2"):
        image, buffer = image & ~_STORAGE, buffer & ~_STORAGE
    if format.numeric is Numeric.SRGB:
        buffer &= ~FormatFeature.VERTEX_BUFFER
    image |= FormatFeature.HOST_IMAGE_TRANSFER
    return FormatFeatures(image, FormatFeature(0) if format.name in VIDEO_FORMATS else buffer)


@cache
def _through_views(format: Format) -> FormatFeature:
    """The features of all the formats that a view of it may have."""
    features = _offered(format).image
    if features and not (format.has_depth or format.has_stencil or format.needs_conversion):
        for other in FORMATS_BY_NUMBER.values():
            if other.size == format.size and not (other.has_depth or other.has_stencil):
                features |= _offered(other).image
    for plane in format.color_planes:
        features |= _through_views(plane)
    return features


def _features(number: int, mask: int) -> dict[str, int]:
    format = FORMATS_BY_NUMBER.get(number)
    image, buffer = _offered(format) if format else _NOTHING
    return {
        "linear_tiling_features": int(image) & mask,
        "optimal_tiling_features": int(image) & mask,
        "buffer_features": int(buffer) & mask,
    }


@command
def get_physical_device_format_properties(physical: object, format: int, out: Struct) -> None:
    out.fill(_features(format, (1 << 31) - 1))


@command
def get_physical_device_format_properties2(physical: object, format: int, out: Struct) -> None:
    get_physical_device_format_properties(physical, format, out.format_properties)
    if wide := out.find("VkFormatProperties3"):
        wide.fill(_features(format, -1))


def _allows(features: FormatFeature, usage: int) -> bool:
    return not usage & ~sum(bit for bit, needs in _NEEDS.items() if features & needs)


def _image_limits(number: int, type: int, tiling: int, usage: int, flags: int) -> Any:
    """None if there can be no such image."""
    format = FORMATS_BY_NUMBER.get(number)
    if format is None or flags & ~_IMAGE_FLAGS or type not in _EXTENTS:
        return None
    features = _offered(format).image
    usable = _through_views(format) if flags & vk.IMAGE_CREATE_EXTENDED_USAGE_BIT else features
    is_ycbcr = format.chroma and not features & FormatFeature.BLIT_SRC
    depth_or_stencil = format.has_depth or format.has_stencil
    if (
        not features
        or not _allows(usable, usage)
        or (is_ycbcr and type != vk.IMAGE_TYPE_2D)
        or (depth_or_stencil and type == vk.IMAGE_TYPE_3D)
        or (format.is_compressed and type == vk.IMAGE_TYPE_1D)
    ):
        return None
    extent = _EXTENTS[type]
    multisampled = (
        (type, tiling) == (vk.IMAGE_TYPE_2D, vk.IMAGE_TILING_OPTIMAL)
        and features & _ATTACHMENT
        and all(channel.bits < 64 for channel in format.channels)
        and not flags & vk.IMAGE_CREATE_CUBE_COMPATIBLE_BIT
    )
    return {
        "max_extent": dict(zip(("width", "height", "depth"), extent, strict=True)),
        "max_mip_levels": 1 if is_ycbcr else max(extent).bit_length(),
        "max_array_layers": 1 if type == vk.IMAGE_TYPE_3D else limits.MAX_IMAGE_LAYERS,
        "sample_counts": SAMPLE_COUNTS if multisampled else 1,
        "max_resource_size": limits.MAX_IMAGE_BYTES,
    }


def _give(image_limits: Any, out: Struct) -> int:
    if image_limits is None:
        out.clear()
        return vk.ERROR_FORMAT_NOT_SUPPORTED
    out.fill(image_limits)
    return vk.SUCCESS


@command
def get_physical_device_image_format_properties(
    physical: object, format: int, type: int, tiling: int, usage: int, flags: int, out: Struct
) -> int:
    return _give(_image_limits(format, type, tiling, usage, flags), out)


@command
def get_physical_device_image_format_properties2(
    physical: object, info: Struct, out: Struct
) -> int:
    asked, wanted = ({each.kind: each for each in first.chain()} for first in (info, out))
    stencil = asked.get("VkImageStencilUsageCreateInfo")
    usage = info.usage | (stencil.stencil_usage if stencil else 0)
    image_limits = _image_limits(info.format, info.type, info.tiling, usage, info.flags)
    if ycbcr := wanted.get("VkSamplerYcbcrConversionImageFormatProperties"):
        ycbcr.fill({"combined_image_sampler_descriptor_count": 1})
    if speed := wanted.get("VkHostImageCopyDevicePerformanceQuery"):
        speed.fill({"optimal_device_access": True, "identical_memory_layout": True})
    external = asked.get("VkPhysicalDeviceExternalImageFormatInfo")
    handle_type = external.handle_type if external else 0
    if shared := wanted.get("VkExternalImageFormatProperties"):
        shared.external_memory_properties.fill(memory_properties(handle_type))
    return _give(
        image_limits if handle_type in (0, OPAQUE_FD) else None, out.image_format_properties
    )
