"""The geometry shader. Each lane is one invocation for one primitive.

Emitted vertices wait on the stack until the shader ends, so the arena gives room only to as many as
the busiest lane made. The lanes' first vertices then form one group, their second ones the next.
"""

from collections.abc import Iterable
from typing import NamedTuple

from kazanpy.errors import LimitError
from kazanpy.jit.graph.kinds import F32, I32, LANES, PTR
from kazanpy.jit.graph.value import TRUE, Value, broadcast, constant
from kazanpy.jit.language.control import Var, call, counting, return_if, when
from kazanpy.jit.language.lanes import LANE, reduce
from kazanpy.jit.language.memory import Array, Pointer, Record, spill, stack
from kazanpy.jit.language.ops import divide, maximum, minimum, resize, select, to_bits
from kazanpy.raster.primitives.modes import GeometryModes
from kazanpy.raster.shaders.arrayed_variables import pass_on, pointers, read_by, vertex_inputs
from kazanpy.raster.shaders.shader_calls import FINISHED, Results, ShaderCall, call_kernel_of
from kazanpy.raster.state.frame import (
    Worker,
    add_statistics,
    clipping_statistics,
    draw_at,
    primitive_list,
    program_of,
)
from kazanpy.raster.state.pipeline import ProvokingVertex
from kazanpy.raster.state.records import BATCH, CONTINUES_STRIP, PRIMITIVES, Statistic
from kazanpy.raster.state.rows import ROW, ROW_PITCH, WORD_PITCH, store_rows
from kazanpy.raster.state.topology import StripRules
from kazanpy.raster.state.varyings import Varyings, Word, builtin_words
from kazanpy.raster.vertices.vertex import final_rows
from kazanpy.shader import program
from kazanpy.shader.bindings import BoundStage
from kazanpy.shader.context import Shader
from kazanpy.shader.memory.cells import HOST_KEYS
from kazanpy.shader.memory.pointers import ShaderPointer
from kazanpy.shader.variables.records import Records
from kazanpy.spirv.grammar import BuiltIn
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import GEOMETRY

MAX_EMITTED_WORDS = 32768
"""By one invocation. A vector of those takes 2 MB of stack."""

_COUNT, _IN_STRIP = HOST_KEYS, HOST_KEYS + 1
"""Cells: the vertices emitted, and for each stream those since its strip began. As cells they stay
uniform for as long as the lanes agree."""
_STREAM_SHIFT = 16
"""A vertex's *mark* is its place in its strip, with its stream above that."""

_INTEGERS = [builtin_words(each)[0] for each in (BuiltIn.Layer, BuiltIn.ViewportIndex)]


class _Strips:
    """For each vertex that the lanes emit, a vector of marks and one of each word."""

    def __init__(
        self, words: Iterable[Word], modes: GeometryModes, live: Value, memory: Pointer | None
    ) -> None:
        """With no memory, it takes some of the stack."""
        self._words, self.modes, self._live = list(words), modes, live
        self._pitch = (1 + len(self._words)) * WORD_PITCH
        self.memory = memory or stack((modes.vertices + 1) * self._pitch)  # the last takes excess

    def emit_vertex(self, shader: Shader, stream: int = 0) -> None:
        cells, written = shader.cells, Results.of(shader).words
        count, mark = cells[_COUNT], cells[_IN_STRIP + stream] | stream << _STREAM_SHIFT
        words = [mark, *(written.get(each, constant(I32, 0)) for each in self._words)]
        for index, word in enumerate(words):
            at = self.memory + index * WORD_PITCH
            bits = broadcast(to_bits(word), LANES)
            if not count.uniform:
                (at + (count * self._pitch + LANE * 4)).store(bits, shader.mask)
                continue
            at += count * self._pitch
            whole = shader.mask is self._live
            at.store(bits if whole else select(shader.mask, bits, at.load(I32, LANES)))
        cells[_COUNT] = minimum(count + 1, self.modes.vertices)
        cells[_IN_STRIP + stream] += 1

    def end_primitive(self, shader: Shader, stream: int = 0) -> None:
        if stream in self.modes.streams:
            shader.cells[_IN_STRIP + stream] = constant(I32, 0)

    def words(self, vertex: Value) -> dict[Word, Value]:
        start = self.memory + vertex * self._pitch
        return {
            word: (start + index * WORD_PITCH).load(I32 if word in _INTEGERS else F32, LANES)
            for index, word in enumerate(self._words, 1)
        }

    def mark(self, vertex: Value, lane: Value) -> Value:
        return (self.memory + (vertex * self._pitch + lane * 4)).load(I32)


