"""What PLY's elements mean: meshes, with colours by vertex or by face, and point clouds."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.texture import Texture
from kazanpy.errors import UnsupportedError
from kazanpy.model.geometry import smooth_normals, triangulate
from kazanpy.model.order import ordered_triangles, ordered_vertices
from kazanpy.model.parts import (
    Indices,
    Map,
    Material,
    Parts,
    Primitive,
    check_indices,
    fractions,
    one_object,
    plain_material,
    with_alpha,
)
from kazanpy.model.ply_elements import Column, read_elements
from kazanpy.model.references import WITHOUT_MATERIALS, open_image

_Attributes = dict[str, NDArray[Any]]

_SPELLINGS = {
    "position": ["x y z"],
    "normal": ["nx ny nz", "normal_x normal_y normal_z"],
    "uv0": ["s t", "u v", "texture_u texture_v"],
    "color": [
        "red green blue alpha",
        "red green blue",
        "diffuse_red diffuse_green diffuse_blue diffuse_alpha",
        "diffuse_red diffuse_green diffuse_blue",
        "r g b a",
        "r g b",
    ],
}


def read(data: bytes, path: Path, materials: bool, for_scene: bool) -> Parts:
    tables, comments, is_text = read_elements(data, path)
    attributes, faces = _attributes(tables.get("vertex", {})), tables.get("face", {})
    if not tables.get("vertex"):
        return one_object(path.stem)
    if "position" not in attributes:
        raise ValueError("it has no vertices with `x`, `y` and `z`")
    indices: Indices
    if faces:
        if (sizes := _corners(faces).sizes) is not None and (short := (sizes < 3).sum()):
            warnings.warn(f"{path}: {short:,} faces have too few corners to draw", stacklevel=2)
        attributes, indices = _polygons(attributes, faces, for_scene, is_text)
    elif strips := tables.get("tristrips"):
        indices = _strips(strips["vertex_indices"])
    elif edges := tables.get("edge"):
        attributes, indices = _edges(attributes, edges)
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


def _attributes(table: dict[str, Column]) -> _Attributes:
    found: _Attributes = {}
    for name, spellings in _SPELLINGS.items():
        for keys in map(str.split, spellings):
            if name not in found and all(key in table for key in keys):
                columns = [table[key].values for key in keys]
                found[name] = _colors(columns) if name == "color" else np.stack(columns, axis=1)
    return found


def _colors(channels: list[NDArray[Any]]) -> NDArray[np.float32]:
    """Each channel has its own type. Floats run to 1, unless some plainly run to 255."""
    channels = [np.nan_to_num(each, nan=1, posinf=1, neginf=0) for each in channels]
    in_bytes = [each.dtype.kind == "f" and each.max() > 1.5 for each in channels]
    in_bytes[:3] = [any(in_bytes[:3])] * 3
    scaled = [
        fractions(each / 255 if is_bytes and each.dtype.kind == "f" else each)
        for each, is_bytes in zip(channels, in_bytes, strict=True)
    ]
    return with_alpha(np.stack(scaled, axis=1))


def _corners(faces: dict[str, Column]) -> Column:
    return faces.get("vertex_index") or faces["vertex_indices"]


def _polygons(
    attributes: _Attributes, faces: dict[str, Column], for_scene: bool, is_text: bool
) -> tuple[_Attributes, Indices]:
    corners, sizes = _corners(faces)
    if sizes is None:
        raise ValueError("its faces' `vertex_indices` is not a list")
    corners = corners.astype(np.int64)
    check_indices(corners, len(attributes["position"]))
    triangles = triangulate(attributes["position"][corners].astype(np.float64), sizes)[0]
    if for_scene and (is_text or (sizes == 4).all()):
        triangles = ordered_triangles(triangles, sizes, by_size=True)
    own = {}
    if (colors := _attributes(faces).get("color")) is not None and "color" not in attributes:
        own["color"] = np.repeat(colors, sizes, axis=0)
    if "texcoord" in faces and len(faces["texcoord"].values) == 2 * len(corners):
        own["uv0"] = faces["texcoord"].values.reshape(-1, 2)
    if not own and not (for_scene and "uv0" in attributes):
        return attributes, corners[triangles].astype(np.uint32)
    if not for_scene:
        return {name: values[corners] for name, values in attributes.items()} | own, triangles
    if not {"normal", "uv0"} & {*attributes, *own}:  # A change of colour is to leave no crease.
        shape = Primitive({"position": attributes["position"]}, corners[triangles])
        attributes = attributes | {"normal": smooth_normals(shape)}
    used = triangles.ravel()
    firsts, vertices = ordered_vertices(np.column_stack([corners, *own.values()])[used], 0 * used)
    split = {name: values[corners[used[firsts]]] for name, values in attributes.items()}
    split |= {name: values[used[firsts]] for name, values in own.items()}
    return split, vertices.reshape(-1, 3)


def _edges(attributes: _Attributes, edges: dict[str, Column]) -> tuple[_Attributes, Indices]:
    ends = np.stack([edges["vertex1"].values, edges["vertex2"].values], axis=1).astype(np.int64)
    if (colors := _attributes(edges).get("color")) is None:
        return attributes, ends
    check_indices(ends, len(attributes["position"]))
    split = {name: values[ends.ravel()] for name, values in attributes.items()}
    return split | {"color": np.repeat(colors, 2, axis=0)}, np.arange(ends.size).reshape(-1, 2)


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
