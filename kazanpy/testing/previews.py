"""Pictures for people to look at, in 8 bits."""

from collections.abc import Sequence

import numpy as np

from kazanpy.testing.comparison import Comparison
from kazanpy.testing.pixels import Pixels, sheet

_NOT_FINITE = (255, 0, 255, 255)
_WITHIN_TOLERANCE = (30, 60, 160)


def shows_itself(values: Pixels) -> bool:
    return values.dtype == np.uint8 and values.shape[2:] in ((), (3,), (4,))


def shown_range(arrays: Sequence[Pixels]) -> tuple[float, float]:
    """The values to show as black and white: the same for all, so that they can be compared."""
    if arrays[0].dtype == np.uint8:
        return 0, 255
    colors = np.concatenate([sheet(each)[..., :3].ravel() for each in arrays])
    finite = colors[np.isfinite(colors)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
    if sheet(arrays[0]).shape[-1] == 1 and low < high:
        return low, high  # Depths crowd together.
    return min(low, 0), max(high, 1)


def preview(values: Pixels, low: float, high: float) -> Pixels:
    """RGBA. Two channels are red and green, and alpha is shown only if it has 8 bits."""
    values = sheet(values)
    picture = np.zeros((*values.shape[:2], 4), np.uint8)
    channels = 3 if values.shape[-1] == 1 else min(values.shape[-1], 3)
    with np.errstate(all="ignore"):
        # Halves, so that the widest range does not overflow.
        scaled = (values[..., :3].astype(np.float64) / 2 - low / 2) / (high / 2 - low / 2)
        picture[..., :channels] = np.rint(np.nan_to_num(scaled).clip(0, 1) * 255)
    picture[..., 3] = values[..., 3] if values.shape[-1] == 4 and values.dtype == np.uint8 else 255
    picture[~np.isfinite(values).all(axis=-1)] = _NOT_FINITE
    return picture


def difference(comparison: Comparison) -> Pixels:
    """Black where equal. Even the least failing difference is full red; the largest is yellow."""
    gaps, beyond = comparison.gaps, comparison.beyond
    is_finite = np.isfinite(gaps)
    picture = np.zeros((*gaps.shape, 3), np.uint8)
    picture[gaps > 0] = _WITHIN_TOLERANCE
    picture[beyond] = (255, 0, 0)
    graded = beyond & is_finite
    with np.errstate(under="ignore"):
        picture[graded, 1] = np.rint(gaps[graded] / (gaps[graded].max(initial=0) or 1) * 255)
    picture[beyond & ~is_finite] = _NOT_FINITE[:3]
    return picture
