"""The types of buffers' elements, and Amber's rules for laying them out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.amber.outcome import ScriptError
from kazanpy.amber.tokens import Number, unknown
from kazanpy.errors import LimitError
from kazanpy.texel.encoding.formats import FORMATS, Format, Numeric, find_format

MAX_SCALARS = 1 << 16
"""In one element. Structures of structures multiply."""

_INTEGERS = {
    f"{sign}int{bits}": f"{sign or 'i'}{bits // 8}"
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}
_AMBER_SCALARS = _INTEGERS | {"float16": "f2", "float": "f4", "double": "f8"}
_GLSL_SCALARS = {f"{name}_t": code for name, code in _INTEGERS.items()} | {
    "int": "i4", "uint": "u4", "float16_t": "f2", "float": "f4", "double": "f8"
}  # fmt: skip
_GLSL_PREFIXES = {"": "f4", "d": "f8", "i": "i4", "u": "u4", "f16": "f2"} | {
    f"{code[0]}{int(code[1]) * 8}": code for code in _INTEGERS.values()
}
_GL_SCALARS = {
    "byte": "i1", "ubyte": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "half": "f2", "float": "f4", "double": "f8",
}  # fmt: skip
_NUMERICS = {"i": "SINT", "u": "UINT", "f": "SFLOAT"}


class Numbers(NamedTuple):
    """A scalar, a vector or a matrix; perhaps as the element of an array."""

    code: str
    """Numpy's."""
    rows: int = 1
    columns: int = 1
    array: bool = False


class Member(NamedTuple):
    shape: "Numbers | Struct"
    offset: int | None


@dataclass(frozen=True, eq=False)
class Struct:
    members: tuple[Member, ...]
    stride: int | None


class Scalar(NamedTuple):
    offset: int
    code: str


