"""Untyped pointers. Each takes its type anew from every instruction that uses it."""

from dataclasses import replace

from kazanpy.errors import SpirvError
from kazanpy.jit.graph.kinds import I8, I32, Kind
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.control import Var, loop, return_if
from kazanpy.jit.language.lanes import any_lane
from kazanpy.jit.language.ops import minimum_unsigned, resize
from kazanpy.shader.context import Shader
from kazanpy.shader.memory.pointers import (
    DescriptorArray,
    MemoryPointer,
    ShaderPointer,
    as_index,
)
from kazanpy.shader.values import Data
from kazanpy.shader.variables.addresses import element_of
from kazanpy.shader.variables.places import follow, length_of, memory_pointer_of
from kazanpy.spirv.grammar import Op
from kazanpy.spirv.module import Instruction, Module
from kazanpy.spirv.types import ArrayType, IntType, PointerType, Type, is_untyped

ACCESSES = frozenset(
    {Op.Load, Op.Store, Op.CopyMemory, *(op for op in Op if op.name.startswith("Atomic"))}
)


def type_operands(shader: Shader, access: Instruction) -> None:
    """Makes the untyped pointers of one of the `ACCESSES` point at what it moves."""
    module = shader.module
    for id in access.operands[: 2 if access.op is Op.CopyMemory else 1]:
        if is_untyped(module.type_of(id)):
            shader.values[id] = memory_pointer_of(shader, id).to(_moved_type(module, access))


def _moved_type(module: Module, access: Instruction) -> Type:
    if access.type_id:
        return module.types[access.type_id]
    if access.op is not Op.CopyMemory:
        return module.type_of(access.operands[1 if access.op is Op.Store else 3])
    types = map(module.type_of, access.operands[:2])
    return next(t.pointee for t in types if isinstance(t, PointerType) and not is_untyped(t))


def _base(shader: Shader, instruction: Instruction) -> ShaderPointer:
    type, id = shader.module.types[instruction.operands[0]], instruction.operands[1]
    base = shader.value(id)
    if not isinstance(base, DescriptorArray):
        return memory_pointer_of(shader, id).to(type)
    if not isinstance(type, ArrayType):
        raise SpirvError(f"{shader.module.label(id)} is an array of buffers, and not a {type}.")
    return replace(base, type=type.element)


def _access_chain(shader: Shader, instruction: Instruction) -> Data:
    return follow(shader, _base(shader, instruction), instruction.operands[2:])


def _element_chain(shader: Shader, instruction: Instruction) -> Data:
    _, base, element, *indices = instruction.operands
    start = element_of(shader, _base(shader, instruction), base, element)
    return follow(shader, start, indices)


def _array_length(shader: Shader, instruction: Instruction) -> Value:
    type, block, member = instruction.operands
    return length_of(memory_pointer_of(shader, block).to(shader.module.types[type]), member)


def _copy_sized(shader: Shader, instruction: Instruction) -> None:
    """By words, and then by bytes. What would fall past the target's end takes no time."""
    target, source = (memory_pointer_of(shader, id) for id in instruction.operands[:2])
    given = shader.value(instruction.operands[2])
    size = as_index(given) if given.kind.bits > 32 else resize(given, I32)
    size = minimum_unsigned(size, target.space.bounds(target.place.slot)[1])
    _copy(shader, target, source, I32, constant(I32, 0), size & ~3)
    _copy(shader, target, source, I8, size & ~3, size)


def _copy(
    shader: Shader, target: MemoryPointer, source: MemoryPointer, unit: Kind, at: Value, end: Value
) -> None:
    target, source = (each.to(IntType(unit.bits, False)) for each in (target, source))
    position = Var(at)
    with loop() as steps:
        offset = position.value
        inside = offset < end
        steps.leave(~any_lane(shader.mask & inside))
        return_if(shader.host.cancel.load_atomic(I32) != 0)
        data = source.moved(source.layout, offset).load(shader)
        target.moved(target.layout, offset, inside).store(shader, data)
        position.value = offset + unit.size


UNTYPED = {
    Op.UntypedAccessChainKHR: _access_chain,
    Op.UntypedInBoundsAccessChainKHR: _access_chain,
    Op.UntypedPtrAccessChainKHR: _element_chain,
    Op.UntypedInBoundsPtrAccessChainKHR: _element_chain,
    Op.UntypedArrayLengthKHR: _array_length,
    Op.CopyMemorySized: _copy_sized,
}
