"""The driver's copies of kazanpy's buffers, images, views and samplers."""

from functools import cache
from math import lcm, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.vulkan.binding import VK, PeerError, PeerLacksError, struct
from benchmarks.vulkan.device import Device
from kazanpy.device.resources import Buffer, BufferView, Image, ImageView
from kazanpy.texel.descriptors.state import MAX_ANISOTROPY, Sampler
from kazanpy.texel.descriptors.views import ViewType
from kazanpy.texel.encoding.formats import Format

BUFFER_USAGE = (
    VK.BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | VK.BUFFER_USAGE_STORAGE_BUFFER_BIT
    | VK.BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT
    | VK.BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
    | VK.BUFFER_USAGE_INDIRECT_BUFFER_BIT
    | VK.BUFFER_USAGE_INDEX_BUFFER_BIT
    | VK.BUFFER_USAGE_VERTEX_BUFFER_BIT
    | VK.BUFFER_USAGE_TRANSFER_SRC_BIT
    | VK.BUFFER_USAGE_TRANSFER_DST_BIT
)
TRANSFER_USAGE = VK.IMAGE_USAGE_TRANSFER_SRC_BIT | VK.IMAGE_USAGE_TRANSFER_DST_BIT
IMAGE_USAGE = {
    VK.FORMAT_FEATURE_SAMPLED_IMAGE_BIT: VK.IMAGE_USAGE_SAMPLED_BIT,
    VK.FORMAT_FEATURE_STORAGE_IMAGE_BIT: VK.IMAGE_USAGE_STORAGE_BIT,
    VK.FORMAT_FEATURE_COLOR_ATTACHMENT_BIT: VK.IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
    VK.FORMAT_FEATURE_DEPTH_STENCIL_ATTACHMENT_BIT: VK.IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT,
}
"""An image gets each usage that its format allows."""
IMAGE_TYPES = {
    ViewType.D1: VK.IMAGE_TYPE_1D,
    ViewType.D1_ARRAY: VK.IMAGE_TYPE_1D,
    ViewType.D3: VK.IMAGE_TYPE_3D,
}


def aspect_mask(format: Format) -> int:
    depth = VK.IMAGE_ASPECT_DEPTH_BIT * format.has_depth
    return depth | VK.IMAGE_ASPECT_STENCIL_BIT * format.has_stencil or VK.IMAGE_ASPECT_COLOR_BIT


def _view_format(view: ImageView) -> int:
    stored = view.image.format
    return (stored if stored.has_depth or stored.has_stencil else view.format).number


def _regions(image: Image) -> list[tuple[slice, slice, dict[str, Any]]]:
    """Each plane's bytes in kazanpy's memory and in a staging buffer, and its VkBufferImageCopy."""
    regions, end = [], 0
    for plane, levels in zip(image.format.planes, image.aspects, strict=True):
        for number, level in enumerate(levels):
            size = prod(plane.blocks(level.width, level.height)) * plane.size
            for index in range(image.layers * level.depth):
                layer, z = divmod(index, level.depth)
                start = level.offset + index * level.plane_pitch
                end += -end % lcm(plane.size, 4)
                copy = {
                    "bufferOffset": end,
                    "imageSubresource": (aspect_mask(plane), number, layer, 1),
                    "imageOffset": (0, 0, z),
                    "imageExtent": (level.width, level.height, 1),
                }
                regions.append((slice(start, start + size), slice(end, end + size), copy))
                end += size
    return regions


