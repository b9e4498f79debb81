"""Mesh files, read by trimesh. It is slow to import, so only scenes that name a file do."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import Floats, choose
from kazanpy.api.space import dot, normal_matrix, normalize
from kazanpy.errors import LimitError, SceneError
from kazanpy.scene.mesh import Mesh, join, surface

MAX_FILE_BYTES = 2 << 30

_KINDS = {f".{kind}": kind for kind in ("obj", "ply", "stl", "gltf", "glb")}


def read_mesh(path: Path, fit: bool) -> Mesh:
    kind = choose("the file's suffix", path.suffix, _KINDS)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LimitError(f"{path} is over {MAX_FILE_BYTES >> 30} GB, the limit for a mesh")
        data = path.read_bytes()
    except OSError as error:
        raise SceneError(f"cannot read {path}: {error.strerror}") from None
    try:
        parts = _read_parts(data, kind, path)
    except Exception as error:  # trimesh's parsers raise whatever a bad file leads them to.
        raise SceneError(f"{path} is not a valid {kind.upper()} file ({error})") from None
    if not parts:
        raise SceneError(f"{path} has no triangles")
    mesh = join(parts)
    if fit:
        position = mesh.attributes["position"]
        low, high = position.min(axis=0), position.max(axis=0)
        position[:] = (2 * position - (low + high)) / ((high - low).max() or 1)
    return mesh


def _tidy(data: bytes, kind: str) -> bytes:
    """Give trimesh its text as UTF-8 with no byte-order mark, and OBJ with plain spacing."""
    binary_stl = kind == "stl" and len(data) == 84 + 50 * int.from_bytes(data[80:84], "little")
    if kind == "glb" or binary_stl:
        return data
    end = max(data.find(b"end_header"), 0) if kind == "ply" else len(data)
    text = data[:end].decode("utf-8-sig", errors="replace")
    if kind == "obj":
        text = "".join(" ".join(line.split("#")[0].split()) + "\n" for line in text.splitlines())
    return text.encode() + data[end:]


def _read_parts(data: bytes, kind: str, path: Path) -> list[Mesh]:
    import trimesh

    scene = trimesh.load_scene(
        io.BytesIO(_tidy(data, kind)),
        file_type=kind,
        resolver=trimesh.resolvers.FilePathResolver(str(path)),
        process=False,
        skip_materials=kind == "obj",
    )
    parts = []
    # The order of trimesh's nodes changes from run to run, and would show where faces coincide.
    order = {name: index for index, name in enumerate(scene.geometry)}
    nodes = [scene.graph[node] for node in scene.graph.nodes_geometry]
    for matrix, name in sorted(nodes, key=lambda node: (order[node[1]], node[0].tolist())):
        part = scene.geometry[name]
        if isinstance(part, trimesh.Trimesh) and len(part.faces):
            parts.append(_convert(part, np.asarray(matrix, np.float64)))
    return parts


def _convert(part: Any, matrix: Floats) -> Mesh:
    position, faces = np.asarray(part.vertices, np.float64), np.asarray(part.faces)
    if faces.min() < 0 or faces.max() >= len(position):
        raise ValueError("a face names a vertex that is not there")
    # The public property would make up missing normals, with libm's arc cosine.
    given = part._cache["vertex_normals"]
    normal = _smooth_normals(position, faces, part) if given is None else np.asarray(given)
    uv = getattr(part.visual, "uv", None)
    uv = np.zeros((len(position), 2)) if uv is None else uv[:, :2] * (1, -1) + (0, 1)
    color = part.visual.vertex_colors / 255 if part.visual.kind == "vertex" else None
    linear = matrix[:3, :3]
    mirrored = dot(linear[0], np.cross(linear[1], linear[2])) < 0
    return surface(
        dot(position[:, None], linear) + matrix[:3, 3],
        normalize(dot(normal[:, None], normal_matrix(matrix)[:3, :3])),
        uv,
        faces[:, ::-1] if mirrored else faces,
        color,
    )


def _smooth_normals(position: Floats, faces: NDArray[Any], part: Any) -> Floats:
    """Weighted by area. Vertices that were split only for their `uv` share one normal."""
    shared = np.arange(len(position))
    if getattr(part.visual, "uv", None) is not None:
        shared = np.unique(position, axis=0, return_inverse=True)[1].ravel()
    a, b, c = position[faces.T]
    sums = np.zeros_like(position)
    np.add.at(sums, shared[faces], np.cross(b - a, c - a)[:, None])
    return sums[shared]
