"""Checks the regions of transfer commands, and turns them into numpy views."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.resources import Buffer, Image
from kazanpy.device.transfers import Aspect, ImageCopy, Subresource, SubresourceRange, Triple
from kazanpy.errors import UsageError
from kazanpy.texel.formats import Format

Bytes: TypeAlias = NDArray[np.uint8]


def whole(what: str, number: int) -> int:
    if not isinstance(number, int | np.integer) or number < 0:
        raise UsageError(f"{what} must be a whole number from 0 up, not {number!r}.")
    return int(number)


def triple(what: str, numbers: Sequence[int]) -> Triple:
    if np.shape(numbers) != (3,):
        raise UsageError(f"{what} must be (x, y, z), not {numbers!r}.")
    x, y, z = (whole(f"each part of {what}", number) for number in numbers)
    return x, y, z


def span(unit: str, owner: object, first: int, count: int | None, available: int) -> range:
    """`count` of an image's levels or a buffer's bytes, say; or all from `first` on."""
    first = whole(f"the first of the {unit}", first)
    count = max(available - first, 0) if count is None else whole(f"the number of {unit}", count)
    if first + count > available or (count == 0 and unit != "bytes"):
        raise UsageError(
            f"it needs {count} {unit} from number {first} on, but {owner!r} has {available}."
        )
    return range(first, first + count)


def buffer_bytes(buffer: Buffer, offset: int, size: int | None) -> Bytes:
    if not isinstance(buffer, Buffer):
        raise UsageError(f"it takes a Buffer, not {type(buffer).__name__}.")
    found = span("bytes", buffer, offset, size, buffer.size)
    return buffer.data[found.start : found.stop]


def aspect_of(format: Format) -> Aspect:
    """Of a format that has one plane."""
    return (
        Aspect.DEPTH if format.has_depth else Aspect.STENCIL if format.has_stencil else Aspect.COLOR
    )


class Part(NamedTuple):
    """Some layers of one level of one aspect. Its planes are those layers, or else the slices of a
    3D image; each holds its samples one after another."""

    image: Image
    format: Format
    level: int
    layers: range
    size: Triple
    start: int
    """Of the first plane, in the image's memory."""
    sample_pitch: int

    @property
    def row_pitch(self) -> int:
        return self.format.blocks(*self.size[:2])[0] * self.format.size

    @property
    def plane_pitch(self) -> int:
        return self.sample_pitch * self.image.samples

    @property
    def planes(self) -> int:
        return len(self.layers) * self.size[2]

    def __repr__(self) -> str:
        return f"level {self.level} of {self.image!r}, which is {'x'.join(map(str, self.size))}"

    def rest(self, offset: Triple) -> Triple:
        x, y, z = triple("an offset", offset)
        return max(self.size[0] - x, 0), max(self.size[1] - y, 0), max(self.size[2] - z, 0)

    def all(self) -> Bytes:
        """(planes, samples, rows, bytes of a row). A row is of texels or of blocks."""
        rows = self.format.blocks(*self.size[:2])[1]
        shape = self.planes, self.image.samples, rows, self.row_pitch
        strides = self.plane_pitch, self.sample_pitch, self.row_pitch, 1
        return np.ndarray(shape, np.uint8, self.image.memory.data, self.start, strides)

    def box(self, offset: Triple, extent: Triple) -> Bytes:
        """A part of `all`, given in texels."""
        offset, extent = triple("an offset", offset), triple("an extent", extent)
        cuts = []
        for first, count, size, block in zip(
            offset, extent, self.size, (*self.format.block, 1), strict=True
        ):
            end = first + count
            if count == 0 or end > size + -size % block:
                raise UsageError(f"{extent} texels at {offset} are empty or outside {self!r}.")
            if first % block or (end % block and end != size):
                raise UsageError(
                    f"{extent} texels at {offset} cut through the blocks of {self!r}. "
                    f"Use multiples of {block}, or end at the edge."
                )
            cuts.append(slice(first // block, -(-end // block)))
        columns, rows, slices = cuts
        row = slice(columns.start * self.format.size, columns.stop * self.format.size)
        return self.all()[slices if self.image.depth > 1 else slice(None), :, rows, row]


def parts(image: Image, subresource: Subresource) -> list[Part]:
    """One for each aspect."""
    level, base_layer, layer_count, aspects = subresource
    span("mip levels", _image(image), level, 1, image.levels)
    layers = span("layers", image, base_layer, layer_count, image.layers)
    present = Aspect(sum(aspect_of(plane) for plane in image.format.planes))
    wanted = present if aspects is None else Aspect(whole("`aspects`", aspects))
    if not wanted or wanted not in present:
        raise UsageError(f"{image!r} has the aspects {present.name}, not {wanted.name}.")
    found = []
    for plane, levels in zip(image.format.planes, image.aspects, strict=True):
        if aspect_of(plane) in wanted:
            offset, width, height, depth, pitch = levels[level]
            start = offset + layers.start * image.samples * pitch
            found.append(Part(image, plane, level, layers, (width, height, depth), start, pitch))
    return found


def _image(image: Image) -> Image:
    if not isinstance(image, Image):
        raise UsageError(f"it takes an Image, not {type(image).__name__}.")
    return image


def levels(image: Image, chosen: SubresourceRange) -> list[list[Part]]:
    numbers = span("mip levels", image, chosen.base_level, chosen.levels, _image(image).levels)
    return [parts(image, Subresource(level, *chosen[2:])) for level in numbers]


def paired(sources: list[Part], targets: list[Part]) -> Iterator[tuple[Part, Part]]:
    if len(sources) != len(targets):
        raise UsageError("the source and the target differ in their aspects. Name one of each.")
    return zip(sources, targets, strict=True)


def boxes(
    source: Image, target: Image, region: ImageCopy
) -> Iterator[tuple[Part, Bytes, Part, Bytes]]:
    """The two ends of a copy, for each aspect. The boxes differ in nothing but their samples."""
    for old, new in paired(parts(source, region.source), parts(target, region.target)):
        if old.format.size != new.format.size:
            raise UsageError(
                f"{old.format} has {old.format.size} bytes a texel or block, and {new.format} has "
                f"{new.format.size}. Blit to convert between them."
            )
        if region.extent is None:
            width, height, depth = old.rest(region.source_offset)
            depth = depth if source.depth > 1 or target.depth == 1 else old.planes
        else:
            width, height, depth = triple("an extent", region.extent)
        # Between a 3D image and an array, the extent's depth counts the array's layers.
        is_flat = source.depth == target.depth == 1
        old_depth, new_depth = (
            depth if is_flat or image.depth > 1 else 1 for image in (source, target)
        )
        old_box = old.box(region.source_offset, (width, height, old_depth))
        columns, rows = old.format.blocks(width, height)
        extent = columns * new.format.block[0], rows * new.format.block[1], new_depth
        new_box = new.box(region.target_offset, extent)
        if len(old_box) != len(new_box):
            raise UsageError(
                f"the source has {len(old_box)} layers or slices, and the target {len(new_box)}. "
                "Give them the same number."
            )
        yield old, old_box, new, new_box
