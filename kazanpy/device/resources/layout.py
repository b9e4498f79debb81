"""Where an image's texels lie in its memory."""

from typing import NamedTuple

from kazanpy.device import limits
from kazanpy.device.resources.buffers import ALIGNMENT
from kazanpy.device.resources.numbers import checked
from kazanpy.errors import LimitError, UsageError
from kazanpy.texel.descriptor import OVERREAD
from kazanpy.texel.formats import Format, find_format


class Level(NamedTuple):
    """Where one mip level of one aspect lies: 2D planes, by layer or slice and then by sample."""

    offset: int
    width: int
    height: int
    depth: int
    plane_pitch: int


def full_level_count(width: int, height: int = 1, depth: int = 1) -> int:
    """The number of mip levels down to one texel."""
    return int(max(width, height, depth)).bit_length()


class ImageLayout:
    """The checked shape of an image and the place of its texels, without any memory."""

    def __init__(
        self,
        format: Format | str,
        width: int,
        height: int = 1,
        depth: int = 1,
        *,
        levels: int = 1,
        layers: int = 1,
        samples: int = 1,
    ) -> None:
        self.format = find_format(format)
        self.depth = checked("an image's depth", depth, 1, limits.MAX_IMAGE_SIZE_3D, LimitError)
        largest = limits.MAX_IMAGE_SIZE if depth == 1 else limits.MAX_IMAGE_SIZE_3D
        self.width = checked("an image's width", width, 1, largest, LimitError)
        self.height = checked("an image's height", height, 1, largest, LimitError)
        self.layers = checked("an image's `layers`", layers, 1, limits.MAX_IMAGE_LAYERS, LimitError)
        most = full_level_count(width, height, depth)
        self.levels = checked(f"`levels` of a {width}x{height} image", levels, 1, most)
        if samples not in limits.SAMPLE_COUNTS:
            raise UsageError(f"`samples` is {samples!r}; use one of {limits.SAMPLE_COUNTS}.")
        self.samples = int(samples)
        if depth > 1 and (layers > 1 or samples > 1):
            raise UsageError("a 3D image has one layer and one sample. Use depth=1 for an array.")
        if samples > 1 and levels > 1:
            raise UsageError("a multisampled image has no mipmaps. Use levels=1.")
        if samples > 1 and self.format.is_compressed:
            raise UsageError(f"{self.format} cannot be multisampled. Use a plain format.")

        self.aspects: list[list[Level]] = []
        """The levels of each of `format.planes`."""
        end = 0
        for plane in self.format.planes:
            self.aspects.append([])
            for level in range(self.levels):
                x, y, z = (max(size >> level, 1) for size in (self.width, self.height, self.depth))
                columns, rows = plane.blocks(x, y)
                pitch = -(-columns * rows * plane.size // ALIGNMENT) * ALIGNMENT
                self.aspects[-1].append(Level(end, x, y, z, pitch))
                end += pitch * z * self.layers * self.samples
        if end > limits.MAX_IMAGE_BYTES:
            raise LimitError(
                f"a {width}x{height} {self.format} image with these levels, layers and samples "
                f"takes {end:,} bytes; the limit is {limits.MAX_IMAGE_BYTES:,}. "
                "Use a smaller size or format."
            )
        self.memory_size = end + OVERREAD
