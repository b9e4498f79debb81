"""Built-in shapes. Seen from outside, faces run counter-clockwise, u rightwards and v down."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kazanpy.api.arguments import Floats, integer, number
from kazanpy.api.space import sine_cosine
from kazanpy.scene.mesh import Mesh, join, surface

MAX_SEGMENTS = 2048

X, Y, Z = np.eye(3)


def _grid(columns: int, rows: int) -> tuple[Floats, NDArray[np.int64]]:
    """The uv of each vertex, and the faces."""
    u, v = np.meshgrid(np.arange(columns + 1) / columns, np.arange(rows + 1) / rows)
    index = np.arange(u.size).reshape(u.shape)
    corners = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    faces = np.stack([corners[corner] for corner in (0, 1, 2, 0, 2, 3)], axis=-1)
    return np.column_stack([u.ravel(), v.ravel()]), faces


def _square(normal: Floats, up: Floats, distance: float = 0.0) -> Mesh:
    uv, faces = _grid(1, 1)
    across, down = 2 * uv[:, :1] - 1, 2 * uv[:, 1:] - 1
    position = distance * normal + across * np.cross(up, normal) - down * up
    return surface(position, np.tile(normal, (4, 1)), uv, faces)


def _lathe(segments: int, radius: ArrayLike, y: ArrayLike, out: ArrayLike, up: ArrayLike) -> Mesh:
    """A profile of points (radius, y) with normals (out, up), turned about y from the back."""
    profile = np.broadcast_arrays(radius, y, out, up)
    uv, faces = _grid(segments, len(profile[0]) - 1)
    radii, heights, outward, upward = (np.repeat(values, segments + 1) for values in profile)
    sine, cosine = sine_cosine(360 * uv[:, 0] - 180)
    position = np.column_stack([radii * sine, heights, radii * cosine])
    return surface(position, np.column_stack([outward * sine, upward, outward * cosine]), uv, faces)


def _segments(segments: int) -> int:
    return integer("segments", segments, 3, MAX_SEGMENTS)


def screen() -> Mesh:
    uv = np.array([[0.0, 0.0], [0.0, 2.0], [2.0, 0.0]])
    position = np.column_stack([2 * uv - 1, np.zeros(3)])
    return surface(position, np.tile(Z, (3, 1)), uv, np.arange(3))


def quad() -> Mesh:
    return _square(Z, Y)


def plane() -> Mesh:
    return _square(Y, -Z)


def cube() -> Mesh:
    sides = [(X, Y), (-X, Y), (Y, -Z), (-Y, Z), (Z, Y), (-Z, Y)]
    return join([_square(normal, up, 1.0) for normal, up in sides])


def sphere(segments: int = 48) -> Mesh:
    rings = max(_segments(segments) // 2, 2)
    sine, cosine = sine_cosine(180 * np.arange(rings + 1) / rings)
    return _lathe(segments, sine, cosine, sine, cosine)


def cylinder(segments: int = 48) -> Mesh:
    top = _lathe(_segments(segments), [0, 1], 1, 0, 1)
    return join([top, _lathe(segments, 1, [1, -1], 1, 0), _lathe(segments, [1, 0], -1, 0, -1)])


def torus(segments: int = 48, thickness: float = 0.35) -> Mesh:
    rings, tube = max(_segments(segments) // 2, 3), number("thickness", thickness)
    sine, cosine = sine_cosine(360 * np.arange(rings + 1) / rings - 90)
    return _lathe(segments, 1 + tube * sine, tube * cosine, sine, cosine)


SHAPES: dict[str, Callable[..., Mesh]] = {
    shape.__name__: shape for shape in (screen, quad, plane, cube, sphere, cylinder, torus)
}
