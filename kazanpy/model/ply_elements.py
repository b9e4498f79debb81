"""PLY's container: a header, and tables of elements in text or binary.

trimesh reads it too, but refuses a binary file whose polygons differ in size or that ends in a
spare newline, drops strips, fans concave polygons, and takes text that is cut short as whole.
"""

import re
import struct
import warnings
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import brief
from kazanpy.model.limits import MAX_FACES, MAX_VERTICES, check_count
from kazanpy.model.spelling import with_standard_numbers
from kazanpy.text import decode_text

_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    name: code
    for code, names in {
        "b": "char int8",
        "B": "uchar uint8",
        "h": "short int16",
        "H": "ushort uint16",
        "i": "int int32",
        "I": "uint uint32",
        "q": "int64",
        "Q": "uint64",
        "f": "float float32",
        "d": "double float64",
    }.items()
    for name in names.split()
}


class Column(NamedTuple):
    values: NDArray[Any]
    sizes: NDArray[np.int64] | None = None
    """For a property that is a list: how many of the values each element has."""


_Tables = dict[str, dict[str, Column]]


class _Property(NamedTuple):
    name: str
    type: str
    size_type: str | None


class _Element(NamedTuple):
    name: str
    total: int
    properties: list[_Property]


def read_elements(data: bytes, path: Path) -> tuple[_Tables, list[str], bool]:
    """The columns of each kind of element, the header's comments, and whether it is text."""
    if b"end_header" not in data:  # Then the whole file is text, such as UTF-16.
        data = decode_text(data).encode()
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r|$)", data)
    header = decode_text(data[: end.start()]).lstrip() if end else ""
    if not end or not header.lower().startswith("ply"):
        raise ValueError("it does not start with a header, from `ply` to `end_header`")
    order, elements, comments = _read_header(header)
    body = data[end.end() :]
    if order:
        tables, used = _read_tables(elements, body, order)
        if spare := len(body[used:].rstrip(b"\0\x1a \t\r\n")):
            warnings.warn(f"{path} has {spare:,} more bytes than its header declares", stacklevel=2)
        return tables, comments, False
    text = with_standard_numbers(decode_text(body))
    words = text.split()
    try:
        tables, used = _read_words(elements, words)
    except ValueError:
        if not (trimmed := _declared_words(elements, text)):
            raise
        tables, used = _read_words(elements, trimmed)
    else:
        if used < len(words) and (trimmed := _declared_words(elements, text)):
            tables, used = _read_words(elements, trimmed)
    if spare := len(words) - used:
        warnings.warn(f"{path} has {spare:,} more numbers than its header declares", stacklevel=2)
    return tables, comments, True


def _read_words(elements: list[_Element], words: list[str]) -> tuple[_Tables, int]:
    # Text becomes doubles, which hold any 32-bit integer, and is then read as binary is.
    tables, end = _read_tables(elements, np.array(words, np.float64).tobytes(), "")
    return tables, end // 8


def _declared_words(elements: list[_Element], text: str) -> list[str] | None:
    """If each element has a line, its words, without the undeclared ones that some programs add."""
    lines = [line for line in text.split("\n") if line.strip()]
    if len(lines) != sum(element.total for element in elements):
        return None
    kept, rest = [], iter(lines)
    for element in elements:
        for words in map(str.split, islice(rest, element.total)):
            end = 0
            for each in element.properties:
                end += 1 + (int(float(words[end])) if each.size_type and end < len(words) else 0)
            kept += words[:end]
    return kept


def _read_tables(elements: list[_Element], body: bytes, order: str) -> tuple[_Tables, int]:
    tables, at = {}, 0
    for element in elements:
        try:
            tables[element.name], at = _read_table(element, body, at, order)
        except (struct.error, EOFError):
            name, total = element.name, element.total
            raise ValueError(
                f"it ends before the last of its {total:,} `{name}` elements"
            ) from None
    return tables, at


