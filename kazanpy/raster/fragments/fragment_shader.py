"""A fragment shader as a kernel of its own, which may ask more of the rasterizer as it runs."""

import numpy as np

from kazanpy.jit.graph.kinds import I32, LANES, PTR
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import call
from kazanpy.jit.language.memory import Pointer, Record
from kazanpy.jit.language.ops import to_float
from kazanpy.jit.language.records import record
from kazanpy.raster.shaders.shader_calls import Inputs, Mailbox, ShaderCall, answer
from kazanpy.raster.state.frame import Worker, draw_at, program_of
from kazanpy.shader.bindings import BoundStage
from kazanpy.shader.memory.pointers import as_index
from kazanpy.shader.values import Data
from kazanpy.spirv.grammar import GLSL, Op
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import FRAGMENT

INTERPOLANTS = (GLSL.InterpolateAtCentroid, GLSL.InterpolateAtSample, GLSL.InterpolateAtOffset)

PLACE = record(
    x=(np.int32, LANES),
    y=(np.int32, LANES),
    sample=(np.int32, LANES),  # the operand of InterpolateAtSample
    offset=(np.float32, (2, LANES)),  # and that of InterpolateAtOffset
    packet=(np.int32, 4),  # its index, and the numbers that `shade_fragments` was given
)
"""Where the fragments are that the shader is running on."""

INTERPOLATE = (PTR, PTR, PTR, PTR, I32)


def interpolates(stage: Stage) -> bool:
    """Whether it may use one of the InterpolateAt functions."""
    blocks = (block for function in stage.functions for block in function.blocks.values())
    return Op.ExtInst in stage.opcodes and any(
        each.op == Op.ExtInst and each.operands[1] in INTERPOLANTS
        for block in blocks
        for each in block.body
    )


def fragment_shader(
    bound: BoundStage,
    worker_pointer: Pointer,
    draw_pointer: Pointer,
    memory: Pointer,
    place: Pointer,
) -> Value:
    """A SHADER kernel, which also takes a PLACE."""
    worker, draw = Worker(worker_pointer), draw_at(draw_pointer)
    mailbox = Mailbox(ShaderCall.of(bound, inlined=False), memory)
    rasterizer = _Rasterizer(worker, draw, mailbox, Record(place, PLACE))
    return answer(bound, worker.host(draw, FRAGMENT)._replace(fragment=rasterizer), memory)


class _Rasterizer:
    """Stands in for `FragmentInputs`."""

    def __init__(self, worker: Worker, draw: Record, mailbox: Mailbox, place: Record) -> None:
        self._worker, self._draw, self._mailbox, self._place = worker, draw, mailbox, place

    @property
    def texel(self) -> tuple[Value, Value, Value]:
        return self._place.x.vector(), self._place.y.vector(), self._worker.layer

    @property
    def identity(self) -> list[Value]:
        raise AssertionError("instrumented shaders are inlined")

    def inputs_at(self, where: GLSL, operand: Data) -> Inputs:
        """The shader has read its inputs by now, so the answer may take their place."""
        place, mailbox = self._place, self._mailbox
        if where == GLSL.InterpolateAtSample:
            place.sample = as_index(operand)
        elif where == GLSL.InterpolateAtOffset:
            for axis, value in enumerate(operand):
                place.offset[axis] = to_float(value)
        arguments = self._worker.pointer, self._draw.pointer, mailbox.memory, place.pointer
        call(program_of(self._draw).interpolate, *arguments, int(where))
        return mailbox.inputs
