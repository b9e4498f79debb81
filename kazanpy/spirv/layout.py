"""Explicit layout: where each part of a type lies in a buffer.

A matrix's stride and majorness are decorations of the struct member that holds it, perhaps through
arrays, so they belong to the path that reached the matrix and not to its type.
"""

from typing import NamedTuple

from kazanpy.errors import SpirvError
from kazanpy.spirv.types import (
    ArrayType,
    BoolType,
    FloatType,
    IntType,
    MatrixType,
    PointerType,
    StructType,
    Type,
    VectorType,
    child_type,
    innermost,
)

COMPOSITES = (VectorType, MatrixType, ArrayType, StructType)


def scalar_size(type: Type) -> int:
    """The bytes that a scalar or a device address takes in a buffer."""
    if isinstance(type, IntType | FloatType):
        return type.width // 8
    if isinstance(type, BoolType | PointerType):
        return 4 if isinstance(type, BoolType) else 8
    raise SpirvError(f"a {type} cannot be stored in a buffer.")


class Placed(NamedTuple):
    """A type as reached by a path from the start of a buffer."""

    type: Type
    offset: int = 0
    matrix_stride: int | None = None
    row_major: bool = False

    @property
    def stride(self) -> int:
        """The bytes between consecutive components, columns or elements."""
        type = self.type
        if isinstance(type, ArrayType):
            return _given(type.stride, type, "an ArrayStride")
        if isinstance(type, MatrixType):
            return scalar_size(type.element.element) if self.row_major else self._matrix_stride
        if isinstance(type, VectorType):
            return self._matrix_stride if self.row_major else scalar_size(type.element)
        raise SpirvError(f"a {type} has no elements to index.")

    @property
    def _matrix_stride(self) -> int:
        return _given(self.matrix_stride, self.type, "a MatrixStride")

    def child(self, index: int) -> "Placed":
        """One component, column, element or member. Only a member's index is checked."""
        type = self.type
        if not isinstance(type, StructType):
            offset = self.offset + index * self.stride
            return Placed(child_type(type, index), offset, self.matrix_stride, self.row_major)
        if not 0 <= index < len(type.members):
            raise SpirvError(f"{type} has no member {index}.")
        member = type.members[index]
        if member.offset is None:
            raise SpirvError(f"`{type}.{type.member_name(index)}` needs an Offset decoration.")
        # HLSL compilers put RowMajor on members that hold no matrix too.
        row_major = member.row_major and isinstance(innermost(member.type), MatrixType)
        return Placed(member.type, self.offset + member.offset, member.matrix_stride, row_major)

    @property
    def size(self) -> int:
        """The bytes from `offset` to the end: whole strides for arrays and matrices, nothing for a
        runtime array, and no padding after a struct's last member."""
        type = self.type
        if isinstance(type, StructType):
            members = map(self.child, range(len(type.members)))
            last = max(members, key=lambda member: member.offset, default=None)
            return 0 if last is None else last.offset - self.offset + last.size
        if isinstance(type, ArrayType):
            return (type.count or 0) * self.stride
        if isinstance(type, MatrixType):
            return (type.element.count if self.row_major else type.count) * self._matrix_stride
        if isinstance(type, VectorType):
            return (type.count - 1) * self.stride + scalar_size(type.element)
        return scalar_size(type)


def _given(value: int | None, type: Type, decoration: str) -> int:
    if value is None:
        raise SpirvError(f"a {type} in a buffer needs {decoration} decoration.")
    return value


def check_layout(placed: Placed, seen: set[Type]) -> None:
    """Raise SpirvError if a decoration that the layout needs is missing."""
    type = placed.type
    if isinstance(type, StructType):
        if type not in seen:
            seen.add(type)
            for index in range(len(type.members)):
                check_layout(placed.child(index), seen)
    elif isinstance(type, COMPOSITES):
        check_layout(placed.child(0), seen)
    else:
        scalar_size(type)
