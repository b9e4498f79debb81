"""The vertices of rectangles and grids. Amber computes them in single precision, in this order."""

import numpy as np
from numpy.typing import NDArray

from kazanpy.amber.script import DrawRect

_STRIP = [(0, 1), (0, 0), (1, 1), (1, 0)]
_CELL = [(1, 1), (0, 1), (0, 0), (1, 1), (0, 0), (1, 0)]


@np.errstate(all="ignore")
def rect_vertices(draw: DrawRect) -> NDArray[np.float32]:
    """(count, 2): a strip for a rectangle, or a list of triangles for a grid, row by row."""
    origin, size = np.array(draw.rect, np.float32).reshape(2, 2)
    if draw.in_pixels:
        frame = np.array(draw.pipeline.size, np.float32)
        origin, size = origin / frame * 2 - 1, size / frame * 2
    corners = np.array(_STRIP)
    if draw.cells:
        size /= np.array(draw.cells, np.float32)
        corners = np.indices(draw.cells).T.reshape(-1, 1, 2) + _CELL
    return np.asarray(origin + size * corners.reshape(-1, 2).astype(np.float32), np.float32)
