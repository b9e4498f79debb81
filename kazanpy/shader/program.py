"""Runs an entry point inside a kernel, which supplies its inputs and takes its outputs."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

from kazanpy.errors import InternalError, KazanError, UnsupportedError
from kazanpy.jit.kinds import F32, I32, I64
from kazanpy.jit.ops import bitcast, resize, to_bits
from kazanpy.jit.value import Value, constant
from kazanpy.shader.context import Shader
from kazanpy.shader.flow import MAX_DEPTH, Flow
from kazanpy.shader.pointers import ShaderPointer
from kazanpy.shader.subgroups import BUILTINS
from kazanpy.shader.support import check_types
from kazanpy.shader.values import Data, kind_of
from kazanpy.shader.variables import declare_globals
from kazanpy.spirv.checks import check_stage_code
from kazanpy.spirv.grammar import BuiltIn
from kazanpy.spirv.interface import Slot, stage_name
from kazanpy.spirv.types import FloatType, IntType, VectorType

_PYTHON_FRAMES = 4 * MAX_DEPTH + 1000
"""Emitting and printing recurse a few frames for each level of nesting."""


def run(
    shader: Shader,
    inputs: Callable[[Slot], Sequence[Value]],
    builtins: Mapping[BuiltIn, Callable[[], Data]],
) -> None:
    """`inputs` gives the 32-bit words of a slot, each an I32 or an F32."""
    stage, builtins = shader.stage, {**BUILTINS, **builtins}
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _PYTHON_FRAMES))
    check_types(stage)
    check_stage_code(stage)
    try:
        _run(shader, inputs, builtins)
    except KazanError:
        raise
    except Exception as error:
        raise InternalError.at(stage.name, error) from error


def _run(
    shader: Shader,
    inputs: Callable[[Slot], Sequence[Value]],
    builtins: Mapping[BuiltIn, Callable[[], Data]],
) -> None:
    stage = shader.stage
    declare_globals(shader)
    for slot in stage.inputs.slots:
        if slot.variable in stage.used_variables:
            scalars = from_words(slot.scalar, inputs(slot))
            for pointer, value in zip(_elements(shader, slot), scalars, strict=True):
                pointer.store(shader, value)
    for builtin, (variable, path, _) in stage.inputs.builtins.items():
        if variable not in stage.used_variables:
            continue
        if builtin not in builtins:
            raise UnsupportedError(
                f"{stage.name} reads the built-in {builtin.name}, which kazanpy does not have "
                f"in a {stage_name(stage.model)} shader."
            )
        pointer_to(shader, variable, path).store(shader, builtins[builtin]())
    Flow(shader).call(shader.module.functions[stage.entry.function], [])


def pointer_to(shader: Shader, variable: int, path: Sequence[int]) -> ShaderPointer:
    root: ShaderPointer = shader.values[variable]
    return reduce(lambda pointer, index: pointer.child(constant(I32, index)), path, root)


def _elements(shader: Shader, slot: Slot) -> list[ShaderPointer]:
    if not isinstance(slot.type, VectorType):
        return [pointer_to(shader, slot.variable, slot.path)]
    elements = range(slot.first, slot.first + slot.count)
    return [pointer_to(shader, slot.variable, (*slot.path, i)) for i in elements]


def output_words(shader: Shader, slot: Slot) -> list[Value]:
    """What the shader left in an output, as an I32 or an F32 for each component."""
    values = [pointer.load(shader) for pointer in _elements(shader, slot)]
    if slot.scalar.width == 64:
        return [resize(to_bits(value) >> shift, I32) for value in values for shift in (0, 32)]
    if isinstance(slot.scalar, IntType):
        return [resize(value, I32, signed=slot.scalar.signed) for value in values]
    return values


def output_builtin(shader: Shader, builtin: BuiltIn) -> Data:
    """None if the shader does not have it."""
    slot = shader.stage.outputs.builtins.get(builtin)
    return slot and pointer_to(shader, slot.variable, slot.path).load(shader)


def from_words(scalar: IntType | FloatType, words: Sequence[Value]) -> list[Value]:
    """The inverse of `output_words`."""
    kind = kind_of(scalar)
    if scalar.width == 64:
        halves = [resize(to_bits(word), I64) for word in words]
        pairs = zip(halves[::2], halves[1::2], strict=True)
        return [bitcast(low | high << 32, kind) for low, high in pairs]
    return [bitcast(w, F32) if kind is F32 else resize(to_bits(w), kind) for w in words]