def _inputs(
    worker: Worker, stage: Stage, primitives: Record, primitive: Value, live: Value
) -> dict[int, ShaderPointer]:
    varyings, corners = read_by(stage), GeometryModes.of(stage).corners_in
    rows = varyings.rows - 2  # the first and the last hold nothing yet
    memory = stack((1 + corners * rows) * ROW_PITCH)
    if rows:
        with counting(0, corners, once=True) as corner:
            references = spill(_each_lane(primitives.corners[corner], primitive, live)).pointer
            out = memory + (1 + corner * rows) * ROW_PITCH
            call(worker.frame.gather_rows, worker.arena + ROW_PITCH, references, rows, out)
    records = Records(memory, lambda index: index * (rows * ROW_PITCH), corners, interleaved=True)
    return pointers(stage, stage.inputs, vertex_inputs(stage), records, varyings)


def _each_lane(column: Array, index: Value, live: Value) -> Value:
    if index.ramp and index.ramp[1] == 1:
        return select(live, column.vector(index.ramp[0]), 0)
    return column.at(index).load(I32, mask=live)


class _Lanes(NamedTuple):
    live: Value
    primitive: Value
    invocation: Value
    tags: Value

    @staticmethod
    def of(modes: GeometryModes, given: Record, count: Value, first: Value) -> "_Lanes":
        live = count * modes.invocations - first > LANE
        primitive, invocation = first + LANE, constant(I32, 0)
        if modes.invocations > 1:
            primitive = divide(primitive, modes.invocations, signed=False)
            invocation = first + LANE - primitive * modes.invocations
        return _Lanes(live, primitive, invocation, _each_lane(given.tags, primitive, live))


def _run(
    bound: BoundStage, worker: Worker, draw: Record, given: Record, lanes: _Lanes, strips: _Strips
) -> Value:
    """Gives the number of vertices that each lane emits."""
    variables = _inputs(worker, bound.stage, given, lanes.primitive, lanes.live)
    host = worker.host(draw, GEOMETRY)._replace(variables=variables, geometry=strips)
    shader = Shader(bound, host, lanes.live)
    for cell in (_COUNT, *(_IN_STRIP + stream for stream in strips.modes.streams)):
        shader.cells[cell] = constant(I32, 0)
    builtins = {
        BuiltIn.PrimitiveId: lambda: lanes.tags,
        BuiltIn.InvocationId: lambda: lanes.invocation,
    }
    program.run(shader, program.no_inputs, worker.builtins() | builtins)
    return select(lanes.live, shader.cells[_COUNT], 0)


GEOMETRY_SHADER = (PTR, PTR, PTR, I32, I32, PTR, PTR)


def geometry_shader(
    bound: BoundStage,
    worker: Pointer,
    draw: Pointer,
    list_pointer: Pointer,
    count: Value,
    first: Value,
    memory: Pointer,
    emitted: Pointer,
) -> Value:
    """The shader's own kernel. Its strips take the place of a mailbox, and have every output."""
    modes, given = GeometryModes.of(bound.stage), Record(list_pointer, PRIMITIVES)
    lanes = _Lanes.of(modes, given, count, first)
    strips = _Strips(ShaderCall.of(bound, inlined=False).outputs, modes, lanes.live, memory)
    emitted.store(
        broadcast(_run(bound, Worker(worker), draw_at(draw), given, lanes, strips), LANES)
    )
    return constant(I32, FINISHED)


def _needed_words(shader: ShaderCall, modes: GeometryModes, varyings: Varyings) -> list[Word]:
    position = builtin_words(BuiltIn.Position, 4)
    words = list(dict.fromkeys([*varyings.places, *position, *shader.distances]))
    if len(words) * modes.vertices > MAX_EMITTED_WORDS:
        raise LimitError(
            f"{shader.name} may emit {modes.vertices} vertices of {len(words)} "
            f"components, and the limit is {MAX_EMITTED_WORDS:,} in all. Lower max_vertices."
        )
    return words


