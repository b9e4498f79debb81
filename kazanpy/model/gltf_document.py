"""glTF's container: the JSON, its buffers, and the accessors that give them shape."""

import base64
import json
import struct
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import about, brief
from kazanpy.errors import SceneError, UnsupportedError
from kazanpy.model.limits import MAX_FACES, MAX_FILE_BYTES, MAX_VERTICES, check_count
from kazanpy.model.references import find, read_file
from kazanpy.model.spelling import with_standard_numbers
from kazanpy.text import decode_text

Json = dict[str, Any]

EXTENSIONS = {
    "EXT_mesh_gpu_instancing",
    "EXT_texture_webp",
    "KHR_lights_punctual",  # A model is lit by the caller's lights, and never by its own.
    "KHR_materials_emissive_strength",
    "KHR_materials_unlit",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
}
_CURES = {
    "KHR_draco_mesh_compression": "without Draco compression",
    "EXT_meshopt_compression": "without meshopt compression",
    "KHR_meshopt_compression": "without meshopt compression",
    "KHR_texture_basisu": "with PNG or JPEG textures in place of KTX2",
    "KHR_materials_pbrSpecularGlossiness": "with metallic-roughness materials",
}
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def extension(owner: Json, name: str) -> Json:
    found: Json = owner.get("extensions", {}).get(name, {})
    return found


def numbers(owner: Json, key: str, *default: float) -> tuple[float, ...]:
    """As many as the default has."""
    if key not in owner:
        return default
    values = np.array(owner[key], np.float64).ravel()
    if len(values) != len(default) or not np.isfinite(values).all():
        raise ValueError(f"`{key}` must be {len(default)} numbers, not {brief(owner[key])}")
    return tuple(values.tolist())


class Document:
    def __init__(self, data: bytes, path: Path, materials: bool, for_scene: bool) -> None:
        chunks = _chunks(data) if data.startswith(b"glTF") else {b"JSON": memoryview(data)}
        text = with_standard_numbers(decode_text(bytes(chunks[b"JSON"]))).rstrip("\0")
        self.root: Json = json.loads(text, parse_float=_number)
        self.path, self.folder, self._binary = path, path.parent, chunks.get(b"BIN\0")
        self._buffers: dict[int, memoryview] = {}
        self._accessors: dict[int, NDArray[Any]] = {}
        self._unbacked_bytes = 0
        _check_version(str(self.root["asset"]["version"]))
        for name in self.root.get("extensionsRequired", []):
            if name not in EXTENSIONS and (materials or not name.startswith(_OF_MATERIALS)):
                cure = _CURES.get(name, "without that extension")
                fault = f"it needs {name}, which kazanpy lacks; export it {cure}"
                if name in _CURES or not for_scene:
                    raise UnsupportedError(fault)
                self.warn(f"{fault}. Its mesh may be incomplete.")

    def warn(self, fault: str) -> None:
        warnings.warn(f"{self.path}: {fault}", stacklevel=2)

    def item(self, kind: str, index: object) -> Json:
        items: list[Json] = self.root.get(kind, [])
        if not isinstance(index, int) or not 0 <= index < len(items):
            raise ValueError(f"it names {kind}[{brief(index)}], but there are {len(items)}")
        return items[index]

    def view(self, index: int) -> memoryview:
        view = self.item("bufferViews", index)
        start, length = view.get("byteOffset", 0), view["byteLength"]
        buffer = self._buffer(view["buffer"])
        if not 0 <= start <= start + length <= len(buffer):
            raise ValueError(
                f"bufferViews[{index}] runs past the {len(buffer)} bytes of its buffer"
            )
        return buffer[start : start + length]

    def accessor(self, index: int, *widths: int) -> NDArray[Any]:
        """A row for each element. Normalised integers become floats."""
        if index not in self._accessors:
            with about(f"accessors[{index}]"):
                self._accessors[index] = self._read_accessor(self.item("accessors", index))
        if self._accessors[index].shape[1] not in widths:
            kind = self.item("accessors", index)["type"]
            raise ValueError(f"accessors[{index}] is {kind}, which does not suit its use")
        return self._accessors[index]

    def floats(self, index: int, *widths: int) -> NDArray[np.float32]:
        return self.accessor(index, *widths).astype(np.float32, copy=False)

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            uri = self.item("buffers", index).get("uri")
            if uri is None:
                if self._binary is None:
                    raise ValueError(f"buffers[{index}] has no `uri`, and there is no binary chunk")
                return self._binary
            if (data := embedded(uri)) is None:
                if not (path := find(self.folder, uri)):
                    folder = self.folder.absolute()
                    raise SceneError(f"the buffer `{uri}` is missing. Put it in {folder}.")
                data = read_file(path)
            self._buffers[index] = memoryview(data)
        return self._buffers[index]

    def _read_accessor(self, accessor: Json) -> NDArray[Any]:
        dtype, width = np.dtype(_COMPONENTS[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        limit = 3 * MAX_FACES if width == 1 else MAX_VERTICES
        count = check_count("elements", accessor["count"], limit)
        if "bufferView" in accessor:
            values = self._elements(accessor, dtype, count, width)
        else:
            self._unbacked_bytes += count * width * 4
            check_count("bytes of sparse accessors", self._unbacked_bytes, MAX_FILE_BYTES)
            values = np.zeros((count, width), dtype)
        if sparse := accessor.get("sparse"):
            kind = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            places = self._elements(sparse["indices"], kind, sparse["count"], 1)[:, 0]
            values[places] = self._elements(sparse["values"], dtype, sparse["count"], width)
        if accessor.get("normalized") and dtype.kind != "f":
            return np.maximum(values.astype(np.float32) / np.iinfo(dtype).max, -1)
        return values

    def _elements(self, owner: Json, dtype: np.dtype[Any], count: int, width: int) -> NDArray[Any]:
        index, start, size = owner["bufferView"], owner.get("byteOffset", 0), width * dtype.itemsize
        view, stride = self.view(index), self.item("bufferViews", index).get("byteStride") or size
        if stride < size or not 0 <= start <= len(view) - (count - 1) * stride - size:
            raise ValueError(f"{count:,} elements do not fit in bufferViews[{index}]")
        return np.ndarray((count, width), dtype, view, start, (stride, dtype.itemsize)).copy()


_OF_MATERIALS = ("KHR_materials_", "KHR_texture_", "EXT_texture_")


def _number(text: str) -> float:
    """JSON does not tell 6.0 from 6, so either may be an index or a count."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def embedded(uri: str) -> bytes | None:
    """The bytes of a `data:` URI."""
    if uri[:5].lower() != "data:":
        return None
    kind, _, text = uri.partition(",")
    data = unquote_to_bytes(text)
    return base64.b64decode(data + b"==") if kind.endswith(";base64") else data


def _check_version(version: str) -> None:
    if version.partition(".")[0] != "2":
        raise UnsupportedError(f"it is glTF {version}; export it as glTF 2.0")


def _chunks(data: bytes) -> dict[bytes, memoryview]:
    version, length = (int.from_bytes(data[at : at + 4], "little") for at in (4, 8))
    if len(data) < max(length, 20):
        raise ValueError(f"it is cut short, at {len(data):,} bytes")
    _check_version(str(version))
    chunks: dict[bytes, memoryview] = {}
    start = 12
    while start + 8 <= length and len(chunks) < 2:  # Any later chunk is an extension's.
        size, kind = struct.unpack_from("<I4s", data, start)
        chunks.setdefault(kind, memoryview(data)[start + 8 : start + 8 + size])
        start += 8 + size
    return chunks
