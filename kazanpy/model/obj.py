"""Wavefront OBJ.

trimesh reads it too, but counts negative indices from the end of the file, fans concave polygons,
drops lines, drops all of a material's uvs or normals if one face lacks them, and passes over a
missing texture in silence.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import Floats, brief
from kazanpy.model.geometry import triangulate
from kazanpy.model.limits import MAX_VERTICES, check_count
from kazanpy.model.mtl import Library
from kazanpy.model.parts import Indices, Parts, Placement, Primitive, plain_material, with_alpha
from kazanpy.text import decode_text

_COLUMNS = {"v": "position", "vt": "uv0", "vn": "normal"}  # In the order of a corner's indices.
_ELEMENTS = {"p": 1, "l": 2, "f": 3}  # The corners of what each becomes.


@dataclass
class _Elements:
    """The faces, lines or points of one object in one material."""

    corners: list[str] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


def _statements(text: str) -> Iterator[tuple[int, str, str]]:
    """Each one's line number, keyword and the rest."""
    held = ""
    for number, line in enumerate(text.split("\n"), 1):
        if line.endswith("\\") and "#" not in line:
            held += line[:-1] + " "
            continue
        words, held = (held + line).split(None, 1), ""
        if len(words) == 2:
            yield number, words[0], words[1]


def read(data: bytes, path: Path, materials: bool) -> Parts:
    rows: dict[str, list[str]] = {keyword: [] for keyword in _COLUMNS}
    lines: dict[str, list[int]] = {keyword: [] for keyword in _COLUMNS}
    groups: dict[tuple[str, str, int], _Elements] = defaultdict(_Elements)
    library, name, material, has_objects = Library(path), path.stem, "", False
    for number, keyword, rest in _statements(decode_text(data)):
        if keyword in rows:
            rows[keyword].append(rest.partition("#")[0])
            lines[keyword].append(number)
        elif keyword in _ELEMENTS:
            group, corners = (
                groups[name, material, _ELEMENTS[keyword]],
                rest.partition("#")[0].split(),
            )
            group.corners += corners
            group.sizes.append(len(corners))
            group.lines.append(number)
        elif keyword == "o" or (keyword == "g" and not has_objects):
            name, has_objects = re.split(r"\s#", rest)[0].strip(), keyword == "o"
        elif keyword == "usemtl":
            material = rest.strip()
        elif keyword == "mtllib" and materials:
            library.add(rest.strip())
    check_count("vertices", len(rows["v"]), MAX_VERTICES)
    numbered: dict[str, Indices] = {
        keyword: np.array(each, np.int64) for keyword, each in lines.items()
    }
    columns = _columns(rows, lines)
    if not groups:
        cloud = {key: each for key, each in columns.items() if len(each) == len(rows["v"])}
        return Parts(
            [Placement(_primitive(cloud, np.arange(len(rows["v"]))[:, None]), np.eye(4), 1)], [name]
        )
    ids: dict[str, int] = {}
    placements = []
    for (name, material, kind), group in groups.items():
        primitive = _assemble(columns, _corners(group, numbered), np.array(group.sizes), kind)
        if found := library.material(material, "uv0" in primitive.attributes):
            primitive = replace(primitive, material=found)
        placements.append(Placement(primitive, np.eye(4), ids.setdefault(name, len(ids) + 1)))
    return Parts(placements, list(ids))


def _table(rows: list[str], lines: list[int], least: int, fill: tuple[float, ...]) -> Floats:
    """Rows of `least` or more numbers, cut or filled out to the length of `fill`."""
    table = np.tile(np.array(fill, np.float64), (len(rows), 1))
    try:
        given = np.loadtxt(rows, ndmin=2)[:, : len(fill)] if rows else table
        if given.shape[1] >= least and len(given) == len(rows):
            table[:, : given.shape[1]] = given
            return table
    except ValueError:
        pass  # The rows differ in length, or one is wrong. The slow way tells which.
    for row, text, line in zip(table, rows, lines, strict=True):
        try:
            values = [float(word) for word in text.split()][: len(fill)]
        except ValueError:
            values = []
        if len(values) < least:
            raise ValueError(
                f"line {line} has {brief(text)}, where it needs {least} or more numbers"
            )
        row[: len(values)] = values
    return table


