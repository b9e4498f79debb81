"""Pointers as values: arithmetic, comparison, and conversion to and from device addresses.

A device address is a buffer's number in its high word and an offset in its low word, so an access
through one is bounded like any other.
"""

from kazanpy.errors import UnsupportedError
from kazanpy.jit.graph.kinds import I32, I64
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.ops import divide, resize
from kazanpy.shader.context import Shader
from kazanpy.shader.memory.pointers import MemoryPointer, as_index, pointer_from_bits
from kazanpy.shader.values import Data, kind_of, leaves
from kazanpy.shader.variables.places import follow, memory_pointer_of, pointer_of
from kazanpy.spirv.grammar import Op
from kazanpy.spirv.module import Instruction
from kazanpy.spirv.types import PointerType, VectorType


def _stride(shader: Shader, id: int) -> int:
    """Between the objects that a pointer is taken to point among."""
    type, pointer = shader.module.type_of(id), memory_pointer_of(shader, id)
    assert isinstance(type, PointerType)
    return type.stride if pointer.space.explicit and type.stride else pointer.layout.size


def _element_chain(shader: Shader, instruction: Instruction) -> Data:
    base, element, *indices = instruction.operands
    pointer, step = pointer_of(shader, base), as_index(shader.value(element))
    if step.constant != 0:
        start, stride = memory_pointer_of(shader, base), _stride(shader, base)
        reach = ((1 << 31) - 1) // max(stride, 1)
        pointer = start.moved(start.layout, step * stride, (step <= reach) & (step >= -reach))
    return follow(shader, pointer, indices)


def _equal(shader: Shader, instruction: Instruction) -> Value:
    left, right = (memory_pointer_of(shader, id).bits for id in instruction.operands)
    return left == right


def _difference(shader: Shader, instruction: Instruction) -> Value:
    left, right = (memory_pointer_of(shader, id).place.offset for id in instruction.operands)
    elements = divide(left - right, _stride(shader, instruction.operands[0]))
    return resize(elements, kind_of(shader.module.types[instruction.type_id]), signed=True)


def convert(shader: Shader, instruction: Instruction) -> Data:
    """Between a pointer and an integer, two words, or another pointer."""
    source, type = shader.value(instruction.operands[0]), shader.module.types[instruction.type_id]
    parts = list(leaves(source))
    if isinstance(source, MemoryPointer):
        bits = source.bits
    elif all(isinstance(part, Value) for part in parts):
        bits = resize(parts[0], I64)
        bits |= resize(parts[1], I64) << 32 if len(parts) == 2 else 0
    else:
        raise UnsupportedError("only pointers into buffers and shared memory can be converted.")
    if isinstance(type, PointerType):
        return pointer_from_bits(shader, type, bits)
    if isinstance(type, VectorType):
        return resize(bits, I32), resize(bits >> 32, I32)
    return resize(bits, kind_of(type))


def involves_pointer(shader: Shader, instruction: Instruction) -> bool:
    types = shader.module.types[instruction.type_id], shader.module.type_of(instruction.operands[0])
    return any(isinstance(type, PointerType) for type in types)


ADDRESSES = {
    Op.PtrAccessChain: _element_chain,
    Op.InBoundsPtrAccessChain: _element_chain,
    Op.PtrEqual: _equal,
    Op.PtrNotEqual: lambda shader, instruction: ~_equal(shader, instruction),
    Op.PtrDiff: _difference,
    Op.ConvertPtrToU: convert,
    Op.ConvertUToPtr: convert,
}