class _Stream:
    """The primitives of one stream, on their way to its next kernel."""

    def __init__(
        self, worker: Worker, draw: Record, number: int, modes: GeometryModes, rules: StripRules
    ) -> None:
        self._worker, self._draw, self._number = worker, draw, number
        self._modes, self._rules = modes, rules
        self._made, self._total = primitive_list(modes.corners_out), Var(0)
        self._recent = [Var(0) for _ in range(modes.corners_out - 1)]

    def add(self, vertex: Value, mark: Value, tag: Value) -> None:
        """A reference to the next vertex, which may be of another stream."""
        is_own = mark >> _STREAM_SHIFT == self._number if len(self._modes.streams) > 1 else TRUE
        with when(is_own):
            place, at = mark - (self._number << _STREAM_SHIFT), self._total.value
            corners = [*(each.value for each in self._recent), vertex]
            for older, newer in zip(self._recent, corners[1:], strict=True):
                older.value = newer
            if len(corners) == 3:  # every second one swaps the two that are not provoking
                a, b = (0, 1) if self._rules.provoking == ProvokingVertex.LAST else (1, 2)
                pairs = (corners[b], corners[a]), (corners[a], corners[b])
                corners[a], corners[b] = (select(place & 1 != 0, *pair) for pair in pairs)
            for corner, reference in enumerate(corners):
                self._made.corners[corner][at] = reference
            continues = select(place > 1, CONTINUES_STRIP, 0) if self._rules.marks_strips else 0
            self._made.tags[at] = tag | continues
            self._total.value = at + resize(place >= len(corners) - 1, I32)

    def make_room(self) -> None:
        """For all that one invocation may emit."""
        with when(self._total.value > BATCH - self._modes.vertices):
            self.pass_on()

    def pass_on(self) -> None:
        following = getattr(program_of(self._draw), f"after_stream_{self._number}")
        total = self._total.value
        amounts = clipping_statistics(total) if self._number == self._rules.stream else {}
        add_statistics(self._draw.statistics, amounts | {Statistic.GEOMETRY_PRIMITIVES: total})
        pass_on(self._worker, self._draw, following, self._made, total)
        self._total.value = 0


def shade_geometry(
    shader: ShaderCall,
    modes: GeometryModes,
    rules: StripRules,
    varyings: Varyings,
    worker_pointer: Pointer,
    draw_pointer: Pointer,
    list_pointer: Pointer,
    count: Value,
) -> None:
    """A kernel: shades a list of primitives, and passes on what they emit, in order."""
    worker, draw = Worker(worker_pointer), draw_at(draw_pointer)
    needed, given = _needed_words(shader, modes, varyings), Record(list_pointer, PRIMITIVES)
    streams = [_Stream(worker, draw, number, modes, rules) for number in modes.streams]
    add_statistics(draw.statistics, {Statistic.GEOMETRY_INVOCATIONS: count * modes.invocations})
    group_size = varyings.rows * ROW_PITCH
    with counting(0, count * modes.invocations, LANES) as first:
        return_if(worker.cancelled())
        lanes = _Lanes.of(modes, given, count, first)
        strips = _Strips(needed if shader.inlined else shader.outputs, modes, lanes.live, None)
        if shader.inlined:
            emitted = _run(shader.inlined, worker, draw, given, lanes, strips)
        else:
            out = stack(WORD_PITCH)
            call_kernel_of(GEOMETRY, worker, draw, list_pointer, count, first, strips.memory, out)
            emitted = out.load(I32, LANES)
        most = reduce(broadcast(emitted, LANES), maximum)
        with when(most >= modes.corners_out):
            start = worker.allocate(most * group_size)
            with counting(0, most, once=True) as vertex:
                rows = final_rows(shader, strips.words(vertex), varyings, draw)
                group = worker.arena + (start + vertex * group_size)
                store_rows(group, rows, unrolled=bool(shader.inlined))
            counts, lane_tags = spill(emitted), spill(lanes.tags)
            with counting(0, LANES, once=True) as lane:
                with counting(0, counts[lane]) as vertex:
                    reference = start + vertex * group_size + lane * ROW
                    for stream in streams:
                        stream.add(reference, strips.mark(vertex, lane), lane_tags[lane])
                for stream in streams:
                    stream.make_room()
    for stream in streams:
        stream.pass_on()
