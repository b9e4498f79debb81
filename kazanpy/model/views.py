"""Where the camera is, what it sees, and where the light comes from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kazanpy.api.arguments import Floats, array, brief, choose, number, vector
from kazanpy.api.space import Camera, dot, normalize, product, sine_cosine, transform
from kazanpy.errors import LimitError, UsageError
from kazanpy.model.geometry import determinant
from kazanpy.model.limits import MAX_LIGHTS

_FIELD_OF_VIEW = 35.0  # Degrees across the shorter side.
_MARGIN = 1.04
_AZIMUTH, _ELEVATION = 30.0, 20.0
_LIGHTS = (((-0.45, 0.65, 0.6), 2.0), ((0.8, 0.1, 0.5), 0.5))  # In the camera's own axes.
_NEAREST = 2.0**-20  # Of the farthest distance. Clipping in floats cannot place a nearer plane.

_UPRIGHT = {  # Rotations that take y to each axis.
    "x": (0, 0, -90),
    "y": (0, 0, 0),
    "z": (90, 0, 0),
    "_x": (0, 0, 90),
    "_y": (180, 0, 0),
    "_z": (-90, 0, 0),
}


class _Convention(NamedTuple):
    axes: tuple[int, ...]
    """What turns the columns of a pose into OpenGL's, and back."""
    corner: float
    """How far the picture's corner is before the origin of pixel coordinates."""


_CONVENTIONS = {
    "opengl": _Convention((1, 1, 1, 1), 0.0),
    "opencv": _Convention((1, -1, -1, 1), 0.5),
}


class Sphere(NamedTuple):
    centre: Floats
    radius: float


class View(NamedTuple):
    size: tuple[int, int]
    pose: Floats
    """Camera to world. The camera looks down -z, with y up."""
    lens: Floats
    """K, for y down and an origin at the corner. If orthographic, it is in pixels per unit."""
    orthographic: bool
    up: Floats
    convention: _Convention

    def stated(self) -> tuple[Floats, Floats | None]:
        """The pose and intrinsics, in the caller's convention."""
        lens = self.lens.copy()
        lens[:2, 2] -= self.convention.corner
        return self.pose * self.convention.axes, None if self.orthographic else lens

    def projection(self, sphere: Sphere, unit: float) -> Floats:
        """To clip space, from offsets to the eye that are measured in `unit`.

        Depth runs from 1 at the near plane down to 0. In perspective that is infinitely far away,
        and a float's depth then has the same relative precision at any distance.
        """
        (fx, skew, cx), (_, fy, cy) = self.lens[:2] / np.array(self.size)[:, None] * 2
        middle = float(dot(self.pose[:3, 3] - sphere.centre, self.pose[:3, 2])) / unit
        reach = 1.01 * sphere.radius / unit + abs(middle) * _NEAREST
        if self.orthographic:
            near = max(middle - reach, 0.0)
            far = near + 2 * reach
            depth = [0, 0, 1 / (far - near), far / (far - near)]
            rows = [[fx * unit, 0, 0, 0], [0, -fy * unit, 0, 0], depth, [0, 0, 0, 1]]
        else:
            near = max((middle - reach) / 2, (abs(middle) + reach) * _NEAREST)
            rows = [[fx, -skew, 1 - cx, 0], [0, -fy, 1 - cy, 0], [0, 0, 0, near], [0, 0, -1, 0]]
        rotation = np.eye(4)
        rotation[:3, :3] = self.pose[:3, :3].T
        return product(np.array(rows, np.float64), rotation)


def choose_view(
    sphere: Sphere,
    size: tuple[int, int],
    *,
    turn: float,
    up: str,
    pose: ArrayLike | None,
    intrinsics: ArrayLike | None,
    convention: str,
    camera: Camera | None,
) -> View:
    rules = choose("convention", convention, _CONVENTIONS)
    upright = transform(rotate=_upright(up))
    orthographic = False
    if camera is not None:
        if pose is not None or intrinsics is not None:
            raise UsageError("give `camera`, or `pose` and `intrinsics`, but not both")
        placed, lens, orthographic = _from_camera(camera, size)
    else:
        lens = _default_lens(size) if intrinsics is None else _lens(intrinsics, rules.corner)
        placed = (
            _framing(sphere, size, lens, upright) if pose is None else _rigid(pose) * rules.axes
        )
    if number("turn", turn) % 360:
        # The model seems to turn counter-clockwise from above, as the camera goes the other way.
        orbit = product(product(upright, transform(rotate=(0, -turn, 0))), upright.T)
        placed[:3, 3] -= sphere.centre
        placed = product(orbit, placed)
        placed[:3, 3] += sphere.centre
    return View(size, placed, lens, orthographic, upright[:3, 1], rules)


