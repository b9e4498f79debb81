"""glTF 2.0's nodes and meshes.

trimesh reads glTF too, but drops samplers, tangents, second uv sets, sparse accessors, skins,
morphs, instances and fans, and the uv of a mesh that has no material.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import Floats
from kazanpy.api.space import dot, normalize, product
from kazanpy.model.geometry import cofactors, determinant
from kazanpy.model.gltf_document import Document, Json, extension, numbers
from kazanpy.model.gltf_materials import Materials
from kazanpy.model.limits import MAX_PLACEMENTS, check_count
from kazanpy.model.parts import CLAY, IN_PLACE, Indices, Parts, Placement, Primitive, with_alpha

_ATTRIBUTES = {"POSITION": 3, "NORMAL": 3, "TANGENT": 4}
_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def _strip(indices: Indices) -> Indices:
    rows = np.stack([indices[:-2], indices[1:-1], indices[2:]], axis=1)
    rows[1::2] = rows[1::2, [0, 2, 1]]
    return rows


_MODES: dict[int, Callable[[Indices], Indices]] = {
    0: lambda i: i[:, None],
    1: lambda i: i[: len(i) // 2 * 2].reshape(-1, 2),
    2: lambda i: np.stack([i, np.roll(i, -1)], axis=1),
    3: lambda i: np.stack([i[:-1], i[1:]], axis=1),
    4: lambda i: i[: len(i) // 3 * 3].reshape(-1, 3),
    5: _strip,
    6: lambda i: np.stack([i[1:-1], i[2:], np.broadcast_to(i[:1], i[2:].shape)], axis=1),
}


def read(data: bytes, path: Path, materials: bool, for_scene: bool) -> Parts:
    return _Reader(Document(data, path, materials, for_scene), materials, for_scene).parts()


def _matrices(translation: Floats, rotation: Floats, scale: Floats) -> Floats:
    """One for each row of the arguments."""
    x, y, z, w = normalize(rotation).T
    turn = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]
    result = np.tile(np.eye(4), (max(len(translation), len(rotation), len(scale)), 1, 1))
    result[:, :3, :3] = np.moveaxis(np.array(turn), 2, 0) * scale[:, None]
    result[:, :3, 3] = translation
    return result


def _local_matrices(nodes: list[Json]) -> Floats:
    plain = [{} if "matrix" in node else node for node in nodes]
    steps = (
        np.array([numbers(node, key, *rest) for node in plain], np.float64).reshape(-1, len(rest))
        for key, rest in _REST.items()
    )
    matrices = _matrices(*steps)
    for matrix, node in zip(matrices, nodes, strict=True):
        if "matrix" in node:
            matrix[:] = np.reshape(numbers(node, "matrix", *[0] * 16), (4, 4)).T
    return matrices


class _Reader:
    def __init__(self, document: Document, materials: bool, for_scene: bool) -> None:
        self._document, self._for_scene = document, for_scene
        self._materials = Materials(document) if materials else None
        self._meshes: dict[object, list[tuple[Json, Primitive]]] = {}
        nodes = document.root.get("nodes", [])
        check_count("nodes", len(nodes), MAX_PLACEMENTS)
        self._local = _local_matrices(nodes)
        children = {child for node in nodes for child in node.get("children", [])}
        self._roots = [index for index in range(len(nodes)) if index not in children]
        self._world = self._walk(self._roots)

    def parts(self) -> Parts:
        document, parts = self._document, Parts([], [])
        shown = self._world
        if document.root.get("scenes"):
            roots = document.item("scenes", document.root.get("scene", 0)).get("nodes", [])
            shown = shown if roots == self._roots else self._walk(roots)
        ranks: list[tuple[int, int, list[Any]]] = []
        for index in sorted(shown):
            if "mesh" not in (node := document.item("nodes", index)):
                continue
            mesh = document.item("meshes", node["mesh"])
            parts.names.append(str(node.get("name") or mesh.get("name") or f"node {index}"))
            primitives = self._primitives(node, mesh)
            # A skin's joints place its mesh, and the node's own transform is ignored.
            matrices = [IN_PLACE] if "skin" in node else self._instances(node, shown[index])
            total = len(parts.placements) + len(primitives) * len(matrices)
            check_count("placed meshes", total, MAX_PLACEMENTS)
            id = len(parts.names)
            parts.placements.extend(Placement(p, m, id) for p in primitives for m in matrices)
            if self._for_scene:
                place = shown[index].tolist()
                ranks += [
                    (node["mesh"], at, place) for at in range(len(primitives)) for _ in matrices
                ]
        if self._for_scene:
            order = sorted(range(len(ranks)), key=ranks.__getitem__)
            return Parts([parts.placements[at] for at in order], parts.names)
        return parts

    def _walk(self, roots: list[int]) -> dict[int, Floats]:
        world: dict[int, Floats] = {}
        waiting = [(index, np.eye(4)) for index in roots]
        while waiting:
            index, parent = waiting.pop()
            node = self._document.item("nodes", index)
            if index in world:
                raise ValueError(f"nodes[{index}] has two parents, or is its own ancestor")
            world[index] = product(parent, self._local[index])
            waiting += [(child, world[index]) for child in node.get("children", [])]
        return world

    def _instances(self, node: Json, world: Floats) -> list[Floats]:
        if not (given := extension(node, "EXT_mesh_gpu_instancing").get("attributes")):
            return [world]
        steps = [
            self._document.floats(given[key.upper()], len(rest)) if key.upper() in given else [rest]
            for key, rest in _REST.items()
        ]
        check_count("instances", max(map(len, steps)), MAX_PLACEMENTS)
        each = _matrices(*(np.array(step, np.float64) for step in steps))
        return list(dot(world[:, None], each.swapaxes(1, 2)[:, None]))

    def _primitives(self, node: Json, mesh: Json) -> list[Primitive]:
        weights = tuple(map(float, (mesh | node).get("weights", ())))
        if (key := (node["mesh"], weights)) not in self._meshes:
            drawn = [each for each in mesh["primitives"] if "POSITION" in each["attributes"]]
            self._meshes[key] = [(each, self._primitive(each, weights)) for each in drawn]
        if "skin" not in node:
            return [primitive for _, primitive in self._meshes[key]]
        joints = self._joints(self._document.item("skins", node["skin"]))
        return [self._skinned(*pair, joints) for pair in self._meshes[key]]

    def _attribute(self, given: Json, name: str, weights: tuple[float, ...]) -> NDArray[Any]:
        document, index = self._document, given["attributes"][name]
        if name == "COLOR_0":
            return with_alpha(document.accessor(index, 3, 4))
        values = document.floats(index, _ATTRIBUTES.get(name, 2))
        for target, weight in zip(given.get("targets", []), weights, strict=False):
            if weight and name in target and name in _ATTRIBUTES:
                values = values.copy()
                values[:, :3] += weight * document.floats(target[name], 3)
        return values

    def _primitive(self, given: Json, weights: tuple[float, ...]) -> Primitive:
        document = self._document
        attributes = {"position": self._attribute(given, "POSITION", weights)}
        count = len(attributes["position"])
        for name in given["attributes"]:
            if name not in ("NORMAL", "TANGENT", "COLOR_0") and not name.startswith("TEXCOORD_"):
                continue
            own = name.replace("TEXCOORD_", "uv").replace("COLOR_0", "color").lower()
            try:
                if len(values := self._attribute(given, name, weights)) != count:
                    raise ValueError(f"it has {count} positions, but {len(values)} of `{own}`")
                attributes[own] = values
            except ValueError as error:
                if not self._for_scene:
                    raise
                document.warn(f"{error}, so a mesh has no {name}")
        if "normal" not in attributes:
            attributes.pop("tangent", None)
        if "indices" not in given:
            indices = np.arange(count, dtype=np.uint32)
        elif (indices := document.accessor(given["indices"], 1)[:, 0]).dtype.kind == "f":
            raise ValueError(f"accessors[{given['indices']}] holds indices that are not integers")
        material = self._materials[given.get("material")] if self._materials else _LINEAR_CLAY
        rows = _MODES[mode := given.get("mode", 4)](indices)
        if mode in (1, 4) and rows.size != len(indices):
            document.warn(f"a mesh's {len(indices):,} corners end part way through a line or face")
        if mode == 5 and self._for_scene:
            rows[1::2] = rows[1::2, [1, 2, 0]]
        return Primitive(attributes, rows, material)

    def _joints(self, skin: Json) -> Floats:
        joints = [self._world[joint] for joint in skin["joints"]]
        if "inverseBindMatrices" in skin:
            binds = self._document.floats(skin["inverseBindMatrices"], 16).astype(np.float64)
            joints = [product(each, binds[at].reshape(4, 4).T) for at, each in enumerate(joints)]
        return np.array(joints)[:, :3]

    def _skinned(self, given: Json, primitive: Primitive, joints: Floats) -> Primitive:
        sources, attributes = given["attributes"], dict(primitive.attributes)
        if not (sets := [name[7:] for name in sorted(sources) if name.startswith("JOINTS_")]):
            return primitive
        blend = np.zeros((len(attributes["position"]), 3, 4))
        for set in sets:
            chosen = self._document.accessor(sources[f"JOINTS_{set}"], 4)
            weights = self._document.floats(sources[f"WEIGHTS_{set}"], 4)
            for joint, weight in zip(chosen.T, weights.T, strict=True):
                blend += joints[np.where(weight != 0, joint, 0)] * weight[:, None, None]
        linear, signs = blend[..., :3], np.where(determinant(blend) < 0, -1, 1)[:, None]
        attributes["position"] = dot(linear, attributes["position"][:, None]) + blend[..., 3]
        if "normal" in attributes:
            attributes["normal"] = normalize(dot(cofactors(blend), attributes["normal"][:, None]))
        if (tangent := attributes.get("tangent")) is not None:
            along = normalize(dot(linear, tangent[:, None, :3]))
            attributes["tangent"] = np.hstack([along, tangent[:, 3:] * signs])
        indices = primitive.indices
        if indices.shape[1] == 3:  # Joints that mirror a face reverse its winding too.
            indices = np.where(signs[indices].sum(axis=1) < 0, indices[:, ::-1], indices)
        return replace(primitive, attributes=attributes, indices=indices)


_LINEAR_CLAY = replace(CLAY, base=(0.6, 0.6, 0.6, 1.0), srgb=False)
