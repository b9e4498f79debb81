"""Transform feedback, and the counts of the primitives that the last stage makes.

Both need every batch to run once and in order, so their geometry runs on one thread.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from kazanpy.errors import LimitError
from kazanpy.jit.graph.kinds import I32, I64
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import counting, when
from kazanpy.jit.language.memory import Array, Pointer, Record
from kazanpy.jit.language.ops import clamp, divide, resize, select
from kazanpy.raster.shaders.arrayed_variables import pass_on
from kazanpy.raster.state.frame import Worker, draw_at, program_of
from kazanpy.raster.state.records import (
    FEEDBACK_BUFFER,
    MAX_FEEDBACK_BUFFERS,
    MAX_LOCATIONS,
    PRIMITIVES,
    STREAM_QUERIES,
)
from kazanpy.raster.state.varyings import Varyings, Word, builtin_words
from kazanpy.spirv.feedback import Capture, captures
from kazanpy.spirv.stage import Stage

MAX_STRIDE = 2048


def checked_captures(stage: Stage) -> Sequence[Capture]:
    found = captures(stage)
    for each in found:
        fits = each.buffer < MAX_FEEDBACK_BUFFERS and each.stride <= MAX_STRIDE
        if not fits or each.location >= MAX_LOCATIONS:
            raise LimitError(
                f"{stage.name} captures location {each.location} in buffer {each.buffer}, with a "
                f"stride of {each.stride}. The most that they can be is {MAX_LOCATIONS - 1}, "
                f"{MAX_FEEDBACK_BUFFERS - 1} and {MAX_STRIDE}."
            )
    return found


def word_of(capture: Capture) -> Word:
    if capture.builtin is None:
        return capture.location, capture.component
    return builtin_words(capture.builtin, capture.component + 1)[-1]


class _Layout(NamedTuple):
    buffer: int
    stride: int
    words: tuple[tuple[int, int], ...]
    """The offset of each in a vertex of the arena, and in one of the buffer."""


@dataclass(frozen=True)
class Feedback:
    stream: int
    corners: int
    layouts: tuple[_Layout, ...] | None
    """None unless transform feedback is active."""
    is_rasterized: bool

    @staticmethod
    def layouts_of(
        found: Sequence[Capture], stream: int, varyings: Varyings
    ) -> tuple[_Layout, ...]:
        own = (each for each in found if each.stream == stream)
        return tuple(
            _Layout(*key, tuple((varyings.offset(word_of(each)), each.offset) for each in words))
            for key, words in groupby(own, lambda each: (each.buffer, each.stride))
        )


def _capture(state: Feedback, worker: Worker, primitives: Record, count: Value) -> Value:
    """Writes as many as every buffer has room for, and gives how many that is."""
    buffers = Array(Pointer(worker.frame.feedback_buffers.address), FEEDBACK_BUFFER)
    fitting = count
    for layout in state.layouts or ():
        buffer = buffers[layout.buffer]
        room = divide(buffer.size - buffer.used, layout.stride * state.corners)
        fitting = select(buffer.address.is_null, fitting, clamp(room, 0, fitting))
    for layout in state.layouts or ():
        buffer = buffers[layout.buffer]
        with when(~buffer.address.is_null), counting(0, resize(fitting, I32)) as primitive:
            with counting(0, state.corners, once=True) as corner:
                source = worker.arena + primitives.corners[corner][primitive]
                target = buffer.address + buffer.used
                for in_vertex, in_buffer in layout.words:
                    (target + in_buffer).store((source + in_vertex).load(I32))
                buffer.used += layout.stride
    return fitting


def _add(counters: Pointer, *amounts: Value) -> None:
    with when(~counters.is_null):
        for place, amount in enumerate(amounts):
            (counters + place * I64.size).atomic("add", amount)


def feed_back(
    state: Feedback,
    worker_pointer: Pointer,
    draw_pointer: Pointer,
    list_pointer: Pointer,
    count: Value,
) -> None:
    """A kernel: takes the primitives of one stream from the last stage."""
    worker, draw = Worker(worker_pointer), draw_at(draw_pointer)
    primitives, generated = Record(list_pointer, PRIMITIVES), resize(count, I64)
    written = _capture(state, worker, primitives, generated)
    queries = Record(draw.stream_queries, STREAM_QUERIES)
    _add(queries.generated[state.stream], generated)
    if state.layouts is not None:
        _add(queries.captured[state.stream], written, generated)
    if state.is_rasterized:
        pass_on(worker, draw, program_of(draw).after_feedback, primitives, count)
