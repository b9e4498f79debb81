"""STL, in text or binary."""

import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.model.limits import MAX_VERTICES, check_count
from kazanpy.model.parts import IN_PLACE, Parts, Placement, Primitive
from kazanpy.model.spelling import with_standard_numbers
from kazanpy.text import decode_text

_HEADER_BYTES = 84
_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_PADDING = b"\0\x1a \t\r\n"


def read(data: bytes, path: Path, materials: bool, for_scene: bool) -> Parts:
    count = int.from_bytes(data[80:_HEADER_BYTES], "little")
    # A binary file may start with "solid" too, but text has no zeros.
    if len(data) == _HEADER_BYTES + _FACE.itemsize * count or "\0" in decode_text(data[:1024]):
        solids = [("", _binary(data, count, path))]
    else:
        solids = _solids(with_standard_numbers(decode_text(data)))
    parts, seen = Parts([], []), Counter[str]()
    for id, (name, corners) in enumerate(solids, 1):
        name = path.stem if len(solids) == 1 else name or "geometry"
        parts.names.append(f"{name}_{seen[name]}" if seen[name] else name)
        seen[name] += 1
        primitive = Primitive({"position": corners}, np.arange(len(corners)).reshape(-1, 3))
        parts.placements.append(Placement(primitive, IN_PLACE, id))
    return parts


def _binary(data: bytes, count: int, path: Path) -> NDArray[Any]:
    check_count("triangles", count, MAX_VERTICES // 3)
    end = _HEADER_BYTES + _FACE.itemsize * count
    if len(data) < end:
        raise ValueError(f"it ends before the last of its {count:,} triangles")
    if (spare := data[end:]).strip(_PADDING):
        more, rest = divmod(len(spare), _FACE.itemsize)
        stated = f"{path}: its header counts {count:,} triangles, but"
        if spare[len(spare) - rest :].strip(_PADDING):
            warnings.warn(f"{stated} {len(spare):,} more bytes follow, unread", stacklevel=2)
        else:
            count = check_count("triangles", count + more, MAX_VERTICES // 3)
            warnings.warn(f"{stated} it holds {count:,}. All are read.", stacklevel=2)
    return np.frombuffer(data, _FACE, count, _HEADER_BYTES)["corners"].reshape(-1, 3)


def _solids(text: str) -> list[tuple[str, NDArray[Any]]]:
    """The name and the corners of each that has any."""
    *blocks, tail = re.split(r"(?i)endsolid.*", text)
    if re.search(r"(?i)facet|vertex", tail):
        raise ValueError("it ends before `endsolid`")
    solids = []
    for block in blocks:
        if not (start := re.search(r"(?i)solid(.*)", block)):
            continue
        name, body = start[1].strip(), block[start.end() :].lower()
        rows = re.findall(r"vertex(.*)", body)
        words = " ".join(rows).split()
        if len(words) != 3 * len(rows):
            raise ValueError(f"a vertex of the solid `{name}` does not have three numbers")
        if len(rows) % 3 or body.count("endloop") not in (0, len(rows) // 3):
            raise ValueError(f"a facet of the solid `{name}` does not have three vertices")
        if rows:
            solids.append((name, np.array(words, np.float64).reshape(-1, 3)))
    return solids
