"""Making one mip level from the level above it."""

import numpy as np
from numpy.typing import NDArray

from kazanpy.texel import host
from kazanpy.texel.formats import Format

_BAND_TEXELS = 1 << 16  # source texels decoded at once, which bounds memory and stays in cache


def _taps(size: int, outputs: range) -> list[tuple[slice, host.Array]]:
    """A box filter from `size` texels to half as many, as slices from texel 2 * outputs.start.

    With an odd size each output covers parts of three texels, so that every texel counts equally.
    """
    if size == 1:
        return [(slice(0, 1), np.ones(1, np.float32))]
    half, index = size // 2, np.array(outputs)
    shares = [half - index, np.array([half]), index + 1] if size % 2 else [np.array([half])] * 2
    return [
        (slice(tap, tap + 2 * len(outputs), 2), (share / size).astype(np.float32))
        for tap, share in enumerate(shares)
    ]


def _filter(values: host.Array, axis: int, size: int, outputs: range) -> host.Array:
    values = np.moveaxis(values, axis, 0)
    first, *rest = (
        values[part] * weight.reshape(-1, 1, 1, 1) for part, weight in _taps(size, outputs)
    )
    return np.moveaxis(sum(rest, first), 0, axis)


@np.errstate(over="ignore", invalid="ignore")  # float images may hold infinities
def downsample(format: Format, source: NDArray[np.uint8], target: NDArray[np.uint8]) -> None:
    """Average linear values. Both arrays are (depth, height, width, texel size) bytes."""
    depth, height, width, _ = target.shape
    if format.is_integer:  # integers are labels more often than amounts
        target[...] = source[: 2 * depth : 2, : 2 * height : 2, : 2 * width : 2]
        return
    band = max(_BAND_TEXELS // (4 * width), 1)
    for z in range(depth):
        for y in range(0, height, band):
            rows = range(y, min(y + band, height))
            values = host.decode(format, source[2 * z : 2 * z + 3, 2 * y : 2 * rows.stop + 1])
            for axis, outputs in enumerate((range(z, z + 1), rows, range(width))):
                if source.shape[axis] > 1:
                    values = _filter(values, axis, source.shape[axis], outputs)
            target[z : z + 1, y : rows.stop] = host.encode(format, values)
