"""Names and types as a shader's author wrote them, where its compiler emitted something else."""

import re
import struct
from dataclasses import replace
from functools import lru_cache

from kazanpy.spirv.grammar import Op
from kazanpy.spirv.module import Module
from kazanpy.spirv.types import ArrayType, MatrixType, Member, StructType, Type, VectorType

_ROWS_FIRST = (5, 11)
"""The SourceLanguage of HLSL and Slang, whose rows are SPIR-V's columns."""

_WRAPPER = re.compile(r"_Array_|_MatrixStorage_")


@lru_cache(maxsize=256)
def has_rows_first(module: Module) -> bool:
    at = 20
    while at + 8 <= len(module.data):
        op, length, language = struct.unpack_from("<HHI", module.data, at)
        if op in (Op.Source, Op.Function):
            return op == Op.Source and language in _ROWS_FIRST
        at += 4 * length
    return False


def aliases(name: str) -> list[str]:
    """Slang calls a parameter's member `input.position`, and DXC an input `in.var.POSITION`."""
    return list(dict.fromkeys([name, name.rpartition(".")[2]]))


def is_wrapper(type: Type) -> bool:
    """Slang wraps arrays and matrices in structs of one member."""
    return (
        isinstance(type, StructType) and len(type.members) == 1 and bool(_WRAPPER.match(type.name))
    )


@lru_cache(maxsize=1024)
def as_written(module: Module, type: Type) -> Type:
    """The same bytes, with no wrappers, and with matrices whose rows are those of the source."""
    return _member(module, Member(type)).type if has_rows_first(module) else type


def _member(module: Module, member: Member) -> Member:
    """A matrix's layout belongs to the member that holds it, so the two change together."""
    type = member.type
    if isinstance(type, MatrixType):
        return replace(member, type=_transposed(type), row_major=not member.row_major)
    if isinstance(type, ArrayType):
        inner = _member(module, replace(member, type=type.element))
        return replace(inner, type=replace(type, element=inner.type))
    if not isinstance(type, StructType):
        return member
    if not is_wrapper(type):
        return replace(member, type=_struct(module, type))
    inner = _member(module, replace(type.members[0], name=member.name, offset=member.offset))
    vectors = inner.type
    if not (
        type.name.startswith("_Matrix")
        and isinstance(vectors, ArrayType)
        and isinstance(vectors.element, VectorType)
    ):
        return inner
    matrix, by_rows = MatrixType(vectors.element, vectors.count or 0), "ColMajor" not in type.name
    matrix = _transposed(matrix) if by_rows else matrix
    return replace(inner, type=matrix, matrix_stride=vectors.stride, row_major=by_rows)


@lru_cache(maxsize=1024)
def _struct(module: Module, type: StructType) -> StructType:
    return replace(type, members=tuple(_member(module, each) for each in type.members))


def _transposed(type: MatrixType) -> MatrixType:
    return MatrixType(VectorType(type.element.element, type.count), type.element.count)
