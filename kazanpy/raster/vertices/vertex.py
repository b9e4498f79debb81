"""The vertex shader."""

from collections.abc import Mapping, Sequence
from functools import partial

from kazanpy.jit.graph.kinds import F32, I32, LANES, PTR
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.control import counting
from kazanpy.jit.language.lanes import LANE
from kazanpy.jit.language.memory import Pointer, Record
from kazanpy.raster.shaders.shader_calls import Invocations, Results, ShaderCall, answer, run
from kazanpy.raster.state.frame import Worker, draw_at, viewport_at
from kazanpy.raster.state.pipeline import VertexAttribute
from kazanpy.raster.state.rows import ROW, store_rows
from kazanpy.raster.state.screen import screen_row
from kazanpy.raster.state.varyings import (
    INSTANCE,
    Varyings,
    Word,
    builtin_words,
)
from kazanpy.raster.vertices.fetch import check_inputs, input_words
from kazanpy.shader.bindings import BoundStage
from kazanpy.spirv.grammar import BuiltIn
from kazanpy.spirv.stage_kinds import VERTEX


def final_rows(
    shader: ShaderCall, words: Mapping[Word, Value], varyings: Varyings, draw: Record
) -> dict[int, list[Value]]:
    """Every row of a vertex that the last stage before the rasterizer has made."""
    position = [words.get(w, constant(F32, 0.0)) for w in builtin_words(BuiltIn.Position, 4)]
    index = words.get(builtin_words(BuiltIn.ViewportIndex)[0], constant(I32, 0))
    # A cull distance is an outcode like any other, but the clipper knows no plane for it.
    distances = [words[each] for each in shader.distances]
    screen = screen_row(position, viewport_at(draw, index), distances)
    return {0: screen, **varyings.arrange(words), varyings.rows - 1: position}


SHADE_VERTICES = (PTR, PTR, I32, I32)


def shade_vertices(
    shader: ShaderCall,
    attributes: Sequence[VertexAttribute],
    varyings: Varyings,
    is_last: bool,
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
        builtins = worker.builtins() | {
            BuiltIn.VertexIndex: lambda: vertex,
            BuiltIn.InstanceIndex: lambda: instance,
            BuiltIn.BaseVertex: lambda: draw.base_vertex,
            BuiltIn.BaseInstance: lambda: draw.first_instance,
            BuiltIn.DrawIndex: lambda: draw.draw_index,
        }
        source = shader, attributes, draw, vertex, instance
        given = Invocations(LANE < count - i, partial(input_words, *source), builtins)
        if shader.inlined:
            ran = run(shader.inlined, worker.host(draw, VERTEX), given)
            if ran.observer:
                check_inputs(ran.observer, *source, given.live)
            results = Results.of(ran)
        else:
            results = shader.call(worker, draw, given)
        words = results.words | {INSTANCE: instance}
        rows = final_rows(shader, words, varyings, draw) if is_last else varyings.arrange(words)
        group = worker.arena + (start + i * (varyings.rows * ROW))
        store_rows(group, rows, unrolled=bool(shader.inlined))


def vertex_shader(
    bound: BoundStage, worker: Pointer, draw: Pointer, memory: Pointer, _: Pointer
) -> Value:
    """A SHADER kernel."""
    return answer(bound, Worker(worker).host(draw_at(draw), VERTEX), memory)
