"""Parts as the shaders take them: floats near 1, whatever the model's size and place."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import Floats
from kazanpy.api.space import dot, normalize
from kazanpy.errors import SceneError
from kazanpy.model.geometry import cofactors, determinant, finite, with_creased_normals
from kazanpy.model.limits import MAX_DRAWN_VERTICES, MAX_PLACEMENTS, check_count
from kazanpy.model.parts import Material, Placement, Primitive
from kazanpy.model.views import Sphere

PLACEMENT = np.dtype(
    [
        ("linear", "f4", (3, 4)),
        ("cofactors", "f4", (3, 4)),
        ("offset", "f4", 3),
        ("signed_id", "f4"),
    ]
)
"""As in model.vert. A matrix is three padded columns."""

_CHUNK = 1 << 18  # Vertices placed at once while measuring.


class Shape(NamedTuple):
    """A primitive with its positions measured from `centre`, in `unit`."""

    attributes: dict[str, NDArray[np.float32]]
    indices: NDArray[np.uint32]
    material: Material
    centre: Floats
    unit: float
    points: Floats
    """The finite positions that are drawn, as they were given, in rows of x, y and z."""


class Batch(NamedTuple):
    """One draw: a shape, at a run of placements."""

    shape: Shape
    mirrored: bool
    placements: range


_shapes: WeakKeyDictionary[Primitive, Shape] = WeakKeyDictionary()
"""So that models which share a primitive share its vertex buffers."""


def _power_of_two(length: float) -> float:
    """Near `length`. Dividing by it rounds nothing."""
    return math.ldexp(1.0, math.frexp(length)[1])


def _shape(primitive: Primitive) -> Shape:
    position = primitive.attributes["position"]
    drawn = np.zeros(len(position), bool)
    drawn[primitive.indices] = True
    points = np.ascontiguousarray(position[drawn & np.isfinite(position).all(axis=1)].T, np.float64)
    low, high = (points.min(axis=1), points.max(axis=1)) if points.size else np.zeros((2, 3))
    centre, unit = (low + high) / 2, _power_of_two((high - low).max())
    if primitive.smooth and "normal" not in primitive.attributes:
        primitive = with_creased_normals(primitive)
    given = primitive.attributes
    attributes: dict[str, NDArray[Any]] = {
        name: given[name] for name in ("tangent", "color") if name in given
    }
    attributes["position"] = (given["position"] - centre) / unit
    if "normal" in given:
        attributes["normal"] = finite(normalize(given["normal"]))
    for name, (_, uv_set, transform) in primitive.material.maps.items():
        if (uv := given.get(f"uv{uv_set}")) is not None:
            rows = np.array(transform)
            attributes[f"{name}_uv"] = dot(uv[:, None], rows[:, :2]) + rows[:, 2]
    packed = {name: np.ascontiguousarray(each, np.float32) for name, each in attributes.items()}
    indices = np.ascontiguousarray(primitive.indices, np.uint32)
    return Shape(packed, indices, primitive.material, centre, unit, points)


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
        self.unit = _power_of_two(self.sphere.radius)
        shapes = [batch.shape for batch in self.batches for _ in batch.placements]
        linear, centres = matrices[..., :3], np.array([shape.centre for shape in shapes])
        self.centres = dot(linear, centres[:, None]) + matrices[..., 3]
        scales = np.array([shape.unit for shape in shapes]) / self.unit
        self.records = records = np.zeros(len(ordered), PLACEMENT)
        records["linear"][..., :3] = linear.swapaxes(1, 2) * scales[:, None, None]
        records["cofactors"][..., :3] = _near_one(cofactors(_near_one(linear))).swapaxes(1, 2)
        signs = np.where(determinant(matrices) < 0, -1, 1)
        records["signed_id"] = signs * [each.id for each in ordered]


def _near_one(matrices: Floats) -> Floats:
    largest: Floats = np.abs(matrices).max(axis=(1, 2), keepdims=True)
    return matrices / np.where(largest > 0, largest, 1.0)


def _batches(placements: list[Placement]) -> tuple[list[Batch], list[Placement]]:
    groups: dict[tuple[Primitive, bool], list[Placement]] = defaultdict(list)
    mirrors = determinant(np.array([each.matrix for each in placements]).reshape(-1, 4, 4)) < 0
    for each, mirrored in zip(placements, mirrors.tolist(), strict=True):
        groups[each.primitive, mirrored].append(each)
    batches: list[Batch] = []
    ordered: list[Placement] = []
    for (primitive, mirrored), group in groups.items():
        if primitive not in _shapes:
            _shapes[primitive] = _shape(primitive)
        if (shape := _shapes[primitive]).points.size:
            batches.append(Batch(shape, mirrored, range(len(ordered), len(ordered) + len(group))))
            ordered += group
    return batches, ordered


def _measure(batches: list[Batch], matrices: Floats) -> tuple[Floats, Sphere]:
    """The box around every vertex, and the least sphere about its centre."""

    def placed() -> Iterator[Floats]:
        for shape, _, run in batches:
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
