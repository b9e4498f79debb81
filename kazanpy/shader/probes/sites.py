"""What the emitter of an event and its reader must agree on. This emits no code."""

from dataclasses import replace
from typing import NamedTuple

from kazanpy.shader.called import CalledStage
from kazanpy.spirv.grammar import Decoration, Op
from kazanpy.spirv.interface import Slot
from kazanpy.spirv.module import Instruction, Module
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import PointerType, StructType, VectorType, child_type

_CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)
_WRAPPED = "__member0"
"""Slang's name for the array in a structured buffer."""


class OutputPart(NamedTuple):
    name: str
    variable: int
    path: tuple[int, ...]


def output_parts(stage: Stage) -> list[OutputPart]:
    if isinstance(stage, CalledStage):
        return [OutputPart(name, variable, ()) for name, variable in stage.results]
    outputs = stage.outputs
    builtins = [OutputPart(f"gl_{b.name}", *slot[:2]) for b, slot in outputs.builtins.items()]
    firsts = [slot for slot in outputs.slots if not slot.first]
    return builtins + [OutputPart(slot_name(slot), slot.variable, slot.path) for slot in firsts]


def slot_name(slot: Slot) -> str:
    """In a module with no names, its location says more than its id. A vector that has two slots
    goes by the first."""
    if not slot.name.startswith("%"):
        return slot.name
    return replace(slot, location=slot.location - (slot.first > 0)).place


def _variable_name(module: Module, id: int) -> str:
    """Empty for a block whose members go by their own names."""
    variable = module.variables.get(id)
    if not variable or variable.name:
        return module.name_of(id)
    block, decorations = variable.type.pointee, module.decorations(id)
    if isinstance(block, StructType) and any(member.name for member in block.members):
        return ""
    if binding := decorations.get(Decoration.Binding):
        return f"(set {decorations.get(Decoration.DescriptorSet, (0,))[0]}, binding {binding[0]})"
    return module.name_of(id)


def access_path(module: Module, pointer: int) -> tuple[str, list[int]]:
    """A pointer as source would spell it, such as `lights[{}].color.x`, and the ids of the
    indices that belong in its braces."""
    definition = module.definitions[pointer]
    if definition.op not in _CHAINS:
        return _literal(_variable_name(module, pointer) or module.name_of(pointer)), []
    base, *indices = definition.operands
    (text, ids), pointer_type = access_path(module, base), module.type_of(base)
    assert isinstance(pointer_type, PointerType)
    type = pointer_type.pointee
    for id in indices:
        known = module.constants.get(id)
        index = known.value or 0 if known else None
        if not isinstance(index, int):
            text, ids, index = text + "[{}]", [*ids, id], 0
        elif isinstance(type, StructType):
            member = _literal(type.member_name(index))
            if text == f"%{base}" and not _variable_name(module, base):
                text = member
            elif member != _WRAPPED:
                text += f".{member}"
        else:
            text += (
                f".{'xyzw'[index]}" if isinstance(type, VectorType) and index < 4 else f"[{index}]"
            )
        type = child_type(type, index)
    return text, ids


def _literal(name: str) -> str:
    return name.replace("{", "{{").replace("}", "}}")


def traced_id(instruction: Instruction) -> int:
    """The value that a trace shows for an instruction, or 0 if there is none."""
    if instruction.op == Op.Store:
        return instruction.operands[1]
    if instruction.op in (Op.ReturnValue, Op.BranchConditional, Op.Switch):
        return instruction.operands[0]
    return instruction.result
