"""What the emitter of an event and its reader must agree on. This emits no code."""

from typing import NamedTuple

from kazanpy.spirv.grammar import Op
from kazanpy.spirv.module import Instruction, Module
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import PointerType, StructType, VectorType, child_type

_CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)


class OutputPart(NamedTuple):
    name: str
    variable: int
    path: tuple[int, ...]


def output_parts(stage: Stage) -> list[OutputPart]:
    outputs = stage.outputs
    builtins = [OutputPart(f"gl_{b.name}", *slot[:2]) for b, slot in outputs.builtins.items()]
    return builtins + [OutputPart(s.name, s.variable, s.path) for s in outputs.slots if not s.first]


def access_path(module: Module, pointer: int) -> tuple[str, list[int]]:
    """A pointer as source would spell it, such as `lights[{}].color.x`, and the ids of the
    indices that belong in its braces."""
    definition = module.definitions[pointer]
    if definition.op not in _CHAINS:
        return _literal(module.name_of(pointer)), []
    base, *indices = definition.operands
    (text, ids), pointer_type = access_path(module, base), module.type_of(base)
    assert isinstance(pointer_type, PointerType)
    type = pointer_type.pointee
    for id in indices:
        known = module.constants.get(id)
        index = known.value or 0 if known else None
        if not isinstance(index, int):
            text, ids, index = text + "[{}]", [*ids, id], 0
        elif isinstance(type, StructType):  # a block with no name of its own is left out
            text = f"{text}." * (text != f"%{base}") + _literal(type.member_name(index))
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
