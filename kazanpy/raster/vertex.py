"""Vertex fetch and the vertex shader."""

from collections.abc import Sequence

from kazanpy.errors import UsageError
from kazanpy.jit.control import counting
from kazanpy.jit.kinds import F32, I8, I32, LANES, PTR
from kazanpy.jit.lanes import LANE
from kazanpy.jit.memory import Array, Pointer, Record
from kazanpy.jit.ops import below, divide, resize, select
from kazanpy.jit.value import Value, constant
from kazanpy.raster.frame import Worker, draw_at, dynamic_of
from kazanpy.raster.records import VERTEX_BUFFER
from kazanpy.raster.rows import ROW, Varyings, store_row
from kazanpy.raster.screen import screen_row
from kazanpy.raster.state import VertexAttribute
from kazanpy.shader import program
from kazanpy.shader.bindings import BoundStage
from kazanpy.shader.context import Shader
from kazanpy.spirv.grammar import BuiltIn
from kazanpy.spirv.interface import Slot
from kazanpy.spirv.types import IntType
from kazanpy.texel.codec import unpack


def fetch(draw: Record, attribute: VertexAttribute, index: Value) -> list[Value]:
    """An attribute's 32-bit words. Past the end of its buffer they are zero."""
    buffer = Array(draw.vertex_buffers, VERTEX_BUFFER)[attribute.binding]
    size = attribute.format.size
    slack = buffer.size - (attribute.offset + size)
    limit = select(buffer.stride == 0, -1, divide(slack, buffer.stride) + 1)
    inside = below(index, select(slack < 0, 0, limit))
    at = buffer.address + attribute.offset + index * buffer.stride
    words = [(at + offset).load(I32, mask=inside) for offset in range(0, size - 3, 4)]
    if size % 4:  # a whole word might reach past the buffer
        last = constant(I32, 0)
        for byte in range(size % 4):
            last |= resize((at + (size // 4 * 4 + byte)).load(I8, mask=inside), I32) << 8 * byte
        words.append(last)
    return words


def _attribute_for(
    bound: BoundStage, attributes: Sequence[VertexAttribute], slot: Slot
) -> VertexAttribute:
    subject = f"vertex input {slot} of {bound.stage.name}"
    attribute = next((each for each in attributes if each.location == slot.location), None)
    if attribute is None:
        raise UsageError(f"{subject} has no attribute. Give it one at location {slot.location}.")
    if attribute.format.is_integer != isinstance(slot.scalar, IntType) or slot.scalar.width == 64:
        raise UsageError(
            f"{subject} cannot be read from {attribute.format}. Integers need an integer format, "
            "floats any other, and neither may have 64 bits."
        )
    return attribute


def store_vertices(shader: Shader, varyings: Varyings, draw: Record, group: Pointer) -> None:
    """Writes the outputs of the last stage before rasterization."""
    zero = constant(F32, 0.0)
    position = program.output_builtin(shader, BuiltIn.Position) or [zero] * 4
    store_row(group, 0, screen_row(position, dynamic_of(draw).viewports[0]))
    rows = [[zero] * 4 for _ in range(varyings.ends[-1])]
    for slot in shader.stage.outputs.slots:
        for component, word in zip(
            slot.components, program.output_words(shader, slot), strict=True
        ):
            if place := varyings.places.get((slot.location, component)):
                rows[place[0]][place[1]] = word
    for row, words in enumerate([*rows[1:], position], 1):
        store_row(group, row, words)


SHADE_VERTICES = (PTR, PTR, I32, I32)


def shade_vertices(
    bound: BoundStage,
    attributes: Sequence[VertexAttribute],
    varyings: Varyings,
    worker_pointer: Pointer,
    draw_pointer: Pointer,
    start: Value,
    count: Value,
) -> None:
    """A kernel: shades the worker's list of vertices into the arena at `start`."""
    worker, draw = Worker(worker_pointer), draw_at(draw_pointer)
    with counting(0, count, LANES) as i:
        vertex = worker.own.vertex_indices.vector(i)
        instance = worker.own.instance_indices.vector(i)

        def read(slot: Slot) -> Sequence[Value]:
            attribute = _attribute_for(bound, attributes, slot)
            words = fetch(draw, attribute, instance if attribute.per_instance else vertex)
            return unpack(attribute.format, words)[slot.component :][: slot.count]

        shader = Shader(bound, worker.host(draw, draw.vertex_descriptors), count - i > LANE)
        builtins = {BuiltIn.VertexIndex: lambda: vertex, BuiltIn.InstanceIndex: lambda: instance}
        program.run(shader, read, builtins)
        store_vertices(shader, varyings, draw, worker.arena + (start + i * (varyings.rows * ROW)))