class Resources:
    """Each is copied when first named, and images stay in the GENERAL layout.

    Buffers that overlap in part become separate copies, so writes to one do not reach the other.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers: dict[tuple[int, int], tuple[int, NDArray[np.uint8], Buffer]] = {}
        self._images: dict[Image, tuple[int, int, NDArray[np.uint8]]] = {}
        self.view = cache(self._create_view)
        self._attachments: dict[tuple[object, ...], int] = {}
        self.sampler = cache(self._create_sampler)

    def buffer(self, buffer: Buffer) -> int:
        key = buffer.address, buffer.size
        if key not in self._buffers:
            handle, mapped = self._device.mapped_buffer(buffer.size, BUFFER_USAGE)
            mapped[:] = buffer.data
            self._buffers[key] = handle, mapped, buffer  # kept, so that its address is not reused
        return self._buffers[key][0]

    def mapped(self, buffer: Buffer) -> NDArray[np.uint8]:
        """The bytes of the driver's copy."""
        self.buffer(buffer)
        return self._buffers[buffer.address, buffer.size][1]

    def buffer_view(self, view: BufferView) -> int:
        info = {"buffer": self.buffer(view.buffer), "format": view.format.number}
        return self._device.create("BufferView", **info, range=VK.WHOLE_SIZE)

    def read_buffer(self, buffer: Buffer) -> Buffer:
        if (buffer.address, buffer.size) not in self._buffers:
            raise PeerError(f"no recorded command names {buffer!r}, so it cannot be read back.")
        return Buffer(self._buffers[buffer.address, buffer.size][1].copy())

    def image(self, image: Image, type: int) -> int:
        """The first view of an image settles its VkImageType."""
        if image not in self._images:
            handle = self._create_image(image, type)
            staging, mapped = self._device.mapped_buffer(_regions(image)[-1][1].stop, BUFFER_USAGE)
            for stored, staged, _ in _regions(image):
                mapped[staged] = image.memory.data[stored]
            self._upload(image, handle, staging)
            self._images[image] = handle, staging, mapped
        return self._images[image][0]

    def read_image(self, image: Image) -> Image:
        if image not in self._images:
            raise PeerError(f"no recorded command names {image!r}, so it cannot be read back.")
        if image.samples > 1:
            raise PeerError(f"Vulkan cannot copy out the samples of {image!r}. Resolve it first.")
        device, regions = self._device, [copy for _, _, copy in _regions(image)]
        handle, staging, mapped = self._images[image]
        with device.recording() as commands:
            device.vk.CmdCopyImageToBuffer(
                commands, handle, VK.IMAGE_LAYOUT_GENERAL, staging, len(regions), regions
            )
        device.run(commands)
        size, memory = (image.width, image.height, image.depth), Buffer(image.memory_size)
        for stored, staged, _ in _regions(image):
            memory.data[stored] = mapped[staged]
        return Image(image.format, *size, levels=image.levels, layers=image.layers, memory=memory)

    def _create_image(self, image: Image, type: int) -> int:
        device = self._device
        features = device.vk.output(
            "GetPhysicalDeviceFormatProperties", device.physical, image.format.number
        ).optimalTilingFeatures
        if not features:
            raise PeerLacksError(f"the driver has no {image.format} images. Use another format.")
        limits = device.vk.output("GetPhysicalDeviceProperties", device.physical).limits
        if not limits.framebufferColorSampleCounts & image.samples:
            raise PeerLacksError(f"the driver cannot take {image.samples} samples. Use 1 or 4.")
        flags = VK.IMAGE_CREATE_MUTABLE_FORMAT_BIT
        if type == VK.IMAGE_TYPE_3D:
            flags |= VK.IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT
        square = type == VK.IMAGE_TYPE_2D and image.width == image.height
        if square and image.layers >= 6 and image.samples == 1:
            flags |= VK.IMAGE_CREATE_CUBE_COMPATIBLE_BIT
        if image.samples > 1:
            features &= ~VK.FORMAT_FEATURE_STORAGE_IMAGE_BIT  # which not every driver has
        handle = device.create(
            "Image",
            flags=flags,
            imageType=type,
            format=image.format.number,
            extent=(image.width, image.height, image.depth),
            mipLevels=image.levels,
            arrayLayers=image.layers,
            samples=image.samples,
            usage=TRANSFER_USAGE | sum(use for bit, use in IMAGE_USAGE.items() if features & bit),
        )
        device.bind_memory("Image", handle)
        return handle

    def _upload(self, image: Image, handle: int, staging: int) -> None:
        device, regions = self._device, [copy for _, _, copy in _regions(image)]
        transition = {
            "newLayout": VK.IMAGE_LAYOUT_GENERAL,
            "image": handle,
            "subresourceRange": (
                aspect_mask(image.format),
                0,
                image.levels,
                0,
                VK.REMAINING_ARRAY_LAYERS,
            ),
        }
        with device.recording() as commands:
            device.barrier(commands, [transition])
            if image.samples == 1:
                device.vk.CmdCopyBufferToImage(
                    commands, staging, handle, VK.IMAGE_LAYOUT_GENERAL, len(regions), regions
                )
        device.run(commands)

    def attachment(self, view: ImageView) -> int:
        """Depth and stencil of one image get one view, as Vulkan demands."""
        image, layers = view.image, max(view.layers, view.depth)
        key = image, _view_format(view), view.base_level, view.base_layer, layers
        if key not in self._attachments:
            whole = aspect_mask(image.format)
            self._attachments[key] = self._device.create(
                "ImageView",
                image=self.image(image, VK.IMAGE_TYPE_3D if image.depth > 1 else VK.IMAGE_TYPE_2D),
                viewType=ViewType.D2_ARRAY if layers > 1 else ViewType.D2,
                format=_view_format(view),
                subresourceRange=(whole, view.base_level, 1, view.base_layer, layers),
            )
        return self._attachments[key]

    def _create_view(self, view: ImageView) -> int:
        return self._device.create(
            "ImageView",
            image=self.image(view.image, IMAGE_TYPES.get(view.state.type, VK.IMAGE_TYPE_2D)),
            viewType=view.state.type,
            format=_view_format(view),
            components=tuple(view.swizzle),
            subresourceRange={
                "aspectMask": aspect_mask(view.format.planes[0]),
                "baseMipLevel": view.base_level,
                "levelCount": view.levels,
                "baseArrayLayer": view.base_layer,
                "layerCount": view.layers,
            },
        )

    def _create_sampler(self, sampler: Sampler) -> int:
        reduction = struct("VkSamplerReductionModeCreateInfo", reductionMode=sampler.reduction)
        return self._device.create(
            "Sampler",
            pNext=reduction if sampler.reduction else None,  # SwiftShader warns of the struct
            anisotropyEnable=sampler.max_anisotropy > 1,
            maxAnisotropy=min(sampler.max_anisotropy, MAX_ANISOTROPY),
            unnormalizedCoordinates=sampler.unnormalized,
            magFilter=sampler.mag_filter,
            minFilter=sampler.min_filter,
            mipmapMode=sampler.mipmap_mode,
            addressModeU=sampler.address_u,
            addressModeV=sampler.address_v,
            addressModeW=sampler.address_w,
            mipLodBias=sampler.lod_bias,
            compareEnable=sampler.compare is not None,
            compareOp=sampler.compare or 0,
            minLod=sampler.min_lod,
            maxLod=sampler.max_lod,
            borderColor=sampler.border_color,
        )