def _upright(up: object) -> tuple[int, ...]:
    if (name := str(up).lower().removeprefix("+").replace("-", "_")) not in _UPRIGHT:
        raise UsageError(f'`up` must be an axis, such as "y", "z" or "-y", not {brief(up)}')
    return _UPRIGHT[name]


def _centred_lens(size: tuple[int, int], focal: float) -> Floats:
    return np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])


def _default_lens(size: tuple[int, int]) -> Floats:
    sine, cosine = sine_cosine(_FIELD_OF_VIEW / 2)
    return _centred_lens(size, float(min(size) / 2 * cosine / sine))


def _lens(intrinsics: ArrayLike, corner: float) -> Floats:
    lens = array("intrinsics", intrinsics).astype(np.float64)
    if lens.shape == (4,):
        lens = np.array([[lens[0], 0, lens[2]], [0, lens[1], lens[3]], [0, 0, 1]])
    if lens.shape != (3, 3) or not np.isfinite(lens).all() or np.tril(lens, -1).any():
        raise UsageError(
            "`intrinsics` must be (fx, fy, cx, cy), or [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], "
            f"not {brief(intrinsics)}"
        )
    if min(lens[0, 0], lens[1, 1]) <= 0 or lens[2, 2] != 1:
        raise UsageError(
            "`intrinsics` needs fx and fy above 0, and 1 in the last place of a matrix"
        )
    lens[:2, 2] += corner
    return lens


def affine(what: str, value: ArrayLike) -> Floats:
    matrix = array(what, value).astype(np.float64)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        raise UsageError(f"`{what}` must be a 4x4 matrix of finite numbers, not {brief(value)}")
    if np.abs(matrix[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise UsageError(f"the last row of `{what}` must be 0, 0, 0, 1. Is it transposed?")
    matrix[3] = 0, 0, 0, 1
    return matrix


def _rigid(pose: ArrayLike) -> Floats:
    matrix = affine("pose", pose)
    axes = matrix[:3, :3]
    # Loose enough for a rotation that was typed to two or three places.
    if np.abs(product(axes.T, axes) - np.eye(3)).max() > 0.02 or determinant(matrix) < 0:
        raise UsageError("`pose` must only rotate and move, but it scales, shears or mirrors")
    return matrix


def _from_camera(camera: Camera, size: tuple[int, int]) -> tuple[Floats, Floats, bool]:
    if not isinstance(camera, Camera):
        raise UsageError(f"`camera` must be a kazanpy.Camera, not {brief(camera)}; or use `pose`")
    pose, projection = np.eye(4), camera.projection(1)
    pose[:3, :3], pose[:3, 3] = camera.view()[:3, :3].T, camera.position
    return pose, _centred_lens(size, projection[0, 0] * size[1] / 2), bool(projection[3, 3])


def _framing(sphere: Sphere, size: tuple[int, int], lens: Floats, upright: Floats) -> Floats:
    """The whole sphere is in view, and so the model is, however it turns."""
    room = np.minimum(lens[:2, 2], size - lens[:2, 2]) / lens.diagonal()[:2]
    if (tangent := room.min()) <= 0:
        raise UsageError(f"`intrinsics` has its centre outside the picture of {size}; give `size`")
    distance = _MARGIN * sphere.radius * np.sqrt(1 + tangent * tangent) / tangent
    pose = product(upright, transform(rotate=(-_ELEVATION, _AZIMUTH, 0)))
    pose[:3, 3] = sphere.centre + distance * pose[:3, 2]
    return pose


def choose_lights(view: View, lights: Sequence[Any] | None) -> Floats:
    """For each, the direction to it and its colour."""
    if lights is None:
        lights = [(dot(view.pose[:3, :3], np.array(to)), power) for to, power in _LIGHTS]
    pairs = isinstance(lights, Sequence) and all(
        isinstance(light, Sequence) and len(light) == 2 for light in lights
    )
    if not pairs:
        raise UsageError(f"`lights` must be a list of (direction, colour), not {brief(lights)}")
    if len(lights) > MAX_LIGHTS:
        raise LimitError(f"there are {len(lights)} `lights`, and the limit is {MAX_LIGHTS}")
    rows = [
        (normalize(np.array(vector("a light's direction", to, 3))), radiance("its colour", color))
        for to, color in lights
    ]
    return np.array(rows, np.float64).reshape(-1, 2, 3)


def radiance(what: str, value: Any) -> tuple[float, ...]:
    return vector(what, value, 3) if array(what, value).ndim else (number(what, value),) * 3
