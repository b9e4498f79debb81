"""Where samples lie in a pixel, and pixels in a block."""

from kazanpy.jit.kinds import I32, LANES
from kazanpy.jit.value import constant

POSITIONS = {1: [(8, 8)]}
"""Vulkan's standard locations, in sixteenths of a pixel, by sample count."""

BLOCK_X = [lane & 1 | lane >> 1 & 2 for lane in range(LANES)]
BLOCK_Y = [lane >> 1 & 1 | lane >> 2 & 2 for lane in range(LANES)]
"""A block is four 2x2 quads, each in four consecutive lanes."""

LANE_X, LANE_Y = constant(I32, BLOCK_X), constant(I32, BLOCK_Y)


def reach(samples: int) -> int:
    """The furthest that a sample is from the pixel's centre along an axis, in subpixels."""
    return 16 * max(abs(each - 8) for position in POSITIONS[samples] for each in position)
