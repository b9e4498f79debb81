"""Emits instructions that neither branch nor call, with care for those on large arrays."""

from kazanpy.jit.graph.program import lane_count
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import Var, counting
from kazanpy.shader.context import Shader
from kazanpy.shader.instructions import HANDLERS, execute
from kazanpy.shader.memory.pointers import MemoryPointer
from kazanpy.shader.values import Data
from kazanpy.shader.variables.array_uses import ArrayUses, Repetition
from kazanpy.shader.variables.large_arrays import (
    StoredArray,
    copy_of,
    selected,
    stays_in_memory,
    view,
)
from kazanpy.shader.variables.places import pointer_of
from kazanpy.spirv.grammar import Op
from kazanpy.spirv.module import Instruction


def emit(shader: Shader, uses: ArrayUses, code: Instruction | Repetition) -> None:
    if isinstance(code, Repetition):
        _repeat(shader, uses, code)
    elif code.result in uses.overwritten and not shader.bound.probes:
        execute(shader, code, _load_copy)
    elif code.op is Op.Select and stays_in_memory(shader, shader.module.types[code.type_id]):
        execute(shader, code, _select)
    else:
        execute(shader, code)


def _load_copy(shader: Shader, load: Instruction) -> Data:
    data, source = HANDLERS[Op.Load](shader, load), pointer_of(shader, load.operands[0])
    may_change = isinstance(source, MemoryPointer) and source.space.writable
    return copy_of(shader, shader.module.types[load.type_id], data) if may_change else data


def _select(shader: Shader, instruction: Instruction) -> Data:
    type = shader.module.types[instruction.type_id]
    return selected(shader, type, *map(shader.value, instruction.operands))


def _repeat(shader: Shader, uses: ArrayUses, repetition: Repetition) -> None:
    values, first = shader.values, repetition.first_index
    arrays = {
        id: _array_at(shader, shader.module.definitions[id].operands[0])
        for id in sorted(repetition.indexing)
    }
    carried = [(Var(values[ids[0]], lane_count()), *ids) for ids in repetition.carried]
    with counting(first, first + repetition.turns, once=True) as index:
        values.update({before: variable.value for variable, before, _, _ in carried})
        for each in repetition.turn:
            if isinstance(each, Instruction) and each.result in arrays:
                values[each.result] = _element(shader, each, arrays[each.result], index)
            else:
                emit(shader, uses, each)
        for variable, _, result, _ in carried:
            variable.value = values[result]
    values.update({last: variable.value for variable, _, _, last in carried})


def _array_at(shader: Shader, id: int) -> MemoryPointer:
    """Where a pointer points, or where all of a value lies."""
    data = shader.value(id)
    if isinstance(data, tuple) or (isinstance(data, StoredArray) and data.inserted):
        data = copy_of(shader, shader.module.type_of(id), data)
    pointer: MemoryPointer = data.pointer if isinstance(data, StoredArray) else data
    return pointer


def _element(shader: Shader, instruction: Instruction, array: MemoryPointer, index: Value) -> Data:
    element = array.child(index)
    return view(shader, element) if instruction.op is Op.CompositeExtract else element
