"""`--graphics-robust-access`: the one optimisation pass that changes what a shader computes.

It clamps every index of an access chain, where the device would drop a stray access.
"""

import struct
from collections.abc import Sequence
from itertools import count

from kazanpy.spirv.grammar import Op
from kazanpy.spirv.module import Instruction, Module
from kazanpy.spirv.types import (
    ArrayType,
    IntType,
    MatrixType,
    PointerType,
    StructType,
    Type,
    VectorType,
)

_CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)
_SIGNED_CLAMP = 45  # in GLSL.std.450


class _Rewriter:
    def __init__(self, module: Module, bound: int) -> None:
        self.module, self.ids = module, count(bound)
        self.glsl = next(self.ids)
        self.declarations: list[int] = []
        self.code: list[int] = []
        found = (
            id
            for id, type in module.types.items()
            if isinstance(type, IntType) and (type.width, type.signed) == (32, False)
        )
        self.uint = next(found, 0) or self._declare_type(Op.TypeInt, 32, 0)

    def _declare_type(self, op: Op, *operands: int) -> int:
        self.declarations += _encode(op, id := next(self.ids), *operands)
        return id

    def _constant(self, type: int, width: int, value: int) -> int:
        words = [value, 0][: width // 32]
        self.declarations += _encode(Op.Constant, type, id := next(self.ids), *words)
        return id

    def _emit(self, op: Op, type: int, *operands: int) -> int:
        self.code += _encode(op, type, id := next(self.ids), *operands)
        return id

    def _width(self, id: int) -> int:
        type = self.module.type_of(id)
        return type.width if isinstance(type, IntType) else 0

    def _clamp(self, index: int, length: int, length_width: int) -> int:
        type, width = self.module.type_of(index).id, self._width(index)
        if width < 32:
            type, width, index = self.uint, 32, self._emit(Op.SConvert, self.uint, index)
        if length_width != width:
            length = self._emit(Op.SConvert, type, length)
        last = self._emit(Op.ISub, type, length, self._constant(type, width, 1))
        first = self._constant(type, width, 0)
        return self._emit(Op.ExtInst, type, self.glsl, _SIGNED_CLAMP, index, first, last)

    def _from_root(self, chain: Instruction) -> Sequence[int]:
        """Joins a chain to those that it continues: a runtime array's length needs its block."""
        operands = chain.operands
        while (base := self.module.definitions[operands[0]]).op in _CHAINS:
            operands = base.operands + operands[1:]
        return operands

    def rewrite(self, chain: Instruction) -> list[int]:
        self.code = []
        root, *indices = self._from_root(chain)
        pointer = self.module.type_of(root)
        assert isinstance(pointer, PointerType)  # the reader has checked
        type: Type = pointer.pointee
        block: tuple[int, int] | None = None
        path: list[int] = []
        for index in indices:
            if isinstance(type, StructType):
                member = self.module.constants[index].value or 0
                assert isinstance(member, int)
                block, type = (type.id, member), type.members[member].type
            elif isinstance(type, ArrayType | MatrixType | VectorType):
                if isinstance(type, ArrayType) and type.count:
                    length = self.module.definitions[type.id].operands[1]  # may be specialized
                    index = self._clamp(index, length, self._width(length))
                elif type.count:
                    index = self._clamp(index, self._constant(self.uint, 32, type.count), 32)
                elif block:
                    whole = root
                    if path[:-1]:
                        to_block = self._declare_type(Op.TypePointer, pointer.storage, block[0])
                        whole = self._emit(Op.AccessChain, to_block, root, *path[:-1])
                    length = self._emit(Op.ArrayLength, self.uint, whole, block[1])
                    index = self._clamp(index, length, 32)
                type = type.element
            path.append(index)
        return self.code + _encode(chain.op, chain.type_id, chain.result, root, *path)


def _encode(op: Op, *operands: int) -> list[int]:
    return [len(operands) + 1 << 16 | op, *operands]


def clamp_indices(module: Module) -> bytes:
    words = list(struct.unpack(f"<{len(module.data) // 4}I", module.data))
    rewriter = _Rewriter(module, words[3])
    functions = min(module.definitions[id].offset for id in module.functions)
    code, end = [], functions
    for each in sorted(module.definitions.values(), key=lambda each: each.offset):
        if each.op in _CHAINS:
            code += words[end : each.offset] + rewriter.rewrite(each)
            end = each.offset + (words[each.offset] >> 16)
    imports = 5
    while words[imports] & 0xFFFF in (Op.Capability, Op.Extension):
        imports += words[imports] >> 16
    name = struct.unpack("<4I", b"GLSL.std.450".ljust(16, b"\0"))
    result = [
        *words[:imports],
        *_encode(Op.ExtInstImport, rewriter.glsl, *name),
        *words[imports:functions],
        *rewriter.declarations,
        *code,
        *words[end:],
    ]
    result[3] = next(rewriter.ids)
    return struct.pack(f"<{len(result)}I", *result)
