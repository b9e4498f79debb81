"""The transfers that only move bytes: copies, fills and clears. numpy does them a row at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.device import transfers
from kazanpy.device.resources import Buffer, Image
from kazanpy.device.transfers import Aspect, BufferImageCopy, SubresourceRange
from kazanpy.device.transfers.regions import (
    Bytes,
    Part,
    aspect_of,
    boxes,
    buffer_bytes,
    levels,
    parts,
    whole,
)
from kazanpy.errors import UsageError
from kazanpy.jit.workers import Watch
from kazanpy.texel.formats import encode_texel

_PATTERN_BYTES = 16384
"""A fill repeats about this much, which stays in the nearest cache."""


class Move(NamedTuple):
    """A step that copies one view to another. The source broadcasts."""

    source: NDArray[Any]
    target: NDArray[Any]
    mask: int | None = None

    def link(self) -> None:
        """It has no code to wait for."""

    def run(self, watch: Watch) -> None:
        if self.mask is None:
            np.copyto(self.target, self.source)
        else:
            np.bitwise_and(self.source, self.mask, out=self.target)


def _into(part: Part, source: Bytes, target: Bytes) -> Move:
    if part.format.name == "X8_D24_UNORM_PACK32":  # the byte that is not depth may hold anything
        return Move(source.view("<u4"), target.view("<u4"), 0xFFFFFF)
    return Move(source, target)


def _fill(target: Bytes, texel: bytes) -> Iterator[Move]:
    """Repeats a texel along the last axis."""
    if len(set(texel)) == 1:
        yield Move(np.array(texel[0], np.uint8), target)
    elif size := target.shape[-1]:
        pattern = np.frombuffer(texel * (min(size, _PATTERN_BYTES) // len(texel)), np.uint8)
        count, rest = divmod(size, len(pattern))
        yield Move(pattern, target[..., : size - rest].reshape(*target.shape[:-1], count, -1))
        if rest:
            yield Move(pattern[:rest], target[..., -rest:])


def copy_buffer(command: transfers.CopyBuffer) -> Iterator[Move]:
    for source_offset, target_offset, size in command.regions:
        source = buffer_bytes(command.source, source_offset, size)
        yield Move(source, buffer_bytes(command.target, target_offset, source.size))


def fill_buffer(command: transfers.FillBuffer) -> Iterator[Move]:
    target = buffer_bytes(command.buffer, command.offset, command.size)
    if command.offset % 4 or (command.size or 0) % 4:
        raise UsageError("its offset and size must be multiples of 4.")
    if whole("its word", command.word) >> 32:
        raise UsageError(f"its word must fit in 32 bits, which {command.word} does not.")
    return _fill(target[: target.size & -4], int(command.word).to_bytes(4, "little"))


def update_buffer(command: transfers.UpdateBuffer) -> Iterator[Move]:
    data = np.frombuffer(memoryview(command.data).tobytes(), np.uint8)
    yield Move(data, buffer_bytes(command.buffer, command.offset, data.size))


def _both_ends(buffer: Buffer, image: Image, region: BufferImageCopy) -> tuple[Part, Bytes, Bytes]:
    """A region in the buffer, and then in the image."""
    part, *others = parts(image, region.subresource)
    if others:
        raise UsageError(f"a buffer holds one aspect of {image!r} at a time. Name one.")
    if image.samples > 1:
        raise UsageError(f"{image!r} is multisampled. Resolve it, or copy it to another image.")
    extent = part.rest(region.offset) if region.extent is None else region.extent
    box = part.box(region.offset, extent)
    pitches = []
    for name, least, block in zip(
        ("row_length", "image_height"), extent, part.format.block, strict=False
    ):
        given = whole(f"`{name}`", getattr(region, name))
        if given and (given < least or given % block):
            multiple = f", and a multiple of {block}" * (block > 1)
            raise UsageError(f"`{name}` is {given}, but must be 0 or at least {least}{multiple}.")
        pitches.append(given or int(least))
    columns, rows = part.format.blocks(*pitches)
    row_pitch = columns * part.format.size
    planes, _, height, row = box.shape
    size = ((planes - 1) * rows + height - 1) * row_pitch + row
    data = buffer_bytes(buffer, region.buffer_offset, size)
    # A pitch that passes the end is never stepped over, and may be too large for numpy.
    strides = min(rows * row_pitch, size), 0, min(row_pitch, size), 1
    return part, np.ndarray(box.shape, np.uint8, data, 0, strides), box


def copy_buffer_to_image(command: transfers.CopyBufferToImage) -> Iterator[Move]:
    for region in command.regions:
        yield _into(*_both_ends(command.buffer, command.image, region))


def copy_image_to_buffer(command: transfers.CopyImageToBuffer) -> Iterator[Move]:
    for region in command.regions:
        _, in_buffer, in_image = _both_ends(command.buffer, command.image, region)
        yield Move(in_image, in_buffer)


def copy_image(command: transfers.CopyImage) -> Iterator[Move]:
    for region in command.regions:
        for old, source, new, target in boxes(command.source, command.target, region):
            if old.image.samples != new.image.samples:
                raise UsageError(
                    f"the source has {old.image.samples} samples, and the target "
                    f"{new.image.samples}. Resolve to go from several to one."
                )
            yield _into(new, source, target)


def _clear(
    image: Image, ranges: Sequence[SubresourceRange], values: dict[Aspect, tuple[float, ...]]
) -> Iterator[Move]:
    for part in (part for chosen in ranges for level in levels(image, chosen) for part in level):
        if aspect_of(part.format) not in values:
            other = "ClearDepthStencilImage" if Aspect.COLOR in values else "ClearColorImage"
            raise UsageError(f"it cannot clear {image!r}. Use {other}.")
        planes = part.all()
        texel = encode_texel(part.format, values[aspect_of(part.format)])
        yield from _fill(planes.reshape(*planes.shape[:2], -1), texel)  # rows have no gaps


def clear_color_image(command: transfers.ClearColorImage) -> Iterator[Move]:
    if np.ndim(command.color) != 1:
        raise UsageError(f"its colour must be one to four numbers, not {command.color!r}.")
    return _clear(command.image, command.ranges, {Aspect.COLOR: command.color})


def clear_depth_stencil_image(command: transfers.ClearDepthStencilImage) -> Iterator[Move]:
    stencil = whole("its stencil value", command.stencil) & 0xFF
    return _clear(
        command.image, command.ranges, {Aspect.DEPTH: (command.depth,), Aspect.STENCIL: (stencil,)}
    )
