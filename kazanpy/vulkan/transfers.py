"""The commands that copy, blit, resolve, fill and clear."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from kazanpy import device as core
from kazanpy.vulkan.command_buffers import CommandBuffer
from kazanpy.vulkan.entry import command, commands
from kazanpy.vulkan.memory import Buffer, Image, remaining
from kazanpy.vulkan.render_passes import Clear
from kazanpy.vulkan.structs import Struct


def _offset(given: Struct) -> tuple[int, int, int]:
    return given.x, given.y, given.z


def _extent(given: Struct) -> tuple[int, int, int]:
    return given.width, given.height, given.depth


def _layers(given: Struct) -> core.Subresource:
    layers, aspects = remaining(given.layer_count), core.Aspect(given.aspect_mask)
    return core.Subresource(given.mip_level, given.base_array_layer, layers, aspects)


def _range(given: Struct) -> core.SubresourceRange:
    levels = given.base_mip_level, remaining(given.level_count)
    layers = given.base_array_layer, remaining(given.layer_count)
    return core.SubresourceRange(*levels, *layers, core.Aspect(given.aspect_mask))


def _buffer_copy(region: Struct) -> core.BufferCopy:
    return core.BufferCopy(region.src_offset, region.dst_offset, region.size)


def _buffer_image_copy(region: Struct) -> core.BufferImageCopy:
    return core.BufferImageCopy(
        region.buffer_offset,
        region.buffer_row_length,
        region.buffer_image_height,
        _layers(region.image_subresource),
        _offset(region.image_offset),
        _extent(region.image_extent),
    )


def _image_copy(region: Struct) -> core.ImageCopy:
    source = _layers(region.src_subresource), _offset(region.src_offset)
    target = _layers(region.dst_subresource), _offset(region.dst_offset)
    return core.ImageCopy(*source, *target, _extent(region.extent))


def _image_blit(region: Struct) -> core.ImageBlit:
    (a, b), (c, d) = (map(_offset, each) for each in (region.src_offsets, region.dst_offsets))
    return core.ImageBlit(
        _layers(region.src_subresource), (a, b), _layers(region.dst_subresource), (c, d)
    )


class _Transfer(NamedTuple):
    make: Callable[..., core.Command]
    region: Callable[[Struct], Any]
    source: str = "source"
    target: str = "target"
    """The names of the command's two resources."""

    def add(
        self,
        buffer: CommandBuffer,
        source: Any,
        target: Any,
        regions: Sequence[Struct],
        *filter: int,
    ) -> None:
        given = {
            name: resource.bytes if isinstance(resource, Buffer) else resource.image
            for name, resource in ((self.source, source), (self.target, target))
        }
        extra = {"filter": core.Filter(filter[0])} if filter else {}
        buffer.add(self.make(**given, **extra, regions=[self.region(each) for each in regions]))

    def first_form(self, buffer: CommandBuffer, *given: Any) -> None:
        """An image is followed by its layout, which means nothing here."""
        source, target = (each for each in given if isinstance(each, Buffer | Image))
        regions = next(i for i, each in enumerate(given) if isinstance(each, list))
        self.add(buffer, source, target, *given[regions:])

    def second_form(self, buffer: CommandBuffer, info: Struct) -> None:
        source, target = (
            getattr(info, f"{end}_buffer", None) or getattr(info, f"{end}_image")
            for end in ("src", "dst")
        )
        self.add(
            buffer,
            source,
            target,
            info.regions,
            *([info.filter] if self.make is core.BlitImage else []),
        )


_TRANSFERS = [
    _Transfer(core.CopyBuffer, _buffer_copy),
    _Transfer(core.CopyBufferToImage, _buffer_image_copy, "buffer", "image"),
    _Transfer(core.CopyImageToBuffer, _buffer_image_copy, "image", "buffer"),
    _Transfer(core.CopyImage, _image_copy),
    _Transfer(core.BlitImage, _image_blit),
    _Transfer(core.ResolveImage, _image_copy),
]
"""The device's commands have Vulkan's names."""

for _transfer in _TRANSFERS:
    commands(f"vkCmd{_transfer.make.__name__}")(_transfer.first_form)
    commands(f"vkCmd{_transfer.make.__name__}2")(_transfer.second_form)


@command
def cmd_fill_buffer(
    buffer: CommandBuffer, target: Buffer, offset: int, size: int, word: int
) -> None:
    buffer.add(core.FillBuffer(buffer=target.range(offset, size), word=word))


@command
def cmd_update_buffer(buffer: CommandBuffer, target: Buffer, offset: int, data: bytes) -> None:
    buffer.add(core.UpdateBuffer(buffer=target.bytes, data=data, offset=offset))


@command
def cmd_clear_color_image(
    buffer: CommandBuffer, image: Image, layout: int, color: Struct, ranges: Sequence[Struct]
) -> None:
    values = Clear.of(color).values(image.layout.format, "color")
    buffer.add(core.ClearColorImage(image=image.image, color=values, ranges=[*map(_range, ranges)]))


@command
def cmd_clear_depth_stencil_image(
    buffer: CommandBuffer, image: Image, layout: int, value: Struct, ranges: Sequence[Struct]
) -> None:
    values = {"depth": value.depth, "stencil": value.stencil}
    buffer.add(
        core.ClearDepthStencilImage(image=image.image, ranges=[*map(_range, ranges)], **values)
    )
