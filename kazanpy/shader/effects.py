"""What a fragment shader may do, which decides how much of its work can be skipped."""

from typing import NamedTuple

from kazanpy.shader.context import DISCARDS
from kazanpy.shader.derivatives import DERIVATIVES
from kazanpy.spirv.grammar import BuiltIn, ExecutionMode, Op, StorageClass
from kazanpy.spirv.module import Instruction, Module
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import PointerType

_SHARED = (StorageClass.Uniform, StorageClass.StorageBuffer, StorageClass.PhysicalStorageBuffer)
_ACROSS_QUADS = frozenset(
    {*DERIVATIVES, Op.ImageQueryLod}
    | {op for op in Op if "ImplicitLod" in op.name or op.name.startswith("GroupNonUniform")}
)
"""Any subgroup operation may count on a quad's pixels being four neighbouring lanes."""
_ALWAYS_WRITE = frozenset({Op.ImageWrite} | {op for op in Op if op.name.startswith("Atomic")})
_POINTER_OPERAND = {Op.Store: 0, Op.CopyMemory: 0, Op.ExtInst: 3}
"""Modf and Frexp write through a pointer."""


class Effects(NamedTuple):
    discards: bool = False
    writes_depth: bool = False
    writes_memory: bool = False
    early_tests: bool = False
    needs_quads: bool = False
    needs_triangle: bool = False
    """It reads built-ins that come from its primitive."""


def effects_of(stage: Stage) -> Effects:
    depth = stage.outputs.builtins.get(BuiltIn.FragDepth)
    return Effects(
        discards=bool(stage.opcodes & DISCARDS),
        writes_depth=depth is not None and depth.variable in stage.used_variables,
        writes_memory=bool(stage.opcodes & _ALWAYS_WRITE) or _stores_to_buffers(stage),
        early_tests=ExecutionMode.EarlyFragmentTests in stage.entry.modes,
        needs_quads=bool(stage.opcodes & _ACROSS_QUADS),
        needs_triangle=any(
            s.variable in stage.used_variables for s in stage.inputs.builtins.values()
        ),
    )


def _stores_to_buffers(stage: Stage) -> bool:
    blocks = (block for function in stage.functions for block in function.blocks.values())
    return any(_stores_to_buffer(stage.module, each) for block in blocks for each in block.body)


def _stores_to_buffer(module: Module, instruction: Instruction) -> bool:
    position = _POINTER_OPERAND.get(instruction.op)
    if position is None or position >= len(instruction.operands):
        return False
    definition = module.definitions.get(instruction.operands[position])
    type = module.types.get(definition.type_id) if definition else None
    return isinstance(type, PointerType) and type.storage in _SHARED
