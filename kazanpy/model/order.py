"""The order of vertices and triangles in a scene's mesh.

A scene's shaders can see it, so it must not change. It is that of trimesh, which once read these
files; docs/scenes.md states it.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.model.geometry import distinct
from kazanpy.model.parts import Indices


def ordered_triangles(
    triangles: Indices, sizes: Indices, by_size: NDArray[np.bool_] | bool, owners: Indices | int = 0
) -> Indices:
    """Rearranges what `triangulate` gives for polygons of these sizes, in order of their owners.

    A quad's second half starts at its third corner. `by_size` puts an owner's triangles first, then
    its quads' first halves, then their second halves, and then what larger polygons became.
    """
    counts, is_quad = np.maximum(sizes - 2, 0), sizes == 4
    ranks = np.repeat(4 * owners + by_size * np.select([sizes == 3, is_quad], [0, 1], 3), counts)
    seconds = (np.cumsum(counts) - 1)[is_quad]
    ranks[seconds] += (is_quad & by_size)[is_quad]
    triangles = triangles.copy()
    triangles[seconds] = triangles[seconds][:, [1, 2, 0]]
    return triangles[np.argsort(ranks, kind="stable")]


def ordered_vertices(corners: NDArray[Any], owners: Indices) -> tuple[Indices, Indices]:
    """As `distinct`, in order of owner and then of the first column: the file's positions."""
    firsts, vertices = distinct(np.column_stack([corners, owners]))
    positions, ends = corners[firsts, 0].astype(np.int64), np.cumsum(np.bincount(owners[firsts]))
    # Not a stable sort, since trimesh's is not.
    runs = [start + positions[start:end].argsort() for start, end in pairwise([0, *ends])]
    order = np.concatenate([np.zeros(0, np.int64), *runs])
    return firsts[order], np.argsort(order)[vertices]
