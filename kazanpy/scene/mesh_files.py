"""A model file's triangles, as one mesh."""

from pathlib import Path

import numpy as np

from kazanpy.api.arguments import about
from kazanpy.api.space import dot, normal_matrix, normalize
from kazanpy.errors import SceneError
from kazanpy.scene.mesh import Mesh, join, surface


def read_mesh(path: Path, fit: bool) -> Mesh:
    from kazanpy.model import geometry, limits
    from kazanpy.model.files import read_parts

    placements = read_parts(path, materials=False).placements
    placements = [each for each in placements if each.primitive.indices[:, 2:].size]
    if not placements:
        raise SceneError(f"{path} has no triangles")
    with about(str(path)):
        primitives = [each.primitive for each in placements]
        vertices = sum(len(each.attributes["position"]) for each in primitives)
        limits.check_count("vertices", vertices, limits.MAX_VERTICES)
        faces = sum(len(each.indices) for each in primitives)
        limits.check_count("triangles", faces, limits.MAX_FACES)
    parts = []
    for primitive, matrix, _ in placements:
        given = primitive.attributes
        normal = given["normal"] if "normal" in given else geometry.smooth_normals(primitive)
        part = surface(
            geometry.moved(given["position"], matrix),
            normalize(dot(normal[:, None], normal_matrix(matrix)[:3, :3])),
            given.get("uv0", np.zeros((len(normal), 2))),
            primitive.indices[:, :: -1 if geometry.determinant(matrix) < 0 else 1],
            given.get("color"),
        )
        parts.append(part)
    mesh = join(parts)
    if fit:
        position = mesh.attributes["position"]
        low, high = position.min(axis=0), position.max(axis=0)
        position[:] = (2 * position - (low + high)) / ((high - low).max() or 1)
    return mesh
