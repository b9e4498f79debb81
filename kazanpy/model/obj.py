"""Wavefront OBJ.

trimesh reads it too, but counts negative indices from the end of the file, fans concave polygons,
drops lines, drops all of a material's uvs or normals if one face lacks them, and passes over a
missing texture in silence.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import Floats, brief
from kazanpy.model.geometry import distinct, triangulate
from kazanpy.model.limits import MAX_VERTICES, check_count
from kazanpy.model.mtl import Library
from kazanpy.model.order import ordered_triangles, ordered_vertices
from kazanpy.model.parts import (
    IN_PLACE,
    Indices,
    Material,
    Parts,
    Placement,
    Primitive,
    one_object,
    plain_material,
    with_alpha,
)
from kazanpy.model.spelling import with_standard_numbers, without_comment
from kazanpy.text import decode_text

_Attributes = dict[str, NDArray[Any]]
_Pieces = dict[int, tuple[_Attributes, Indices]]

_COLUMNS = {"v": "position", "vt": "uv0", "vn": "normal"}  # In the order of a corner's indices.
_ELEMENTS = {"p": 1, "l": 2, "f": 3}  # The corners of what each becomes.


@dataclass
class _Elements:
    """All the faces, all the lines or all the points."""

    corners: list[str] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    groups: list[int] = field(default_factory=list)


def _statements(text: str) -> Iterator[tuple[int, str, str]]:
    """Each one's line number, keyword and the rest."""
    held = ""
    for number, line in enumerate(text.split("\n"), 1):
        if "\\" in line and "#" not in line and line.rstrip().endswith("\\"):
            held += line.rstrip()[:-1] + " "
            continue
        words, held = (held + line).split(None, 1), ""
        if len(words) == 2:
            yield number, words[0], words[1]


def read(data: bytes, path: Path, materials: bool, for_scene: bool) -> Parts:
    rows: dict[str, list[str]] = {keyword: [] for keyword in _COLUMNS}
    lines: dict[str, list[int]] = {keyword: [] for keyword in _COLUMNS}
    elements: dict[int, _Elements] = defaultdict(_Elements)
    groups: dict[tuple[str, str, int], int] = {}  # An object, a material and a kind of element.
    library, name, material, has_objects = Library(path), path.stem, "", False
    for number, keyword, rest in _statements(with_standard_numbers(decode_text(data) + "\n")):
        if keyword in rows:
            rows[keyword].append(rest.partition("#")[0])
            lines[keyword].append(number)
        elif (kind := _ELEMENTS.get(keyword)) and (kind == 3 or not for_scene):
            each, words = elements[kind], rest.partition("#")[0].split()
            each.corners += words
            each.sizes.append(len(words))
            each.lines.append(number)
            each.groups.append(groups.setdefault((name, material, kind), len(groups)))
        elif keyword == "o" or (keyword == "g" and not has_objects):
            name, has_objects = without_comment(rest), keyword == "o"
        elif keyword == "usemtl":
            material = rest.strip()
        elif keyword == "mtllib" and materials:
            library.add(rest.strip())
    count = check_count("vertices", len(rows["v"]), MAX_VERTICES)
    columns = _columns(rows, lines)
    if not groups:
        cloud = {key: each for key, each in columns.items() if len(each) == count}
        return one_object(name, _primitive(cloud, np.arange(count)[:, None]))
    corners = {kind: _corners(each, lines, path) for kind, each in elements.items()}
    for kind, each in elements.items():
        if min(each.sizes) < kind:
            line = each.lines[each.sizes.index(min(each.sizes))]
            warnings.warn(f"{path}: line {line} has too few corners to draw", stacklevel=2)
    if for_scene and not _counts_back(elements[3], lines):
        names = [material for _, material, _ in groups]
        return one_object(name, *_by_material(columns, corners[3], elements[3], names))
    pieces: _Pieces = {}
    for kind, each in elements.items():
        pieces.update(_by_group(columns, corners[kind], each, kind))
    ids: dict[str, int] = {}
    placements = []
    for (name, material, _), group in groups.items():
        id = ids.setdefault(name, len(ids) + 1)
        if group in pieces:
            attributes, indices = pieces[group]
            found = library.material(material, "uv0" in attributes)
            placements.append(Placement(_primitive(attributes, indices, found), IN_PLACE, id))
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


def _columns(rows: dict[str, list[str]], lines: dict[str, list[int]]) -> _Attributes:
    vertices = _table(rows["v"], lines["v"], 3, (0, 0, 0, np.nan, np.nan, np.nan))
    columns: _Attributes = {
        "position": vertices[:, :3],
        "uv0": _table(rows["vt"], lines["vt"], 1, (0, 0)) * (1, -1) + (0, 1),
        "normal": _table(rows["vn"], lines["vn"], 3, (0, 0, 0)),
    }
    if (colored := np.isfinite(vertices[:, 3:].sum(axis=1))[:, None]).any():
        most = 255 if vertices[colored[:, 0], 3:].max() > 1.5 else 1
        columns["color"] = with_alpha(np.where(colored, vertices[:, 3:] / most, 1.0))
    return columns


