"""The commands of transform feedback. A counter buffer holds how many bytes have been captured."""

from kazanpy.device.executor.native import Executor
from kazanpy.device.executor.records import Changed
from kazanpy.device.passes.draws import draw
from kazanpy.device.passes.parts import draw_part
from kazanpy.device.stream.table import DRAW
from kazanpy.jit.graph.kinds import I32
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import when
from kazanpy.jit.language.memory import Pointer, Record, stack
from kazanpy.jit.language.ops import divide, maximum, resize
from kazanpy.jit.native.system import wide
from kazanpy.raster.state.records import MAX_FEEDBACK_BUFFERS


def _buffer(queue: Executor, first: Value, element: Value) -> Record:
    number, last = wide(first) + wide(element), MAX_FEEDBACK_BUFFERS - 1
    message = f"there is no transform feedback buffer {{}}. The last is {last}."
    queue.require(number <= last, message, number)
    buffer: Record = queue.bound.feedback_buffers[number]
    return buffer


def _counter(queue: Executor, handle: Value, offset: Value) -> Pointer:
    return queue.buffer_range(handle, offset, I32.size)[0]


def bind_feedback_buffer(queue: Executor, command: Record) -> None:
    buffer = _buffer(queue, command.first_binding, command.element)
    buffer.address, buffer.size = queue.buffer_range(
        command.buffers, command.offsets, command.sizes
    )


def begin_feedback(queue: Executor, command: Record) -> None:
    for number in range(MAX_FEEDBACK_BUFFERS):
        queue.bound.feedback_buffers[number].used = 0
    queue.bound.captures = 1
    queue.change(Changed.VARIANT)


def load_counter(queue: Executor, command: Record) -> None:
    with when(command.counter_buffers != 0):
        counter = _counter(queue, command.counter_buffers, command.counter_buffer_offsets)
        _buffer(queue, command.first_counter_buffer, command.element).used = wide(counter.load(I32))


def end_feedback(queue: Executor, command: Record) -> None:
    """Its draws are drawn now, so that the buffers can be counted, bound and begun afresh."""
    with when(queue.own.draws.size > 0):
        queue.run(draw_part, 0)
    queue.bound.captures = 0
    queue.change(Changed.VARIANT)


def store_counter(queue: Executor, command: Record) -> None:
    with when(command.counter_buffers != 0):
        counter = _counter(queue, command.counter_buffers, command.counter_buffer_offsets)
        buffer = _buffer(queue, command.first_counter_buffer, command.element)
        counter.store(resize(buffer.used, I32))


def draw_captured(queue: Executor, command: Record) -> None:
    queue.require(command.vertex_stride != 0, "a draw by byte count has a vertex stride of 0.")
    counter = _counter(queue, command.counter_buffer, command.counter_buffer_offset)
    size = maximum(wide(counter.load(I32)) - wide(command.counter_offset), 0)
    direct = Record(stack(DRAW.dtype.itemsize), DRAW.dtype)
    direct.pointer.fill(0, DRAW.dtype.itemsize)
    direct.count = resize(divide(size, wide(command.vertex_stride)), I32)
    direct.instance_count, direct.first_instance = command.instance_count, command.first_instance
    draw(queue, direct)
