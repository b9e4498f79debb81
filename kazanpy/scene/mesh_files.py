"""A mesh file's triangles, as one mesh.

A scene can see the order of vertices and triangles, and stored scenes rely on trimesh's. So the
readers in `model`, whose order differs, take only the files that trimesh refuses or misreads.
"""

import warnings
from pathlib import Path

import numpy as np

from kazanpy.api.arguments import about, choose
from kazanpy.api.space import dot, normal_matrix, normalize
from kazanpy.device.limits import check_total
from kazanpy.errors import SceneError, UnsupportedError
from kazanpy.model import geometry
from kazanpy.model.files import READERS, read_parts
from kazanpy.model.parts import Placement
from kazanpy.model.references import read_file
from kazanpy.scene.mesh import Mesh, join, surface

_VERTEX_BYTES, _INDEX_BYTES = 48, 4


def read_mesh(path: Path, fit: bool) -> Mesh:
    placements = [each for each in _placements(path) if each.primitive.indices[:, 2:].size]
    if not placements:
        raise SceneError(f"{path} has no triangles")
    size = sum(
        _VERTEX_BYTES * len(each.attributes["position"]) + _INDEX_BYTES * each.indices.size
        for each, _, _ in placements
    )
    check_total(str(path), 2 * size)  # The parts, and their join.
    mesh = join([_surface(each) for each in placements])
    if fit:
        position = mesh.attributes["position"]
        low, high = position.min(axis=0), position.max(axis=0)
        position[:] = (2 * position - (low + high)) / ((high - low).max() or 1)
    return mesh


def _placements(path: Path) -> list[Placement]:
    from kazanpy.scene.trimesh_files import TrimeshFile  # trimesh is slow to import.

    with about(str(path)):
        choose("the suffix", path.suffix, READERS)
        file = TrimeshFile(read_file(path), path)

    def by_trimesh() -> list[Placement]:
        try:
            with np.errstate(all="ignore"):
                return file.placements()
        except Exception:  # `read_parts` says better what is wrong.
            return []

    if not file.is_misread:
        return by_trimesh() or read_parts(path, materials=False).placements
    try:
        return read_parts(path, materials=False).placements
    except (SceneError, UnsupportedError) as error:
        if not (placements := by_trimesh()):
            raise
        warnings.warn(f"{error}. Its mesh may be incomplete.", stacklevel=2)
        return placements


def _surface(placement: Placement) -> Mesh:
    primitive, matrix, _ = placement
    given = primitive.attributes
    normal = given["normal"] if "normal" in given else geometry.smooth_normals(primitive)
    return surface(
        geometry.moved(given["position"], matrix),
        normalize(dot(normal[:, None], normal_matrix(matrix)[:3, :3])),
        given.get("uv0", np.zeros((len(normal), 2))),
        primitive.indices[:, :: -1 if geometry.determinant(matrix) < 0 else 1],
        given.get("color"),
    )
