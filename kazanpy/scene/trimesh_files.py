"""A mesh file as trimesh reads it, and the kinds of file that it is known to misread."""

import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from kazanpy.errors import KazanError
from kazanpy.model.geometry import smooth_normals
from kazanpy.model.gltf_document import Document, Json, extension
from kazanpy.model.parts import Placement, Primitive, with_alpha
from kazanpy.model.references import find, read_file
from kazanpy.text import decode_text

_GLTF_MODES = (0, 1, 4, 5)  # trimesh makes a geometry of each such primitive, in order.
_FAN = 6


class _Beside(trimesh.resolvers.FilePathResolver):
    """Finds files as models do, and so never waits on a pipe."""

    def get(self, name: str) -> bytes:
        # Given JSON that it cannot parse, trimesh would load the folder's model.gltf instead.
        if name == "model.gltf" or not (path := find(Path(self.parent), name.strip())):
            raise FileNotFoundError(name)
        return read_file(path)


class TrimeshFile:
    def __init__(self, data: bytes, path: Path) -> None:
        self._path, self._kind = path, path.suffix[1:].lower()
        self._data = _tidy(data, self._kind)
        self._document: Document | None = None
        self.is_misread = self._kind == "obj" and _counts_back_from_the_middle(self._data)
        if self._kind in ("gltf", "glb"):
            try:
                self._document = Document(data, path.parent, materials=False)
                self.is_misread = _needs_more_than_trimesh_has(self._document)
            except (KazanError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
                self.is_misread = True  # For all that is known.

    def placements(self) -> list[Placement]:
        """Those of its triangles. A bad file may lead trimesh to raise anything."""
        scene = trimesh.load_scene(
            io.BytesIO(self._data),
            file_type=self._kind,
            resolver=_Beside(str(self._path)),
            process=False,
            skip_materials=self._kind in ("obj", "ply"),
        )
        sources = _primitives(self._document) if self._document else []
        sources = [each for each in sources if each.get("mode", 4) in _GLTF_MODES]
        if len(sources) != len(scene.geometry):
            sources = [{}] * len(scene.geometry)
        primitives = {
            name: self._primitive(part, source.get("attributes", {}))
            for (name, part), source in zip(scene.geometry.items(), sources, strict=True)
            if isinstance(part, trimesh.Trimesh) and len(part.faces)
        }
        # The order of trimesh's nodes changes from run to run, and would show where faces coincide.
        order = {name: index for index, name in enumerate(scene.geometry)}
        nodes = [scene.graph[node] for node in scene.graph.nodes_geometry]
        return [
            Placement(primitives[name], np.asarray(matrix, np.float64), 1)
            for matrix, name in sorted(nodes, key=lambda node: (order[node[1]], node[0].tolist()))
            if name in primitives
        ]

    def _primitive(self, part: Any, accessors: Json) -> Primitive:
        faces = np.asarray(part.faces)
        attributes = {"position": np.asarray(part.vertices, np.float64)}
        if (uv := getattr(part.visual, "uv", None)) is not None:
            uv = uv[:, :2] * (1, -1) + (0, 1)
            attributes["uv0"] = uv if len(uv) == len(part.vertices) else 0 * part.vertices[:, :2]
        # The public property would make up missing normals, with libm's arc cosine.
        given = part._cache["vertex_normals"]
        attributes["normal"] = (
            smooth_normals(Primitive(attributes, faces)) if given is None else np.asarray(given)
        )
        if part.visual.kind == "vertex":
            attributes["color"] = part.visual.vertex_colors / 255
        for name, values in self._set_aside(part, accessors).items():
            if len(values) == len(part.vertices):
                attributes.setdefault(name, values)
        return Primitive(attributes, faces)

    def _set_aside(self, part: Any, accessors: Json) -> dict[str, Any]:
        """trimesh's visuals hold a material with its uv, or else colours."""
        found = {}
        for owner in (part, part.visual):
            colors = np.asarray(getattr(owner, "vertex_attributes", {}).get("color"))
            if colors.shape[1:] in ((3,), (4,)):
                found["color"] = np.nan_to_num(with_alpha(colors))
                if found["color"][:, :3].max() > 1.5:
                    found["color"][:, :3] /= 255
        if self._document and "TEXCOORD_0" in accessors and part.visual.kind != "texture":
            with suppress(KazanError, ValueError):
                found["uv0"] = self._document.floats(accessors["TEXCOORD_0"], 2)
        return found


def _tidy(data: bytes, kind: str) -> bytes:
    """Give trimesh its text as UTF-8 with no byte-order mark, and OBJ with plain spacing."""
    binary_stl = kind == "stl" and len(data) == 84 + 50 * int.from_bytes(data[80:84], "little")
    if kind == "glb" or binary_stl:
        return data
    end = max(data.find(b"end_header"), 0) if kind == "ply" else len(data)
    text = decode_text(data[:end])
    if kind == "obj":
        text = "\n".join([" ".join(line.partition("#")[0].split()) for line in text.splitlines()])
        text += "\n"
    return text.encode() + data[end:]


def _counts_back_from_the_middle(obj: bytes) -> bool:
    """trimesh counts negative indices from the end of the file, and not from their face."""
    last_vertex = max(obj.rfind(b"\nv"), 0)
    return bool(re.compile(rb"\nf [^\n-]*-").search(obj, 0, last_vertex))


def _primitives(document: Document) -> list[Json]:
    return [each for mesh in document.root.get("meshes", []) for each in mesh["primitives"]]


def _needs_more_than_trimesh_has(document: Document) -> bool:
    """Instances, morphs, fans, and accessors that are sparse or, but for colours, normalised."""
    for owner in document.root.get("nodes", []) + document.root.get("meshes", []):
        if extension(owner, "EXT_mesh_gpu_instancing") or any(owner.get("weights", ())):
            return True
    for primitive in _primitives(document):
        if primitive.get("mode") == _FAN:
            return True
        sources = primitive["attributes"] | {"indices": primitive.get("indices")}
        for name in ("POSITION", "NORMAL", "TEXCOORD_0", "COLOR_0", "indices"):
            if sources.get(name) is not None:
                accessor = document.item("accessors", sources[name])
                is_scaled = accessor.get("normalized") and name != "COLOR_0"
                if is_scaled or "sparse" in accessor or "bufferView" not in accessor:
                    return True
    return False
