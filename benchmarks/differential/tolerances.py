"""Every tolerance, with the freedom in the Vulkan specification that it stands for.

What is not named here must be equal: coverage of triangles and points whose corners are on the
subpixel grid, integers, stencil and query results.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.texel.encoding.formats import Format, Numeric


class Tolerance(NamedTuple):
    """The sum of three parts."""

    steps: float = 0.0
    """Between neighbouring values of the output's format."""
    absolute: float = 0.0
    relative: float = 0.0


EDGE_SHIFT = 4 / 256
"""Pixels. Clipping, tessellation and a line's width make corners that each driver snaps to 8
subpixel bits, up to twice. Such a pixel may hold anything between the values that the reference
gives when the geometry moves this far."""

EDGE_SPREAD = 1.0
"""That range grows by this share on each side, since the edges in a pixel may move apart."""

STORED = Tolerance(steps=1)
""""Fixed-Point Data Conversions": a value may become either of its two neighbours."""

BLENDED = Tolerance(steps=3, absolute=2**-20)
""""Blending" needs only the precision of the target: both terms and their sum may be rounded."""

FETCHED = Tolerance(relative=2**-22)
"""A normalized integer becomes a float by a division, which may be 2.5 ULP out."""

INTERPOLATED = Tolerance(steps=1, absolute=2**-11, relative=2**-11)
"""Of varyings from 0 to 1. "Floating-Point Computation" asks for about 1 part in 10^5 of each
operation, and a thin triangle's plane equation has terms that are 50 times its values."""

DEPTH = Tolerance(steps=2, absolute=2**-14)
"""The same on a gentler slope, with one step for storing and one for the unit of depth bias."""

WEIGHT = 2**-8
"""subTexelPrecisionBits: the error in a filter's weight along each axis, mip levels included."""

SRGB_TEXEL = 2**-8
"""Half of the widest gap between two sRGB codes, within which a value encodes as it was."""

PALETTE_TEXEL = 2**-7
"""BC1 to BC5 may expand their end points to 8 bits, and mix them at that precision."""


def sampled(format: Format, filtered_axes: int) -> Tolerance:
    """For texels from 0 to 1, or from -1 to 1 if they are signed."""
    error = filtered_axes * WEIGHT + SRGB_TEXEL * (format.numeric is Numeric.SRGB)
    if format.is_compressed and format.name < "BC6":
        error += PALETTE_TEXEL
    if format.is_integer:
        return Tolerance()
    return FETCHED._replace(absolute=error * (2 if format.numeric.is_signed else 1))


def allowance(tolerance: Tolerance, format: Format | None, values: NDArray[Any]) -> NDArray[Any]:
    """The largest difference from each of `values`, which are RGBA, or depth in the first place."""
    if format is None or format.is_integer:
        return np.zeros(values.shape)
    steps = np.zeros_like(values)
    for index, (_, _, bits) in format.components.items():
        if index >= values.shape[-1]:
            continue
        if format.numeric in (Numeric.SFLOAT, Numeric.UFLOAT):
            fraction = {32: 23, 16: 10, 11: 6, 10: 5, 9: 8}[bits]
            # Blending's terms may cancel, so its errors have the scale of 1, not of the result.
            least = 1.0 if tolerance == BLENDED else 2**-14
            steps[..., index] = np.maximum(abs(values[..., index]), least) * 2.0**-fraction
        else:
            steps[..., index] = 1.001 / (2 ** (bits - format.numeric.is_signed) - 1)
    if tolerance == BLENDED and format.numeric is Numeric.SRGB:
        # Values are codes. A term's error in linear light is many codes if the result is dark.
        slope = np.minimum(1.055 / 2.4 * ((values[..., :3] + 0.055) / 1.055) ** -1.4, 12.92)
        steps[..., :3] += slope * SRGB_TEXEL / 2 / tolerance.steps
    return np.asarray(
        tolerance.steps * steps + tolerance.relative * abs(values) + tolerance.absolute
    )
