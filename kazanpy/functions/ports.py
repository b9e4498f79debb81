"""Native code that moves a value between a shader's variable and the buffers of its leaves."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kazanpy.functions.values import Leaf, Path, leaves
from kazanpy.jit.graph.kinds import I8, INTEGERS
from kazanpy.jit.graph.value import Value, as_value
from kazanpy.jit.language.ops import resize
from kazanpy.shader.context import Shader
from kazanpy.shader.memory.pointers import encode
from kazanpy.shader.memory.spaces import Place, Space
from kazanpy.shader.values import Data, each, from_storage
from kazanpy.spirv.types import BoolType, MatrixType, StructType, Type, child_count, child_type

Binding = tuple[int, int]


class Buffer(NamedTuple):
    variable: int
    binding: Binding
    varies: bool
    """If not, it has one row, which serves every element."""


@dataclass(frozen=True)
class _Scalar:
    type: Type
    path: Path
    index: tuple[int, ...]
    """In its leaf."""


class Port(NamedTuple):
    """A value that goes in or comes out."""

    name: str
    type: Type
    variable: int
    dtype: np.dtype[Any]
    rows_first: bool
    buffers: list[Buffer]

    def load(self, shader: Shader, element: Value) -> Data:
        loaded: dict[tuple[Path, tuple[int, ...]], Value] = {}
        for leaf, space, place, steps in self._rows(shader, element):
            row = space.load(place, INTEGERS[8 * leaf.dtype.itemsize], steps)
            loaded.update(zip(((leaf.path, i) for i in np.ndindex(leaf.shape)), row, strict=True))

        def decode(scalar: _Scalar) -> Value:
            bits = loaded[scalar.path, scalar.index]
            is_bool = isinstance(scalar.type, BoolType)
            return bits != 0 if is_bool else from_storage(scalar.type, bits)

        return each(decode, self._scalars(self.type))

    def store(self, shader: Shader, element: Value, data: Data, mask: Value) -> None:
        stored = {}

        def note(scalar: _Scalar, value: Value) -> None:
            is_bool = isinstance(scalar.type, BoolType)  # a byte, as in numpy
            bits = resize(value, I8) if is_bool else encode(scalar.type, value)
            stored[scalar.path, scalar.index] = bits

        each(note, self._scalars(self.type), data)
        for leaf, space, place, steps in self._rows(shader, element):
            space.store(place, [stored[leaf.path, i] for i in np.ndindex(leaf.shape)], steps, mask)

    def _rows(self, shader: Shader, element: Value) -> Iterator[tuple[Leaf, Space, Place, range]]:
        """Where each leaf of an element lies, and the offsets of its scalars from there."""
        for leaf, buffer in zip(leaves(self.dtype), self.buffers, strict=True):
            pointer, step = shader.values[buffer.variable], leaf.dtype.itemsize
            size = math.prod(leaf.shape) * step
            place = pointer.place._replace(offset=element * size if buffer.varies else as_value(0))
            yield leaf, pointer.space, place, range(0, size, step)

    def _scalars(
        self, type: Type, path: Path = (), index: tuple[int, ...] = (), *, flip: bool = False
    ) -> Data:
        """A value's shape, with a `_Scalar` for each scalar. `flip` marks a matrix's column, whose
        row comes first in numpy's index."""
        if isinstance(type, StructType):
            members = enumerate(type.members)
            return tuple(
                self._scalars(m.type, (*path, type.member_name(i)), index) for i, m in members
            )
        if not child_count(type):
            return _Scalar(type, path, index)
        columns = isinstance(type, MatrixType) and not self.rows_first
        inner = (
            (*index[:-1], i, index[-1]) if flip else (*index, i) for i in range(child_count(type))
        )
        return tuple(self._scalars(child_type(type, 0), path, at, flip=columns) for at in inner)
