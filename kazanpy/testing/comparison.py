"""How two arrays of one shape and type differ."""

import numpy as np
from numpy.typing import NDArray

from kazanpy.testing.pixels import Pixels, has_channels, sheet


class Comparison:
    """`gaps` and `beyond` have one entry for each pixel of the arrays' `sheet`."""

    def __init__(self, expected: Pixels, actual: Pixels, tolerance: float) -> None:
        self._expected, self._actual, self._tolerance = expected, actual, tolerance
        old, new = sheet(expected), sheet(actual)
        self.gaps = _gaps(old, new).max(axis=-1)
        self.beyond = self.gaps > tolerance
        if old.dtype.kind == "f" and tolerance == 0:
            self.beyond |= ((old == 0) & (np.signbit(old) != np.signbit(new))).any(axis=-1)
        self.count = int(self.beyond.sum())
        self.share = self.count / self.beyond.size

    def worst(self) -> tuple[int, int]:
        """The column and the row in the sheet."""
        row, column = divmod(int(np.where(self.beyond, self.gaps, -1).argmax()), self.gaps.shape[1])
        return column, row

    def describe(self, allowed_share: float) -> str:
        column, row = self.worst()
        shape = self._actual.shape[:-1] if has_channels(self._actual) else self._actual.shape
        index = np.unravel_index(row * shape[-1] + column, shape)
        layer = f" of layer {', '.join(map(str, index[:-2]))}" if index[:-2] else ""
        verb = "differs" if self.count == 1 else "differ"
        margin = f" by more than {self._tolerance:g}" if self._tolerance else ""
        allowance = f", and {100 * allowed_share:.3g}% may" if allowed_share else ""
        return (
            f"{self.count} of {self.beyond.size} pixels {verb}"
            f"{margin} ({100 * self.share:.3g}%{allowance}).\n"
            f"The largest difference is {self.gaps[row, column]:.6g}, "
            f"at x={column}, y={index[-2]}{layer}: "
            f"expected {_text(self._expected[index])}, got {_text(self._actual[index])}."
        )


def _gaps(old: Pixels, new: Pixels) -> NDArray[np.float64]:
    """NaN equals NaN, and is infinitely far from any number."""
    if old.dtype.kind != "f":
        # Unsigned subtraction is exact, where floats would merge neighbouring 64-bit integers.
        unsigned = f"u{old.itemsize}"
        gaps = np.maximum(old, new).view(unsigned) - np.minimum(old, new).view(unsigned)
        return np.asarray(gaps, np.float64)
    with np.errstate(all="ignore"):
        distances = np.abs(old.astype(np.float64) - new.astype(np.float64))
        is_same = (old == new) | (np.isnan(old) & np.isnan(new))
    return np.where(is_same, 0.0, np.where(np.isnan(distances), np.inf, distances))


def _text(pixel: Pixels) -> str:
    """With all the digits that tell a float from its neighbours."""
    return f"({', '.join(map(str, pixel))})" if pixel.ndim else str(pixel)