def _read_header(text: str) -> tuple[str, list[_Element], list[str]]:
    order, comments = "", []
    elements: list[_Element] = []
    for line in text.split("\n"):
        match line.lower().split():
            case ["format", name, *_]:
                order = _ORDERS[name]
            case ["comment", _, *_]:
                comments.append(line.split(None, 1)[1].strip())
            case ["element", name, total]:
                limit = MAX_VERTICES if name == "vertex" else MAX_FACES
                elements.append(
                    _Element(name, check_count(f"`{name}` elements", int(total), limit), [])
                )
            case ["property", "list", size_type, type, name] if elements:
                elements[-1].properties.append(_Property(name, _TYPES[type], _TYPES[size_type]))
            case ["property", type, name] if elements:
                elements[-1].properties.append(_Property(name, _TYPES[type], None))
            case [] | ["ply" | "comment" | "obj_info", *_]:
                pass
            case words if _is_declaration(words):  # Any other line is a remark.
                raise ValueError(f"its header has the line {brief(line)}")
    return order, elements, comments


def _is_declaration(words: list[str]) -> bool:
    """Even a misspelt one. To pass over it would misplace all the numbers that follow."""
    if words[0] in ("element", "property"):
        return True
    if len(words) == 3:
        return words[1] in _TYPES or (words[1] in ("vertex", "face") and words[2].isdigit())
    return words[1:2] == ["list"]


def _read_table(
    element: _Element, body: bytes, at: int, order: str
) -> tuple[dict[str, Column], int]:
    def stored(type: str) -> struct.Struct:
        return struct.Struct(order + type if order else "=d")

    steps = [
        (stored(each.type).size, each.size_type and stored(each.size_type))
        for each in element.properties
    ]
    if (
        element.total * sum(counter.size if counter else size for size, counter in steps)
        > len(body) - at
    ):
        raise EOFError

    def walk(count: int) -> tuple[NDArray[np.int64], int]:
        """The length of each list in `count` elements, and where they end."""
        lengths, end = [], at
        for _ in range(count):
            for size, counter in steps:
                if counter:
                    if not 0 <= (length := counter.unpack_from(body, end)[0]) <= len(body):
                        raise EOFError
                    if length % 1:
                        raise ValueError(
                            f"a list in `{element.name}` has the length {length}, "
                            "so a count in its header is wrong"
                        )
                    lengths.append(int(length))
                    end += counter.size
                end += size * (lengths[-1] if counter else 1)
        return np.array(lengths, np.int64), end

    def gather(type: str, start: int, stride: int, width: int) -> NDArray[Any]:
        dtype = np.dtype(stored(type).format)
        return np.ndarray((element.total, width), dtype, body, start, (stride, dtype.itemsize))

    def typed(values: NDArray[Any], type: str) -> NDArray[Any]:
        return values.ravel().astype(np.float64 if type == "f" and not order else type)

    if not element.total:
        return {}, at
    # Most files' elements are all as long as the first, and are then read with no loop.
    first, end = walk(1)
    stride, start, widths, table = end - at, at, iter(first), {}
    if at + element.total * stride <= len(body):
        for (name, type, size_type), (size, counter) in zip(element.properties, steps, strict=True):
            width, sizes = 1, None
            if size_type and counter:
                width, sizes = int(next(widths)), gather(size_type, start, stride, 1)[:, 0]
                if (sizes != width).any():
                    break
                start, sizes = start + counter.size, sizes.astype(np.int64)
            table[name] = Column(typed(gather(type, start, stride, width), type), sizes)
            start += size * width
        else:
            return table, at + element.total * stride
    lengths, end = walk(element.total)
    if end > len(body):
        raise EOFError
    lists = iter(lengths.reshape(element.total, -1).T)
    counts = [next(lists) if counter else np.ones(element.total, np.int64) for _, counter in steps]
    spans = np.stack(
        [n * size + (c.size if c else 0) for n, (size, c) in zip(counts, steps, strict=True)], 1
    )
    ends = at + np.cumsum(spans).reshape(spans.shape)
    for (name, type, size_type), count, stop in zip(
        element.properties, counts, ends.T, strict=True
    ):
        dtype = np.dtype(stored(type).format)
        at_any_byte = np.ndarray(len(body) - dtype.itemsize + 1, dtype, body, 0, (1,))
        from_end = np.repeat(np.cumsum(count), count) - np.arange(count.sum())
        values = at_any_byte[np.repeat(stop, count) - from_end * dtype.itemsize]
        table[name] = Column(typed(values, type), count if size_type else None)
    return table, end
