"""Declares the records that Python and native code share."""

from typing import Any

import numpy as np

CACHE_LINE = 64


def record(**fields: Any) -> np.dtype[Any]:
    """A field that holds whole vectors starts on a cache line."""
    offsets, end, widest = [], 0, 4
    formats = [np.dtype(format) for format in fields.values()]
    for format in formats:
        fills_lines = format.itemsize % CACHE_LINE == 0
        natural = 8 if format.base.fields else format.base.itemsize
        alignment = CACHE_LINE if fills_lines else natural
        offsets.append(end + -end % alignment)
        end, widest = offsets[-1] + format.itemsize, max(widest, alignment)
    layout = {"names": list(fields), "formats": formats, "offsets": offsets}
    return np.dtype({**layout, "itemsize": end + -end % widest})  # type: ignore[call-overload, no-any-return]


def offset_of(dtype: np.dtype[Any], name: str) -> int:
    assert dtype.fields
    return int(dtype.fields[name][1])
