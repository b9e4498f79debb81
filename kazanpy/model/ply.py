"""What PLY's elements mean: meshes, with colours by vertex or by face, and point clouds."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.texture import Texture
from kazanpy.errors import UnsupportedError
from kazanpy.model.geometry import triangulate
from kazanpy.model.parts import (
    Indices,
    Map,
    Material,
    Parts,
    Primitive,
    check_indices,
    one_object,
    plain_material,
    with_alpha,
)
from kazanpy.model.ply_elements import Column, read_elements
from kazanpy.model.references import WITHOUT_MATERIALS, open_image

_SPELLINGS = {
    "position": ["x y z"],
    "normal": ["nx ny nz", "normal_x normal_y normal_z"],
    "uv0": ["s t", "u v", "texture_u texture_v"],
    "color": [
        "red green blue alpha",
        "red green blue",
        "diffuse_red diffuse_green diffuse_blue",
        "r g b a",
        "r g b",
    ],
}


def read(data: bytes, path: Path, materials: bool) -> Parts:
    tables, comments = read_elements(data, path)
    attributes, faces = _attributes(tables.get("vertex", {})), tables.get("face", {})
    if not tables.get("vertex"):
        return one_object(path.stem)
    if "position" not in attributes:
        raise ValueError("it has no vertices with `x`, `y` and `z`")
    indices: Indices
    if faces:
        attributes, indices = _polygons(attributes, faces)
    elif strips := tables.get("tristrips"):
        indices = _strips(strips["vertex_indices"])
    elif edges := tables.get("edge"):
        indices = np.stack([edges["vertex1"].values, edges["vertex2"].values], axis=1)
    else:
        indices = np.arange(len(attributes["position"]), dtype=np.uint32)[:, None]
    material = plain_material(attributes.get("color"))
    files = [each[12:].strip() for each in comments if each.lower().startswith("texturefile")]
    if "uv0" in attributes:
        attributes["uv0"] = attributes["uv0"] * (1, -1) + (0, 1)
        if files and materials:
            if len(files) > 1:
                raise UnsupportedError(f"it has several textures; use glTF, or {WITHOUT_MATERIALS}")
            material = Material(
                maps={"base": Map(Texture(open_image(path.parent, files[0], True)))}
            )
    smooth = indices.shape[1] == 3
    return one_object(path.stem, Primitive(attributes, indices, material, smooth))


def _attributes(table: dict[str, Column]) -> dict[str, NDArray[Any]]:
    found: dict[str, NDArray[Any]] = {}
    for name, spellings in _SPELLINGS.items():
        for keys in map(str.split, spellings):
            if name not in found and all(key in table for key in keys):
                found[name] = np.stack([table[key].values for key in keys], axis=1)
    if (colors := found.get("color")) is not None:
        in_bytes = colors.dtype.kind == "f" and colors.max() > 1.5
        found["color"] = with_alpha(colors / 255 if in_bytes else colors)
    return found


def _polygons(
    attributes: dict[str, NDArray[Any]], faces: dict[str, Column]
) -> tuple[dict[str, NDArray[Any]], Indices]:
    corners, sizes = faces.get("vertex_index") or faces["vertex_indices"]
    if sizes is None:
        raise ValueError("its faces' `vertex_indices` is not a list")
    corners = corners.astype(np.int64)
    check_indices(corners, len(attributes["position"]))
    triangles = triangulate(attributes["position"][corners].astype(np.float64), sizes)[0]
    own = {}
    if (colors := _attributes(faces).get("color")) is not None and "color" not in attributes:
        own["color"] = np.repeat(colors, sizes, axis=0)
    if "texcoord" in faces and len(faces["texcoord"].values) == 2 * len(corners):
        own["uv0"] = faces["texcoord"].values.reshape(-1, 2)
    if not own:
        return attributes, corners[triangles].astype(np.uint32)
    return {name: values[corners] for name, values in attributes.items()} | own, triangles


def _strips(column: Column) -> Indices:
    """Within a list, -1 starts another strip."""
    if column.sizes is None:
        raise ValueError("its strips are not lists")
    values = np.insert(column.values.astype(np.int64), np.cumsum(column.sizes), -1)
    places = np.arange(len(values))
    is_odd = (places - np.maximum.accumulate(np.where(values < 0, places + 1, 0))) % 2 == 1
    rows = np.stack([values[:-2], values[1:-1], values[2:]], axis=1)
    rows = np.where(is_odd[:-2, None], rows[:, [0, 2, 1]], rows)
    return rows[(rows >= 0).all(axis=1)]
