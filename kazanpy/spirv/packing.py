"""Python values to the bytes of a block, by reflection.

| Shader type | Python value |
| --- | --- |
| scalar, vector | a number; a sequence or array of shape (components,) |
| matrix | shape (rows, columns), so that `M * v` equals `m @ v` whatever the layout |
| array | a sequence, or an array with one more axis; any length for a runtime array |
| struct | a dict or a structured array by name; a sequence in order; or its only member's value |
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from kazanpy.errors import LimitError, UsageError
from kazanpy.spirv.layout import Placed, scalar_size
from kazanpy.spirv.types import (
    ArrayType,
    BoolType,
    FloatType,
    IntType,
    MatrixType,
    StructType,
    Type,
    VectorType,
    innermost,
)

# Vulkan's descriptors give their range in 32 bits.
LARGEST_BLOCK = 2**32 - 1


def pack(type: Type, value: object, name: str = "") -> bytes:
    """Lay a value out as `type` says, with zeros for padding. `name` is for messages."""
    packer = _Packer(Placed(type).size)
    packer.add(Placed(type), value, name or str(type), ())
    if packer.size > LARGEST_BLOCK:
        raise LimitError(
            f"`{name or type}` takes {packer.size} bytes; a block must be under 4 GiB."
        )
    data = np.zeros(packer.size, np.uint8)
    for offset, strides, numbers in packer.writes:
        if numbers.size:
            np.ndarray(numbers.shape, numbers.dtype, data, offset, strides)[...] = numbers
    return data.tobytes()


class _Axis(NamedTuple):
    length: int | None
    stride: int


class _Packer:
    """Collects strided writes. `outer` holds the axes of the enclosing arrays of structs that came
    as one numpy array, so that each of their members is a single write."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.writes: list[tuple[int, list[int], NDArray[Any]]] = []

    def add(self, placed: Placed, value: object, name: str, outer: tuple[_Axis, ...]) -> None:
        type = placed.type
        if isinstance(type, StructType):
            for index, part in enumerate(_members(type, value, name, len(outer))):
                self.add(placed.child(index), part, f"{name}.{type.member_name(index)}", outer)
        elif isinstance(type, ArrayType) and isinstance(innermost(type), StructType):
            self.add_structs(placed, type, value, name, outer)
        else:
            self.add_numbers(placed, value, name, outer)

    def add_structs(
        self, placed: Placed, type: ArrayType, value: object, name: str, outer: tuple[_Axis, ...]
    ) -> None:
        if isinstance(value, np.ndarray) and value.ndim > len(outer):
            length = value.shape[len(outer)]
        elif isinstance(value, Sequence) and not isinstance(value, str | bytes):
            length = len(value)
        else:
            _refuse(name, type, "a sequence or a structured array", _noun(value))
        if type.count not in (None, length):
            _refuse(name, type, f"{type.count} elements", str(length))
        self.size = max(self.size, placed.offset + length * placed.stride)
        if isinstance(value, np.ndarray) and (outer or value.dtype != object):
            self.add(placed.child(0), value, f"{name}[:]", (*outer, _Axis(length, placed.stride)))
        else:
            for index, element in enumerate(value):
                self.add(placed.child(index), element, f"{name}[{index}]", outer)

    def add_numbers(
        self, placed: Placed, value: object, name: str, outer: tuple[_Axis, ...]
    ) -> None:
        axes, scalar = _axes(placed)
        everything = [*outer, *axes]
        numbers = _numbers(value, scalar, name, placed.type)
        if numbers.shape == (0,) and everything and everything[0].length is None:
            return
        if numbers.ndim != len(everything) or any(
            axis.length not in (None, length)
            for axis, length in zip(everything, numbers.shape, strict=True)
        ):
            wanted = _shape([axis.length for axis in everything])
            if isinstance(innermost(placed.type), MatrixType):
                wanted += ", indexed [row, column]"
            _refuse(name, placed.type, wanted, _shape(numbers.shape))
        strides = [axis.stride for axis in everything]
        # A runtime array ends on a whole stride, or its last element would not count in its length.
        padded = len(numbers) * strides[0] if axes and everything[0].length is None else 0
        last = sum((n - 1) * stride for n, stride in zip(numbers.shape, strides, strict=True))
        if numbers.size:
            self.size = max(self.size, placed.offset + max(padded, last + numbers.itemsize))
        self.writes.append((placed.offset, strides, numbers))


