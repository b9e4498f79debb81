"""Dynamic state, as the rasterizer reads it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.errors import UsageError
from kazanpy.raster.records import DYNAMIC, MAX_VIEWPORTS, VIEWPORT
from kazanpy.raster.state import DynamicState, Rect, Viewport

VIEWPORT_BOUNDS = (-32768, 32767)


_HEAD = DYNAMIC.itemsize - MAX_VIEWPORTS * VIEWPORT.itemsize
"""Bytes before the viewports."""


class DynamicUse(NamedTuple):
    """Dynamic state, and what its record depends on besides."""

    state: DynamicState
    clamps_depth: bool
    fills: bool
    chooses_viewports: bool


def dynamic_records(
    uses: Sequence[DynamicUse],
    numbers: NDArray[Any],
    viewports: NDArray[Any],
    scissors: NDArray[Any],
    area: Rect,
) -> NDArray[np.uint8]:
    """The bytes of a DYNAMIC record for each number of a use, with its own first viewport and
    scissor. Records end after that one if no draw can choose another."""
    count = MAX_VIEWPORTS if any(use.chooses_viewports for use in uses) else 1
    heads = np.frombuffer(b"".join([_head(use.state) for use in uses]), np.uint8).reshape(-1, _HEAD)
    flags = np.array([(use.clamps_depth, use.fills) for use in uses], np.bool_).reshape(-1, 2)
    firsts = _viewports(viewports, scissors, flags[numbers], area)
    records = np.concatenate([heads[numbers], *[firsts] * count], axis=1)
    for number, (state, *_) in enumerate(uses):
        if (length := len(state.viewports)) > 1:
            given = np.array(state.viewports, float), np.array(state.scissors or [area] * length)
            rest = _viewports(*given, flags[[number] * length], area)[1:count].ravel()
            second = _HEAD + VIEWPORT.itemsize
            records[numbers == number, second : second + len(rest)] = rest
    return records


@lru_cache(maxsize=256)
def dynamic_record(
    use: DynamicUse, viewport: bytes, scissor: bytes, area: Rect
) -> NDArray[np.uint8]:
    """For the many passes that have just one."""
    rows = np.frombuffer(viewport, np.float64)[None], np.frombuffer(scissor, np.int64)[None]
    return dynamic_records([use], np.zeros(1, np.intp), *rows, area)


@lru_cache(maxsize=256)
def _head(state: DynamicState) -> bytes:
    """A record without its viewports."""
    viewports = len(state.viewports) or 1
    if len(state.scissors) not in (0, viewports) or viewports > MAX_VIEWPORTS:
        raise UsageError(
            f"a draw has {viewports} viewports and {len(state.scissors) or viewports} scissors. "
            f"Give one scissor for each viewport, and at most {MAX_VIEWPORTS}."
        )
    if len(state.blend_constants) != 4:
        raise UsageError(f"a draw's blend constants are {state.blend_constants}. Give four: RGBA.")
    if len(state.depth_bounds) != 2:
        raise UsageError(f"a draw's depth bounds are {state.depth_bounds}. Give two: low and high.")
    if not state.line_width > 0:
        raise UsageError(f"a draw's line width is {state.line_width}. It must be above zero.")
    record = np.zeros((), DYNAMIC)
    for name in ("blend_constants", "line_width", "depth_bias", "depth_bounds"):
        record[name] = getattr(state, name)
    record["stencil"] = [
        [n & 255 for n in face] for face in (state.stencil_front, state.stencil_back)
    ]
    return record.tobytes()[:_HEAD]


def _viewports(
    viewports: NDArray[Any], scissors: NDArray[Any], flags: NDArray[Any], area: Rect
) -> NDArray[Any]:
    start, size, depths = viewports[:, :2], viewports[:, 2:4], viewports[:, 4:]
    clamps, fills, (least, most) = flags[:, :1], flags[:, 1:], VIEWPORT_BOUNDS
    low, high = np.minimum(start, start + size), np.maximum(start, start + size)
    for at in (~((least <= low) & (high <= most))).nonzero()[0][:1]:
        raise UsageError(
            f"{Viewport(*viewports[at].tolist())} must lie between {least} and {most}."
        )
    for at in (~((depths >= 0) & (depths <= 1))).nonzero()[0][:1]:
        raise UsageError(
            f"the depths of {Viewport(*viewports[at].tolist())} must lie between 0 and 1."
        )
    records = np.zeros(len(viewports), VIEWPORT)
    scale, offset = records["scale"], records["offset"]
    scale[:, :2], scale[:, 2] = size / 2, depths[:, 1] - depths[:, 0]
    offset[:, :2], offset[:, 2] = start + size / 2, depths[:, 0]
    records["depth_range"] = (
        np.where(clamps, np.sort(depths + 0.0), (0.0, 1.0)) if clamps.any() else (0.0, 1.0)
    )
    records["clips_depth"] = ~clamps[:, 0]
    # Triangles are not clipped to the viewport, so it limits the pixels, by their centres.
    # Lines and points are, but may then reach past it by half their width.
    first = np.maximum(np.where(fills, np.ceil(low - 0.5), least), scissors[:, :2])
    end = np.minimum(np.where(fills, np.ceil(high - 0.5), most), scissors[:, :2] + scissors[:, 2:])
    records["low"] = np.minimum(np.maximum(first, area[:2]), most)
    records["high"] = (
        np.maximum(np.minimum(end, (area.x + area.width, area.y + area.height)), 0) - 1
    )
    return records.view(np.uint8).reshape(-1, VIEWPORT.itemsize)