def _corners(group: _Elements, defined: dict[str, list[int]], path: Path) -> Indices:
    """For each corner, the indices of its position, uv and normal, from 0.

    One that is not given is -1, and one that names nothing is past the end.
    """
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
        indices = column - 1
        if (back := column < 0).any():
            indices[back] = column[back] + np.searchsorted(before, lines[back])
        wrong = ((indices < 0) | (indices >= len(before))) & ((column != 0) | (keyword == "v"))
        # Some programs write the indices of uvs and normals that they left out.
        if wrong.any() and (before or keyword == "v"):
            fault = (
                f"line {lines[wrong][0]} names `{keyword}` {column[wrong][0]}, "
                f"but there are {len(before)}, counted from 1"
            )
            if keyword == "v":
                raise ValueError(fault)
            warnings.warn(f"{path}: {fault}, so that corner has none", stacklevel=2)
        column[:] = np.where(wrong & (indices < 0), len(before), indices)
    return given


def _counts_back(faces: _Elements, defined: dict[str, list[int]]) -> bool:
    """Whether a face with a negative index comes before the last vertex, uv or normal."""
    last = max(each[-1] for each in defined.values() if each)
    early = sum(faces.sizes[: np.searchsorted(faces.lines, last)])
    return "-" in "".join(faces.corners[:early])


def _by_material(
    columns: _Attributes, corners: Indices, faces: _Elements, materials: list[str]
) -> list[Primitive]:
    """In a scene's order. `materials` has the name for each group."""
    numbers: dict[str, int] = {}
    names = (" ".join(each.partition("#")[0].split()) for each in materials)
    owners = np.array([numbers.setdefault(each, len(numbers)) for each in names])[faces.groups]
    sizes = np.array(faces.sizes)
    triangles, polygons = triangulate(columns["position"][corners[:, 0]], sizes)
    has_others = np.bincount(owners, sizes != 4) > 0
    used = corners[ordered_triangles(triangles, sizes, ~has_others[owners], owners).ravel()]
    used_owners = np.repeat(np.sort(owners[polygons]), 3)
    firsts, vertices = ordered_vertices(used, used_owners)
    pieces = _pieces(columns, used[firsts], used_owners[firsts], vertices.reshape(-1, 3))
    return [_primitive(*piece) for piece in reversed(pieces.values())]


def _by_group(columns: _Attributes, corners: Indices, elements: _Elements, kind: int) -> _Pieces:
    """With a vertex for each distinct corner of a group."""
    sizes = np.array(elements.sizes)
    corners = np.where(corners < [len(columns[name]) for name in _COLUMNS.values()], corners, -1)
    owners = np.repeat(elements.groups, sizes)
    rows: Indices = np.arange(len(corners))[:, None]
    if kind == 3:
        rows = triangulate(columns["position"][corners[:, 0]], sizes)[0]
    elif kind == 2:
        rows = np.delete(rows, np.cumsum(sizes)[sizes > 0] - 1)[:, None] + (0, 1)
    rows = rows[np.argsort(owners[rows[:, 0]], kind="stable")]
    firsts, vertices = distinct(np.column_stack([corners[:, ::-1], owners]))
    return _pieces(columns, corners[firsts], owners[firsts], vertices[rows])


def _pieces(columns: _Attributes, vertices: Indices, owners: Indices, rows: Indices) -> _Pieces:
    """Each owner's attributes and indices. There may be thousands, so all are made at once.

    `vertices` holds indices of the file's positions, uvs and normals. It and the `rows` that name
    it are in order of owner.
    """
    present, starts = np.unique(owners, return_index=True)
    attributes, has = {}, {}
    for name, values in columns.items():
        if len(values):
            indices = vertices[:, {"uv0": 1, "normal": 2}.get(name, 0)]
            is_given = (indices >= 0) & (indices < len(values))
            attributes[name] = values.take(indices, axis=0, mode="clip")
            attributes[name][~is_given] = np.nan if name == "normal" else 0
            has[name] = np.logical_or.reduceat(is_given, starts).tolist()
    row_owners = owners[rows[:, 0]]
    rows = (rows - starts[np.searchsorted(present, row_owners), None]).astype(np.uint32)
    spans = pairwise([*starts.tolist(), len(owners)])
    row_spans = pairwise([*np.searchsorted(row_owners, present).tolist(), len(rows)])
    pieces: _Pieces = {}
    for at, (owner, (a, b), (c, d)) in enumerate(
        zip(present.tolist(), spans, row_spans, strict=True)
    ):
        own = {name: each[a:b] for name, each in attributes.items() if has[name][at]}
        pieces[owner] = own, rows[c:d]
    return pieces


def _primitive(
    attributes: _Attributes, indices: Indices, material: Material | None = None
) -> Primitive:
    material = material or plain_material(attributes.get("color"))
    return Primitive(attributes, indices, material, smooth=indices.shape[1] == 3)
