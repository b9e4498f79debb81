"""Dynamic state, as the rasterizer reads it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.calls import rows_at
from kazanpy.errors import UsageError
from kazanpy.raster.records import DYNAMIC, MAX_VIEWPORTS, VIEWPORT
from kazanpy.raster.state import DynamicState, Rect, Viewport

VIEWPORT_BOUNDS = (-32768, 32767)


def dynamic_records(
    states: Sequence[tuple[DynamicState, bool, bool]],
    numbers: NDArray[Any],
    viewports: NDArray[Any],
    scissors: NDArray[Any],
    area: Rect,
) -> NDArray[Any]:
    """A record for each number of a state, with its own first viewport and scissor. A state comes
    with whether depth is clamped, and whether triangles are filled."""
    common = np.frombuffer(b"".join([_common(state) for state, _, _ in states]), DYNAMIC)
    records = rows_at(common, numbers)
    flags = np.array([flags for _, *flags in states], np.bool_).reshape(-1, 2)
    every = records["viewports"].view(f"V{VIEWPORT.itemsize}")
    every[:] = _viewports(viewports, scissors, flags[numbers], area).view(every.dtype)[:, None]
    for number, (state, _, _) in enumerate(states):
        if (count := len(state.viewports)) > 1:
            given = np.array(state.viewports, float), np.array(state.scissors or [area] * count)
            rest = _viewports(*given, flags[[number] * count], area)[1:]
            every[numbers == number, 1:count] = rest.view(every.dtype)
    return records


@lru_cache(maxsize=256)
def _common(state: DynamicState) -> bytes:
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
    return record.tobytes()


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
    records["depth_range"] = np.where(clamps, np.sort(depths + 0.0), (0.0, 1.0))
    records["clips_depth"] = ~clamps[:, 0]
    # Triangles are not clipped to the viewport, so it limits the pixels, by their centres.
    # Lines and points are, but may then reach past it by half their width.
    first = np.maximum(np.where(fills, np.ceil(low - 0.5), least), scissors[:, :2])
    end = np.minimum(np.where(fills, np.ceil(high - 0.5), most), scissors[:, :2] + scissors[:, 2:])
    records["low"] = np.minimum(np.maximum(first, area[:2]), most)
    records["high"] = (
        np.maximum(np.minimum(end, (area.x + area.width, area.y + area.height)), 0) - 1
    )
    return records
