"""Dynamic state, as the rasterizer reads it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.errors import UsageError
from kazanpy.raster.records import DYNAMIC, MAX_VIEWPORTS
from kazanpy.raster.state import DynamicState, Rect, Viewport

VIEWPORT_BOUNDS = (-32768, 32767)


def dynamic_record(state: DynamicState, depth_clamp: bool, fills: bool, area: Rect) -> NDArray[Any]:
    viewports = state.viewports or (Viewport(*area),)
    scissors = state.scissors or (area,) * len(viewports)
    if len(scissors) != len(viewports) or len(viewports) > MAX_VIEWPORTS:
        raise UsageError(
            f"a draw has {len(viewports)} viewports and {len(scissors)} scissors. "
            f"Give one scissor for each viewport, and at most {MAX_VIEWPORTS}."
        )
    if len(state.blend_constants) != 4:
        raise UsageError(f"a draw's blend constants are {state.blend_constants}. Give four: RGBA.")
    if len(state.depth_bounds) != 2:
        raise UsageError(f"a draw's depth bounds are {state.depth_bounds}. Give two: low and high.")
    record = np.zeros((), DYNAMIC)
    if not state.line_width > 0:
        raise UsageError(f"a draw's line width is {state.line_width}. It must be above zero.")
    for name in ("blend_constants", "line_width", "depth_bias", "depth_bounds"):
        record[name] = getattr(state, name)
    record["stencil"] = [
        [n & 255 for n in face] for face in (state.stencil_front, state.stencil_back)
    ]
    record["viewports"] = _viewport(viewports[0], scissors[0], area, depth_clamp, fills)
    for index in range(1, len(viewports)):
        record["viewports"][index] = _viewport(
            viewports[index], scissors[index], area, depth_clamp, fills
        )
    return record


def _viewport(
    viewport: Viewport, scissor: Rect, area: Rect, depth_clamp: bool, fills: bool
) -> tuple[Any, ...]:
    x, y, width, height, near, far = viewport
    least, most = VIEWPORT_BOUNDS
    if not all(least <= edge <= most for edge in (x, y, x + width, y + height)):
        raise UsageError(f"{viewport} must lie between {least} and {most}.")
    if not (0 <= near <= 1 and 0 <= far <= 1):
        raise UsageError(f"the depths of {viewport} must lie between 0 and 1.")
    low, high = [], []
    for axis, (start, size) in enumerate([(x, width), (y, height)]):
        # Triangles are not clipped to the viewport, so it limits the pixels, by their centres.
        # Lines and points are, but may then reach past it by half their width.
        edges = (start, start + size) if fills else VIEWPORT_BOUNDS
        first, end = sorted(math.ceil(edge - 0.5) for edge in edges)
        for rect in (scissor, area):
            first, end = max(first, rect[axis]), min(end, rect[axis] + rect[axis + 2])
        low.append(min(first, most))
        high.append(max(end - 1, -1))
    scale, offset = (width / 2, height / 2, far - near), (x + width / 2, y + height / 2, near)
    depth_range = sorted((near + 0.0, far + 0.0)) if depth_clamp else (0.0, 1.0)
    return scale, offset, depth_range, not depth_clamp, low, high
