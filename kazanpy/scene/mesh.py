"""Meshes: named vertex attributes, and indices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import Floats
from kazanpy.errors import SceneError

LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Mesh:
    attributes: dict[str, NDArray[Any]]
    indices: NDArray[Any] | None = None


def check_coordinates(what: str, values: NDArray[Any]) -> None:
    if (reach := np.abs(values[np.isfinite(values)], dtype=float).max(initial=0)) > LARGEST:
        raise SceneError(
            f"{what} has a coordinate of {reach:g}, beyond the range of 32-bit floats; "
            "scale it down"
        )


def surface(
    position: Floats, normal: Floats, uv: Floats, faces: NDArray[Any], color: Floats | None = None
) -> Mesh:
    """A mesh with the four attributes that every shape and file has."""
    color = np.ones((len(position), 4)) if color is None else color
    attributes = {"position": position, "normal": normal, "uv": uv, "color": color}
    return Mesh(
        {name: np.ascontiguousarray(values, np.float32) for name, values in attributes.items()},
        faces.astype(np.uint32).ravel(),
    )


def join(meshes: list[Mesh]) -> Mesh:
    """Surfaces as one."""
    indices, start = [], 0
    for mesh in meshes:
        assert mesh.indices is not None
        indices.append(mesh.indices + start)
        start += len(mesh.attributes["position"])
    return Mesh(
        {
            name: np.concatenate([mesh.attributes[name] for mesh in meshes])
            for name in meshes[0].attributes
        },
        np.concatenate(indices),
    )
