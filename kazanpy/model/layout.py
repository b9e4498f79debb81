"""Parts as the shaders take them: floats near 1, whatever the model's size and place."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import Floats
from kazanpy.api.space import dot, normalize
from kazanpy.errors import SceneError
from kazanpy.model import coplanar
from kazanpy.model.geometry import cofactors, determinant, finite, moved, with_creased_normals
from kazanpy.model.joining import FACTORS, group
from kazanpy.model.limits import MAX_DRAWN_VERTICES, MAX_PLACEMENTS, check_count
from kazanpy.model.parts import Indices, Material, Placement, Primitive
from kazanpy.model.views import Sphere

PLACEMENT = np.dtype(
    [
        ("linear", "f4", (3, 4)),
        ("cofactors", "f4", (3, 4)),
        ("offset", "f4", 3),
        ("signed_id", "f4"),
        ("base", "f4", 4),
        ("emissive", "f4", 3),
        ("metallic", "f4"),
        ("roughness", "f4"),
        ("padding", "f4", 3),
    ]
)
"""As in placement.glsl. A matrix is three padded columns."""

_CHUNK = 1 << 18  # Vertices placed at once while measuring.
_FARTHEST = 1e150  # Lengths are squared.


class Shape(NamedTuple):
    """A primitive with the positions of each part measured from its own centre, in its own unit."""

    attributes: dict[str, NDArray[np.float32]]
    indices: NDArray[np.uint32]
    material: Material
    centres: Floats
    units: Floats
    points: Floats
    """The finite positions that are drawn, as they were given, in rows of x, y and z."""
    parts: Indices | None
    """Of those points, if the primitive is joined."""


class Batch(NamedTuple):
    """One draw: a shape, at a run of placements. A joined shape has one for each part."""

    shape: Shape
    mirrored: bool
    placements: range


_shapes: WeakKeyDictionary[Primitive, Shape] = WeakKeyDictionary()
"""So that models which share a primitive share its vertex buffers."""


def _power_of_two(lengths: Any) -> Any:
    """Near each length. Dividing by it rounds nothing."""
    return np.ldexp(1.0, np.frexp(lengths)[1])


def _shape(primitive: Primitive, part_count: int) -> Shape:
    position = primitive.attributes["position"]
    drawn = np.zeros(len(position), bool)
    drawn[primitive.indices] = True
    drawn &= np.isfinite(position).all(axis=1)
    points = np.ascontiguousarray(position[drawn].T, np.float64)
    parts = primitive.attributes["part"][drawn, 0] if "part" in primitive.attributes else None
    present, starts = ([0], [0]) if parts is None else np.unique(parts, return_index=True)
    low, high = box = np.zeros((2, part_count, 3))
    if points.size:
        low[present] = np.minimum.reduceat(points, starts, axis=1).T
        high[present] = np.maximum.reduceat(points, starts, axis=1).T
    if (reach := np.abs(box).max()) > _FARTHEST:
        raise SceneError(f"it has a coordinate of {reach:g}, which is too large; scale it down")
    centres, units = (low + high) / 2, _power_of_two((high - low).max(axis=1))
    if primitive.smooth and "normal" not in primitive.attributes:
        primitive = with_creased_normals(primitive)
    given = primitive.attributes
    attributes: dict[str, NDArray[Any]] = {
        name: given[name] for name in ("tangent", "color", "part") if name in given
    }
    part = given["part"][:, 0] if "part" in given else [0]
    attributes["position"] = (given["position"] - centres[part]) / units[part, None]
    if "normal" in given:
        attributes["normal"] = finite(normalize(given["normal"]))
    for name, (_, uv_set, transform) in primitive.material.maps.items():
        if (uv := given.get(f"uv{uv_set}")) is not None:
            rows = np.array(transform)
            attributes[f"{name}_uv"] = dot(uv[:, None], rows[:, :2]) + rows[:, 2]
    packed = {name: np.ascontiguousarray(each, np.float32) for name, each in attributes.items()}
    indices = np.ascontiguousarray(primitive.indices, np.uint32)
    return Shape(packed, indices, primitive.material, centres, units, points, parts)


class Layout:
    def __init__(self, placements: list[Placement]) -> None:
        check_count("placed meshes", len(placements), MAX_PLACEMENTS)
        drawn = sum(each.primitive.indices.size for each in placements)
        check_count("vertices to draw", drawn, MAX_DRAWN_VERTICES)
        with np.errstate(all="ignore"):
            self.batches, ordered = _batches(placements)
            if not ordered:
                raise SceneError("it has no triangles, lines or points at finite positions")
            matrices = np.array([each.matrix[:3] for each in ordered])
            self.bounds, self.sphere = _measure(self.batches, matrices)
            self.unit = float(_power_of_two(self.sphere.radius))
            centres, units = _for_each_placement(self.batches)
            linear = matrices[..., :3]
            self.centres = moved(centres, matrices)
            self.records = records = np.zeros(len(ordered), PLACEMENT)
            records["linear"][..., :3] = linear.swapaxes(1, 2) * (units / self.unit)[:, None, None]
            records["cofactors"][..., :3] = _near_one(cofactors(_near_one(linear))).swapaxes(1, 2)
            signs = np.where(determinant(matrices) < 0, -1, 1)
            records["signed_id"] = signs * [each.id for each in ordered]
            for name in FACTORS:
                records[name] = [getattr(each.primitive.material, name) for each in ordered]
            self.has_opposed_faces = self._find_opposed_faces()

    def _find_opposed_faces(self) -> bool:
        """Whether two faces that may look different, and are both drawn, lie back to back."""
        solids = [batch for batch in self.batches if batch.shape.indices.shape[1] == 3]
        if not any(batch.shape.material.double_sided for batch in solids):
            return False
        if len(self.records) == 1 and set(solids[0].shape.attributes) <= {"position", "normal"}:
            return False
        matrices = np.zeros((len(self.records), 3, 4))
        matrices[..., :3] = self.records["linear"][..., :3].swapaxes(1, 2)
        matrices[..., 3] = (self.centres - self.sphere.centre) / self.unit
        hashes = []
        for shape, mirrored, run in solids:
            position, own = shape.attributes["position"], matrices[run.start : run.stop]
            if shape.parts is None:  # A few instances stand for the rest.
                own = own[: min(max(_CHUNK // len(position), 1), 16)]
            else:
                own = own[None, shape.attributes["part"][:, 0].astype(np.int64)]
            faces = shape.indices[:, :: -1 if mirrored else 1]
            hashes += [coplanar.planes(moved(position, each), faces) for each in own]
        return coplanar.any_opposed(np.concatenate(hashes))


def _for_each_placement(batches: list[Batch]) -> tuple[Floats, Floats]:
    """The centre and the unit of what is placed there."""
    centres = [np.broadcast_to(shape.centres, (len(run), 3)) for shape, _, run in batches]
    units = [np.broadcast_to(shape.units, len(run)) for shape, _, run in batches]
    return np.concatenate(centres), np.concatenate(units)


def _near_one(matrices: Floats) -> Floats:
    largest: Floats = np.abs(matrices).max(axis=(1, 2), keepdims=True)
    return matrices / np.where(largest > 0, largest, 1.0)


def _batches(placements: list[Placement]) -> tuple[list[Batch], list[Placement]]:
    batches: list[Batch] = []
    ordered: list[Placement] = []
    for primitive, mirrored, own in group(placements):
        if primitive not in _shapes:
            _shapes[primitive] = _shape(
                primitive, len(own) if "part" in primitive.attributes else 1
            )
        if (shape := _shapes[primitive]).points.size:
            batches.append(Batch(shape, mirrored, range(len(ordered), len(ordered) + len(own))))
            ordered += own
    return batches, ordered


def _measure(batches: list[Batch], matrices: Floats) -> tuple[Floats, Sphere]:
    """The box around every vertex, and the least sphere about its centre."""

    def placed() -> Iterator[Floats]:
        for shape, _, run in batches:
            if shape.parts is not None:
                for start in range(0, len(shape.parts), _CHUNK):
                    own = matrices[run.start + shape.parts[start : start + _CHUNK]]
                    yield moved(shape.points.T[start : start + _CHUNK], own).T[None]
                continue
            step = max(_CHUNK // shape.points.shape[1], 1)
            for start in run[::step]:
                some = matrices[start : min(start + step, run.stop), :, None]
                yield dot(some[..., :3], shape.points.T) + some[..., 3]  # placement, axis, vertex

    boxes = np.array([(each.min(axis=(0, 2)), each.max(axis=(0, 2))) for each in placed()])
    bounds = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])
    centre = (bounds[0] + bounds[1]) / 2
    offsets = (each.swapaxes(1, 2) - centre for each in placed())
    radius = math.sqrt(max(dot(each, each).max() for each in offsets))
    if not math.isfinite(radius):
        raise SceneError("its transforms take it beyond the range of floats")
    return bounds, Sphere(centre, radius or 1.0)