def _columns(rows: dict[str, list[str]], lines: dict[str, list[int]]) -> dict[str, NDArray[Any]]:
    vertices = _table(rows["v"], lines["v"], 3, (0, 0, 0, np.nan, np.nan, np.nan))
    columns: dict[str, NDArray[Any]] = {
        "position": vertices[:, :3],
        "uv0": _table(rows["vt"], lines["vt"], 1, (0, 0)) * (1, -1) + (0, 1),
        "normal": _table(rows["vn"], lines["vn"], 3, (0, 0, 0)),
    }
    if (colored := ~np.isnan(vertices[:, 5:])).any():
        most = 255 if vertices[colored[:, 0], 3:].max() > 1.5 else 1
        columns["color"] = with_alpha(np.where(colored, vertices[:, 3:] / most, 1.0))
    return columns


def _corners(group: _Elements, defined: dict[str, Indices]) -> Indices:
    """For each corner, the indices of its position, uv and normal, from 0. None is -1."""
    lines = np.repeat(group.lines, group.sizes)
    try:
        widths = {corner.count("/") + 1 for corner in group.corners}
        width = widths.pop() if len(widths) == 1 else 3
        corners = [c + "/" * (2 - c.count("/")) for c in group.corners] if widths else group.corners
        text = (" ".join(corners) + " ").replace("//", "/0/").replace("/ ", "/0 ")
        given = np.zeros((len(corners), 3), np.int64)
        given[:, :width] = np.array(text.replace("/", " ").split(), np.int64).reshape(-1, width)
    except (ValueError, OverflowError):
        for line, corner in zip(lines, group.corners, strict=True):
            if not re.fullmatch(r"[-+]?\d{1,18}(/([-+]?\d{1,18})?){0,2}", corner):
                raise ValueError(
                    f"line {line} has {brief(corner)}, where it needs indices"
                ) from None
        raise
    for (keyword, before), column in zip(defined.items(), given.T, strict=True):
        if keyword != "v" and not len(before):
            column[:] = 0  # Some programs write the indices of uvs and normals that they left out.
        indices = np.where(column < 0, column + np.searchsorted(before, lines), column - 1)
        wrong = ((indices < 0) | (indices >= len(before))) & ((column != 0) | (keyword == "v"))
        if wrong.any():
            raise ValueError(
                f"line {lines[wrong][0]} names `{keyword}` {column[wrong][0]}, "
                f"but there are {len(before)}, counted from 1"
            )
        column[:] = indices
    return given


def _assemble(
    columns: dict[str, NDArray[Any]], corners: Indices, sizes: Indices, kind: int
) -> Primitive:
    """With a vertex for each distinct corner."""
    order = np.lexsort(corners.T[::-1])
    is_new = np.diff(corners[order], axis=0, prepend=-2).any(axis=1)
    vertex = np.empty(len(corners), np.uint32)
    vertex[order] = np.cumsum(is_new) - 1
    distinct = corners[order[is_new]]
    attributes = {"color": columns["color"][distinct[:, 0]]} if "color" in columns else {}
    for name, indices in zip(_COLUMNS.values(), distinct.T, strict=True):
        if name == "position" or (indices >= 0).any():
            attributes[name] = np.where(indices[:, None] >= 0, columns[name][indices], 0)
    if kind == 3:
        return _primitive(attributes, vertex[triangulate(attributes["position"][vertex], sizes)[0]])
    if kind == 2:
        starts = np.delete(np.arange(len(vertex)), np.cumsum(sizes) - 1)
        return _primitive(attributes, vertex[starts[:, None] + (0, 1)])
    return _primitive(attributes, vertex[:, None])


def _primitive(attributes: dict[str, NDArray[Any]], indices: Indices) -> Primitive:
    material = plain_material(attributes.get("color"))
    return Primitive(attributes, indices, material, smooth=indices.shape[1] == 3)
