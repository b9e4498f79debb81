"""Shader values as numpy arrays. A value is split into *leaves*, one for each member that is not
a struct, and each leaf of all the elements is one dense array."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import array, brief, suggest
from kazanpy.api.memory import scalar_dtype
from kazanpy.errors import UnsupportedError, UsageError
from kazanpy.spirv.types import (
    ArrayType,
    BoolType,
    FloatType,
    IntType,
    MatrixType,
    StructType,
    Type,
    VectorType,
)

Path = tuple[str, ...]

_CONVERSIONS = {"b": "b", "i": "iuf", "u": "uif", "f": "f"}
"""The kinds that each kind of number may become, best first."""


class Leaf(NamedTuple):
    path: Path
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class Fitted(NamedTuple):
    """An argument for one leaf."""

    leaf: Leaf
    values: NDArray[Any]
    cost: int  # of converting it

    @property
    def outer(self) -> tuple[int, ...]:
        return self.values.shape[: self.values.ndim - len(self.leaf.shape)]


def dtype_of(type: Type, rows_first: bool) -> np.dtype[Any]:
    """Of one element. `rows_first` says that SPIR-V's columns are the source's rows."""
    if isinstance(type, BoolType):
        return np.dtype(bool)
    if isinstance(type, IntType | FloatType):
        return scalar_dtype(type)
    if isinstance(type, StructType):
        types = (dtype_of(member.type, rows_first) for member in type.members)
        return np.dtype([(type.member_name(at), each) for at, each in enumerate(types)])
    if isinstance(type, VectorType | MatrixType | ArrayType) and type.count:
        inner = dtype_of(type.element, rows_first)
        order = -1 if isinstance(type, MatrixType) and not rows_first else 1
        return np.dtype((inner.base, (type.count, *inner.shape)[::order]))
    raise UnsupportedError(
        f"a {type} cannot pass between numpy and a function. Call one that wraps it."
    )


def leaves(dtype: np.dtype[Any]) -> Iterator[Leaf]:
    if dtype.base.names is None:
        yield Leaf((), dtype.base, dtype.shape)
    for name in dtype.base.names or ():
        for leaf in leaves(dtype.base[name]):
            yield Leaf((name, *leaf.path), leaf.dtype, dtype.shape + leaf.shape)


def fit(name: str, dtype: np.dtype[Any], value: object) -> list[Fitted]:
    """Raises UsageError unless the value can be elements of this dtype."""
    return [
        _fit_leaf(".".join((name, *leaf.path)), leaf, values, typed)
        for leaf, (values, typed) in zip(leaves(dtype), _split(name, dtype, value), strict=True)
    ]


def _split(name: str, dtype: np.dtype[Any], value: Any) -> list[tuple[NDArray[Any], bool]]:
    """The numbers for each leaf, and whether they came with a dtype."""
    members = dtype.base.names
    if members is None:
        typed = hasattr(value, "dtype")
        return [(array(name, value) if typed else _numbers(name, dtype.base, value), typed)]
    if isinstance(value, list | tuple) and value and not hasattr(value, "_asdict"):
        items = [_split(f"{name}[{at}]", dtype.base, item) for at, item in enumerate(value)]
        return [
            (array(name, [values for values, _ in parts]), all(typed for _, typed in parts))
            for parts in zip(*items, strict=True)
        ]
    value = value._asdict() if hasattr(value, "_asdict") else value
    fields = value.dtype.names if isinstance(value, np.ndarray | np.void) else None
    given = value if isinstance(value, Mapping) else fields
    if not given:
        raise UsageError(
            f"`{name}` takes a dict or a structured array with {', '.join(members)}, "
            f"not {brief(value)}"
        )
    for key in given:
        if key not in members:
            raise UsageError(f"`{name}` has no member `{key}`. {suggest(key, members)}")
    for key in members:
        if key not in given:
            raise UsageError(f"`{name}` needs its member `{key}`")
    return [
        part for key in members for part in _split(f"{name}.{key}", dtype.base[key], value[key])
    ]


def _numbers(name: str, wanted: np.dtype[Any], value: Any) -> NDArray[Any]:
    """numpy makes floats of an empty list, and of whole numbers on both sides of 2^63."""
    values = array(name, value)
    if not values.size:
        return values.astype(wanted)
    if values.dtype.kind == "f" and wanted == np.uint64:
        exact = np.array(value, object)
        if all(isinstance(each, int) and each >= 0 for each in exact.flat):
            return exact.astype(wanted)
    return values


def _fit_leaf(name: str, leaf: Leaf, values: NDArray[Any], typed: bool) -> Fitted:
    given, wanted = values.dtype, leaf.dtype
    if values.shape[max(values.ndim - len(leaf.shape), 0) :] != leaf.shape:
        sizes = ", ".join(map(str, leaf.shape))
        raise UsageError(f"`{name}` must have the shape (..., {sizes}), not {values.shape}")
    if wanted.kind not in _CONVERSIONS[given.kind]:
        raise UsageError(f"`{name}` takes {wanted}, not {given}. Convert it with `astype`.")
    if wanted.kind in "iu" and values.size and not np.can_cast(given, wanted):
        limits = np.iinfo(wanted)
        for extreme in (int(values.min()), int(values.max())):
            if not limits.min <= extreme <= limits.max:
                raise UsageError(f"`{name}` takes {wanted}, which cannot hold {extreme}")
    # Python's numbers are like the shader's literals: 32 bits. Widening beats narrowing.
    growth = wanted.itemsize - (given.itemsize if typed else 4)
    cost = 32 * _CONVERSIONS[given.kind].index(wanted.kind) + abs(growth) + 16 * (growth < 0)
    return Fitted(leaf, values, cost)


def join(dtype: np.dtype[Any], shape: tuple[int, ...], parts: Sequence[NDArray[Any]]) -> Any:
    """The value with these leaves. Like a ufunc's, it is a numpy scalar if it has no axes."""
    if dtype.base.names is None:
        return parts[0][()]
    whole = np.empty(shape, dtype)
    for leaf, part in zip(leaves(dtype), parts, strict=True):
        member = whole
        for name in leaf.path:
            member = member[name]
        member[...] = part
    return whole[()]
