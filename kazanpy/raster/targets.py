"""What a pass draws to, and where each attachment lies while its tile is in the cache."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from kazanpy.jit.memory import Pointer
from kazanpy.jit.value import Operand
from kazanpy.raster.records import PLANE
from kazanpy.texel.formats import Format


def word_count(format: Format | None) -> int:
    return -(-format.size // 4) if format else 0


@dataclass(frozen=True)
class Targets:
    """A tile is a stack of planes, each with one 32-bit word for each pixel. The serial numbers of
    pending triangles come first, then depth, then the colours. Each takes a plane for each word of
    its format, for each sample; shorter texels are widened."""

    colors: tuple[Format | None, ...] = ()
    depth: Format | None = None
    samples: int = 1

    @cached_property
    def first_planes(self) -> list[int]:
        """Of depth, of each colour, and then the number of planes."""
        words = [1, *map(word_count, (self.depth, *self.colors))]
        return [count * self.samples for count in accumulate(words)]

    def without_colors(self) -> "Targets":
        return Targets((), self.depth, self.samples)

    def serial_plane(self, tile: Pointer, sample: Operand) -> Pointer:
        return tile + sample * PLANE

    def depth_plane(self, tile: Pointer, sample: Operand) -> Pointer:
        return tile + (self.first_planes[0] + sample) * PLANE

    def color_planes(self, tile: Pointer, index: int, sample: Operand) -> list[Pointer]:
        words = word_count(self.colors[index])
        first = self.first_planes[1 + index] + sample * words
        return [tile + (first + word) * PLANE for word in range(words)]