@dataclass(frozen=True)
class DataType:
    name: str = field(compare=False)
    size: int
    scalars: tuple[Scalar, ...]
    format: Format | None
    """What images and vertex inputs take it for."""

    def columns(self, data: NDArray[np.uint8], count: int) -> list[NDArray[Any]]:
        """For each scalar of an element, a view of it in the elements. `count` values in all."""
        step = len(self.scalars)
        return [
            np.ndarray(len(range(index, count, step)), code, data, offset, (self.size,))
            for index, (offset, code) in enumerate(self.scalars[:count])
        ]

    def extent(self, count: int) -> int:
        """The bytes that `count` values reach into."""
        element, index = divmod(count - 1, len(self.scalars))
        offset, code = self.scalars[index]
        return element * self.size + offset + int(code[1:])

    def pack(self, values: Sequence[Number]) -> NDArray[np.uint8]:
        """Whole elements, with zeros for padding."""
        step = len(self.scalars)
        data = np.zeros(-(-len(values) // step) * self.size, np.uint8)
        for index, column in enumerate(self.columns(data, len(values))):
            column[:] = convert(values[index::step], column.dtype)
        return data

    def need_format(self) -> Format:
        if self.format is None:
            raise ScriptError(f"{self.name} is not an image format. Use a scalar or a vector.")
        return self.format


def convert(values: Sequence[Number] | NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Integers wrap around. Half floats round toward zero, as Amber's do."""
    if dtype.kind != "f":
        for value in values:
            if isinstance(value, float) and not value.is_integer():
                raise ScriptError(f"{value} is not a whole number, but the type is {dtype}.")
        return np.array([int(value) % (1 << 64) for value in values], np.uint64).astype(dtype)
    with np.errstate(over="ignore"):
        floats = np.array(values, np.float64)
        if dtype.itemsize == 2:
            floats = (floats.astype(np.float32).view(np.uint32) >> 13 << 13).view(np.float32)
        return floats.astype(dtype)


class _Layout:
    """Amber's reading of std140 and std430: it pads after a member instead of aligning before."""

    def __init__(self, std140: bool) -> None:
        self.std140 = std140
        self.scalars: list[Scalar] = []
        self.used = self.end = 0
        self.fillable = False
        """Whether a lone scalar may go in the padding between `used` and `end`."""

    def alignment(self, shape: Numbers | Struct) -> int:
        if isinstance(shape, Struct):
            natural, rounded = max(self.alignment(each.shape) for each in shape.members), True
        else:
            natural = int(shape.code[1:]) * (4 if shape.rows == 3 else shape.rows)
            rounded = shape.array or shape.columns > 1
        return max(natural, 16) if rounded and self.std140 else natural

    def add(self, shape: Numbers | Struct) -> None:
        if isinstance(shape, Struct):
            self._struct(shape)
            return
        size = int(shape.code[1:])
        self.fillable &= shape == Numbers(shape.code)
        padded = shape.rows == 3 or (self.std140 and (shape.array or shape.columns > 1))
        for _ in range(shape.columns):
            for _ in range(shape.rows):
                self.fillable &= self.end - self.used >= size
                self.scalars.append(Scalar(self.used if self.fillable else self.end, shape.code))
                self.used = self.scalars[-1].offset + size
                self.end = max(self.end, self.used)
            if padded:
                self.end += (4 - shape.rows) * size
                self.fillable = shape.columns == 1
        if len(self.scalars) > MAX_SCALARS:
            raise LimitError(f"a structure has over {MAX_SCALARS} scalars. Use a smaller one.")

    def _move_to(self, offset: int, what: str) -> None:
        if offset < self.used:
            raise ScriptError(f"a structure's {what} overlaps the member before. Make it larger.")
        self.end, self.fillable = offset, False

    def _struct(self, struct: Struct) -> None:
        start, self.fillable = self.end, False
        alignment = 0
        for shape, _ in struct.members:
            alignment = max(alignment, self.alignment(shape))
        for shape, offset in struct.members:
            if offset is not None:
                self._move_to(start + offset, "OFFSET")
            before = self.end
            self.add(shape)
            if 0 < self.end - before < alignment:
                self.end, self.fillable = before + alignment, True
        if struct.stride is not None:
            self._move_to(start + struct.stride, "STRIDE")
        elif self.std140 and (rest := (start - self.end) % 16):
            self.end, self.fillable = self.end + rest, False


def lay_out(name: str, shape: Numbers | Struct, std140: bool = False) -> DataType:
    layout, format = _Layout(std140), None
    layout.add(shape)
    if isinstance(shape, Numbers) and shape.columns == 1:
        channels = "".join(f"{each}{int(shape.code[1:]) * 8}" for each in "RGBA"[: shape.rows])
        format = FORMATS.get(f"{channels}_{_NUMERICS[shape.code[0]]}")
    return DataType(name, layout.end, tuple(layout.scalars), format)


def _format_shape(format: Format) -> Numbers:
    if "_PACK" in format.name:
        return Numbers(f"u{format.size}")
    numeric = format.numeric
    kind = "f" if numeric is Numeric.SFLOAT else "i" if numeric.is_signed else "u"
    return Numbers(f"{kind}{format.channels[0].bits // 8}", len(format.channels))


def format_type(name: str) -> DataType:
    """Texels as stored, not normalised. Like vec3, three channels take the room of four. An
    element of a compressed format is the bytes of a block."""
    if "/" in name:
        return _gl_type(name)
    format = find_format(name)
    if format.is_compressed:
        block = tuple(Scalar(offset, "u1") for offset in range(format.size))
        return DataType(format.name, format.size, block, format)
    scalars, size = [], 0
    for plane in format.planes:
        type = lay_out(name, _format_shape(plane))
        scalars += [Scalar(size + offset, code) for offset, code in type.scalars]
        size += type.size
    return DataType(format.name, size, tuple(scalars), format)


def _gl_type(name: str) -> DataType:
    """Such as `ubyte/uvec4`: how it is stored, then what the shader sees."""
    stored, _, seen = name.lower().partition("/")
    if stored not in _GL_SCALARS:
        raise unknown("GL type", stored, _GL_SCALARS)
    return lay_out(name, Numbers(_GL_SCALARS[stored], glsl_shape(seen).rows))


def amber_shape(name: str) -> Numbers:
    """Such as `uint8`, `vec3<float>` or `mat2x4<double>[]`."""
    bare = name.lower().removesuffix("[]")
    match = re.fullmatch(r"(?:vec|mat([234])x)([234])<(\w+)>", bare)
    columns, rows, scalar = match.groups("1") if match else ("1", "1", bare)
    if scalar not in _AMBER_SCALARS:
        raise unknown("data type", name, [*_AMBER_SCALARS, "vec4<float>", *FORMATS])
    return Numbers(_AMBER_SCALARS[scalar], int(rows), int(columns), name.endswith("[]"))


def glsl_shape(name: str) -> Numbers:
    """Such as `uint8_t`, `ivec3` or `dmat2x4`."""
    if name.lower() in _GLSL_SCALARS:
        return Numbers(_GLSL_SCALARS[name.lower()])
    match = re.fullmatch(r"(\w*)(vec|mat)([234])?(?:x([234]))?", name.lower())
    if not match or match[1] not in _GLSL_PREFIXES:
        raise unknown("data type", name, [*_GLSL_SCALARS, "vec4", "ivec4", "mat4"])
    code, count = _GLSL_PREFIXES[match[1]], int(match[3] or 4)
    return (
        Numbers(code, count) if match[2] == "vec" else Numbers(code, int(match[4] or count), count)
    )
