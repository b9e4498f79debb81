"""STL, read by trimesh. That is slow to import, so only this format does."""

import io
from pathlib import Path

import numpy as np

from kazanpy.model.limits import MAX_VERTICES, check_count
from kazanpy.model.parts import Parts, Placement, Primitive
from kazanpy.text import decode_text

_HEADER_BYTES, _FACE_BYTES = 84, 50


def read(data: bytes, path: Path, materials: bool) -> Parts:
    from trimesh.exchange.stl import load_stl_ascii, load_stl_binary

    # A binary file may start with "solid" too, but text has no zeros.
    count = int.from_bytes(data[80:_HEADER_BYTES], "little")
    end = _HEADER_BYTES + _FACE_BYTES * count
    if len(data) == end or "\0" in decode_text(data[:1024]):
        check_count("triangles", count, MAX_VERTICES // 3)
        if len(data) < end:
            raise ValueError(f"it ends before the last of its {count:,} triangles")
        solids = {path.stem: load_stl_binary(io.BytesIO(data[:end]))} if count else {}
    else:
        text = decode_text(data).encode()
        if text.lower().rfind(b"endsolid") < text.lower().rfind(b"endloop"):
            raise ValueError("it ends before `endsolid`")
        loaded = load_stl_ascii(io.BytesIO(text))
        solids = loaded.get("geometry", {path.stem: loaded})
    primitives = [
        Primitive({"position": np.asarray(solid["vertices"])}, np.asarray(solid["faces"]))
        for solid in solids.values()
    ]
    placements = [Placement(each, np.eye(4), id) for id, each in enumerate(primitives, 1)]
    return Parts(placements, list(solids))
