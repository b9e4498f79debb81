"""Writes transfer commands to a stream. Whether their numbers fit is for the executor to say."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kazanpy.device import transfers
from kazanpy.device.resources import Buffer, Image
from kazanpy.device.resources.layout import aspects_of
from kazanpy.device.stream import table
from kazanpy.device.stream.writer import Writer
from kazanpy.device.transfers import Aspect, Subresource, SubresourceRange, Transfer, Triple
from kazanpy.errors import UsageError
from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.clears import clear_words
from kazanpy.texel.encoding.formats import FORMATS

_ORIGIN = 0, 0, 0


def _whole(what: str, number: int) -> int:
    if not isinstance(number, int | np.integer) or number < 0:
        raise UsageError(f"{what} must be a whole number from 0 up, not {number!r}.")
    return int(number)


def _count(unit: str, count: int | None) -> int:
    return table.WHOLE if count is None else _whole(f"the number of {unit}", count)


def _triple(what: str, numbers: Sequence[int]) -> Triple:
    if np.shape(numbers) != (3,):
        raise UsageError(f"{what} must be (x, y, z), not {numbers!r}.")
    x, y, z = (_whole(f"each part of {what}", number) for number in numbers)
    return x, y, z


def _handle(writer: Writer, resource: object, kind: type) -> int:
    if not isinstance(resource, kind):
        wanted = "an Image" if kind is Image else "a Buffer"
        raise UsageError(f"it takes {wanted}, not {type(resource).__name__}.")
    return writer.handle(resource)


def _aspects(image: Image, given: Aspect | None) -> Aspect:
    return aspects_of(image.format) if given is None else given


def _layers(image: Image, chosen: Subresource) -> tuple[int, ...]:
    level, base_layer, layers, aspects = chosen
    return _aspects(image, aspects), level, base_layer, _count("layers", layers)


def _range(image: Image, chosen: SubresourceRange) -> tuple[int, ...]:
    levels = chosen.base_level, _count("mip levels", chosen.levels)
    layers = chosen.base_layer, _count("layers", chosen.layers)
    return _aspects(image, chosen.aspects), *levels, *layers


def _rest(image: Image, chosen: Subresource, offset: Triple) -> Triple:
    """The extent from an offset to the end of a level."""
    level, sizes = _whole("a mip level", chosen.level), (image.width, image.height, image.depth)
    x, y, z = (max(max(size >> level, 1) - at, 0) for size, at in zip(sizes, offset, strict=True))
    return x, y, z


def _extent(image: Image, chosen: Subresource, offset: Triple, given: Triple) -> Triple:
    """The executor would take the whole of a block that it ends in, which is seldom meant."""
    extent, (across, down) = _triple("an extent", given), image.format.block
    for count, rest, block in zip(
        extent, _rest(image, chosen, offset), (across, down), strict=False
    ):
        if count % block and count != rest:
            raise UsageError(
                f"{extent} texels at {offset} cut through the blocks of {image!r}. "
                f"Use multiples of {across}x{down}, or end at the edge."
            )
    return extent


def _buffer_image_copy(image: Image, region: transfers.BufferImageCopy) -> tuple[Any, ...]:
    *in_buffer, chosen, offset, extent = region
    offset = _triple("an offset", region.offset)
    extent = (
        _rest(image, chosen, offset) if extent is None else _extent(image, chosen, offset, extent)
    )
    return in_buffer, _layers(image, chosen), offset, extent


def _image_copy(source: Image, target: Image, region: transfers.ImageCopy) -> tuple[Any, ...]:
    here, there = (_triple("an offset", at) for at in (region.source_offset, region.target_offset))
    if region.extent is None:
        extent = _rest(source, region.source, here)
        if source.depth == 1 < target.depth:  # each layer becomes a slice
            _, first, count, _ = region.source
            extent = *extent[:2], count or source.layers - _whole("the first layer", first)
    else:
        extent = _extent(source, region.source, here, region.extent)
    return _layers(source, region.source), here, _layers(target, region.target), there, extent


def _blit_end(
    image: Image, chosen: Subresource, bounds: tuple[Triple, Triple] | None
) -> tuple[Any, ...]:
    corners = bounds or (_ORIGIN, _rest(image, chosen, _ORIGIN))
    return _layers(image, chosen), [_triple("a corner", corner) for corner in corners]


def _encode(writer: Writer, command: Transfer) -> None:
    def buffer(resource: Buffer) -> int:
        return _handle(writer, resource, Buffer)

    def image(resource: Image) -> int:
        return _handle(writer, resource, Image)

    write = writer.write
    match command:
        case transfers.CopyBuffer():
            ends = buffer(command.source), buffer(command.target)
            for *offsets, size in command.regions:
                write(table.COPY_BUFFER, ends, offsets, _count("bytes", size))
        case transfers.FillBuffer():
            place = buffer(command.buffer), command.offset, _count("bytes", command.size)
            write(table.FILL_BUFFER, place, command.word)
        case transfers.UpdateBuffer():
            data = memoryview(command.data).tobytes()
            write(
                table.UPDATE_BUFFER, buffer(command.buffer), command.offset, len(data), array=data
            )
        case transfers.CopyBufferToImage():
            ends = buffer(command.buffer), image(command.image)
            for upload in command.regions:
                write(table.COPY_BUFFER_TO_IMAGE, ends, _buffer_image_copy(command.image, upload))
        case transfers.CopyImageToBuffer():
            ends = image(command.image), buffer(command.buffer)
            for download in command.regions:
                write(table.COPY_IMAGE_TO_BUFFER, ends, _buffer_image_copy(command.image, download))
        case transfers.CopyImage():
            ends = image(command.source), image(command.target)
            for copy in command.regions:
                write(table.COPY_IMAGE, ends, _image_copy(command.source, command.target, copy))
        case transfers.ResolveImage():
            ends = image(command.source), image(command.target)
            for copy in command.regions:
                region = _image_copy(command.source, command.target, copy)
                write(table.RESOLVE_IMAGE, ends, region, command.mode or 0)
        case transfers.BlitImage():
            ends = image(command.source), image(command.target)
            for blit in command.regions:
                source = _blit_end(command.source, blit.source, blit.source_bounds)
                target = _blit_end(command.target, blit.target, blit.target_bounds)
                write(table.BLIT_IMAGE, ends, source, target, command.filter)
        case transfers.GenerateMipmaps():
            write(
                table.GENERATE_MIPMAPS, image(command.image), _range(command.image, command.range)
            )
        case transfers.ClearColorImage():
            handle, format = image(command.image), command.image.format
            if np.ndim(command.color) != 1:
                raise UsageError(f"its colour must be one to four numbers, not {command.color!r}.")
            words, is_wide = clear_words(format, command.color), format.channels[0].bits == 64
            texel = host.encode(format, command.color).tobytes() if is_wide else b""
            for chosen in command.ranges:
                write(
                    table.CLEAR_IMAGE, handle, _range(command.image, chosen), words, 1, array=texel
                )
        case transfers.ClearDepthStencilImage():
            handle, words = (
                image(command.image),
                clear_words(FORMATS["D32_SFLOAT"], [command.depth]),
            )
            words[1] = _whole("its stencil value", command.stencil) & 0xFF
            for chosen in command.ranges:
                write(table.CLEAR_IMAGE, handle, _range(command.image, chosen), words, 0)
        case _:
            raise UsageError("it is no command. Use those of kazanpy.device.")


def encode_transfer(writer: Writer, command: Transfer) -> None:
    try:
        _encode(writer, command)
    except UsageError as error:
        raise UsageError(f"{type(command).__name__}: {error}") from None
