"""Where samples lie in a pixel, and pixels in a block."""

from kazanpy.jit.graph.kinds import I32, LANES
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.ops import to_float

Locations = tuple[tuple[int, int], ...]
"""Of each sample, in sixteenths of a pixel."""

POSITIONS = {
    1: [(8, 8)],
    2: [(12, 12), (4, 4)],
    4: [(6, 2), (14, 6), (2, 10), (10, 14)],
    8: [(9, 5), (7, 11), (13, 9), (5, 3), (3, 13), (1, 7), (11, 15), (15, 1)],
}
"""Vulkan's standard locations, by sample count."""

BLOCK_X = [lane & 1 | lane >> 1 & 2 for lane in range(LANES)]
BLOCK_Y = [lane >> 1 & 1 | lane >> 2 & 2 for lane in range(LANES)]
"""A block is four 2x2 quads, each in four consecutive lanes."""

LANE_X, LANE_Y = constant(I32, BLOCK_X), constant(I32, BLOCK_Y)


def position(locations: Locations, sample: Value) -> tuple[Value, Value]:
    """Of any sample, as fractions of a pixel. The sample's number wraps."""
    packed = [sum(each[axis] << 4 * i for i, each in enumerate(locations)) for axis in (0, 1)]
    shift = 4 * (sample & len(locations) - 1)
    x, y = (to_float(nibbles >> shift & 15) / 16.0 for nibbles in packed)
    return x, y


def reach(locations: Locations) -> int:
    """The furthest that a sample is from the pixel's centre along an axis, in subpixels."""
    return 16 * max(abs(each - 8) for position in locations for each in position)