def _axes(placed: Placed) -> tuple[list[_Axis], Type]:
    """The numpy axes of a type that holds no struct, and its scalar type."""
    axes = []
    is_matrix = isinstance(innermost(placed.type), MatrixType)
    while isinstance(placed.type, ArrayType | MatrixType | VectorType):
        axes.append(_Axis(placed.type.count, placed.stride))
        placed = placed.child(0)
    if is_matrix:  # SPIR-V picks the column first, and numpy the row
        axes[-2:] = axes[-1], axes[-2]
    return axes, placed.type


def _numbers(value: object, scalar: Type, name: str, type: Type) -> NDArray[Any]:
    """The value as an array of the scalar's type. Only a float may be rounded."""
    try:
        given = np.asarray(value)
    except (ValueError, TypeError):
        _refuse(name, type, "a regular array of numbers", "a ragged one")
    if given.dtype.kind not in "biuf":
        is_huge = given.dtype == object and all(isinstance(each, int) for each in given.flat)
        _refuse(name, type, "numbers", "an integer of over 64 bits" if is_huge else _noun(value))
    signed = isinstance(scalar, IntType) and scalar.signed
    code = "f" if isinstance(scalar, FloatType) else "i" if signed else "u"
    dtype = np.dtype(f"<{code}{scalar_size(scalar)}")
    if isinstance(scalar, BoolType):
        return np.asarray(given != 0, dtype)
    if code != "f" and given.size and given.dtype != dtype:
        limits = np.iinfo(dtype)
        wanted = f"whole numbers from {limits.min} to {limits.max}"
        if given.dtype.kind == "f":
            broken = given[~np.isfinite(given) | (given != np.trunc(given))]
            if broken.size:
                _refuse(name, type, wanted, str(broken[0]))
            if not isinstance(value, np.ndarray):  # numpy may have rounded some large integers
                given = np.asarray(value, object)
        for extreme in (given.min(), given.max()):
            if not limits.min <= int(extreme) <= limits.max:
                _refuse(name, type, wanted, str(extreme))
    with np.errstate(over="ignore"):
        return given.astype(dtype, copy=False)


def _members(type: StructType, value: object, name: str, batch_axes: int) -> Sequence[object]:
    """The value of each member of a struct."""
    names = [type.member_name(index) for index in range(len(type.members))]
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        fields = value.dtype.names
        is_wrapper = len(names) == 1 and isinstance(innermost(type.members[0].type), StructType)
        if is_wrapper and list(fields) != names:
            return [value]
        value = {field: value[field] for field in fields}
    if isinstance(value, Mapping):
        _check_names(type, names, list(value), name)
        return [value[each] for each in names]
    if len(names) == 1:
        return [value]
    if isinstance(value, np.ndarray) and value.ndim and not batch_axes:
        value = list(value)
    if not isinstance(value, list | tuple) or len(value) != len(names):
        _refuse(name, type, f"a dict with the keys {_listing(names)}", _noun(value))
    return value


def _check_names(type: StructType, names: list[str], given: list[object], name: str) -> None:
    missing = [each for each in names if each not in given]
    for key in given:
        if key not in names:
            from difflib import get_close_matches

            close = get_close_matches(str(key), missing or names, n=1)
            guess = f" Did you mean `{close[0]}`?" if close else ""
            raise UsageError(f"`{name}` has no member `{key}`.{guess} It has {_listing(names)}.")
    if missing:
        wanted = [f"`{each}` ({type.members[names.index(each)].type})" for each in missing]
        raise UsageError(f"`{name}` needs a value for {', '.join(wanted)}.")


def _listing(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _shape(lengths: Sequence[int | None]) -> str:
    sizes = ", ".join("n" if length is None else str(length) for length in lengths)
    return f"shape ({sizes}{',' * (len(lengths) == 1)})" if lengths else "one number"


def _noun(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    if isinstance(value, list | tuple):
        return f"a {type(value).__name__} of {len(value)} items"
    text = repr(value)
    return text if len(text) <= 40 else f"a {type(value).__name__}"


def _refuse(name: str, type: Type, wanted: str, given: str) -> NoReturn:
    raise UsageError(f"`{name}` ({type}) needs {wanted}, but was given {given}.") from None
