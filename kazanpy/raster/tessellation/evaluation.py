"""The tessellation evaluation shader. Each lane is one point of a patch's domain."""

import numpy as np

from kazanpy.jit.graph.kinds import F32, I32, LANES
from kazanpy.jit.graph.value import Value, broadcast, constant
from kazanpy.jit.language.control import Var, call, counting, return_if, when
from kazanpy.jit.language.lanes import LANE, any_lane
from kazanpy.jit.language.memory import Array, Pointer, Record, spill, stack
from kazanpy.jit.language.ops import minimum, select
from kazanpy.raster.shaders.arrayed_variables import pass_on
from kazanpy.raster.shaders.shader_calls import Invocations, Results, ShaderCall, answer, run
from kazanpy.raster.state.frame import (
    Worker,
    add_statistics,
    clipping_statistics,
    draw_at,
    primitive_list,
    program_of,
)
from kazanpy.raster.state.records import BATCH, CORNERS, MAX_PATCH_SIZE, PRIMITIVES, Statistic
from kazanpy.raster.state.rows import ROW, ROW_PITCH, WORD_PITCH, reference, store_rows
from kazanpy.raster.state.varyings import Varyings
from kazanpy.raster.tessellation.patches import LEVELS, Patch, make_patches
from kazanpy.raster.tessellation.tessellator import MAX_POINTS, MAX_PRIMITIVES, MESH
from kazanpy.raster.vertices.vertex import final_rows
from kazanpy.shader import program
from kazanpy.shader.bindings import BoundStage
from kazanpy.shader.context import Host
from kazanpy.shader.variables.records import Records
from kazanpy.spirv.grammar import BuiltIn
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import EVALUATION

_ENOUGH = 256
"""Meshes are joined until they have this many points, so that small ones share vectors. A mesh has
under two primitives for each point."""

_POINTS = _ENOUGH + MAX_POINTS + LANES
_PRIMITIVES = 2 * _ENOUGH + MAX_PRIMITIVES + LANES
_JOINED = np.dtype(
    [
        ("coordinates", np.float32, (3, _POINTS)),
        ("patches", np.int32, _POINTS),  # a reference to each point's
        ("tags", np.int32, _PRIMITIVES),
        ("corners", np.int32, (CORNERS, _PRIMITIVES)),
    ]
)


class _Meshes:
    """The meshes of some patches, end to end."""

    def __init__(self, corners: int) -> None:
        self._corners = corners
        self.lists, self.points, self.primitives = _on_stack(_JOINED), Var(0), Var(0)
        self._mesh = _on_stack(MESH)
        self._mesh.made_from[0] = 0

    def add(self, draw: Record, layout: Patch, patches: Pointer, patch: Value) -> None:
        mesh, lists, levels = self._mesh, self.lists, Array(stack(4 * LANES), np.float32)
        for index, word in enumerate(LEVELS):
            levels[index] = (patches + patch + layout.whole.offset(word)).load(F32)
        call(program_of(draw).tessellator, levels.pointer, mesh.pointer)
        points, primitives = self.points.value, self.primitives.value
        with counting(0, mesh.point_count, LANES) as i:
            for axis, source in enumerate((mesh.u, mesh.v, mesh.w)):
                lists.coordinates[axis][points + i] = source.vector(i)
            lists.patches[points + i] = broadcast(patch, LANES)
        with counting(0, mesh.primitive_count, LANES) as i:
            for corner in range(self._corners):
                lists.corners[corner][primitives + i] = mesh.corners[corner].vector(i) + points
            lists.tags[primitives + i] = broadcast((patches + patch).load(I32), LANES)
        self.points.value = points + mesh.point_count
        self.primitives.value = primitives + mesh.primitive_count

    def pass_on(self, worker: Worker, draw: Record, start: Value, rows: int) -> None:
        """Empties the lists, whose points have become the vertices at `start`."""
        made, total = primitive_list(self._corners), self.primitives.value
        with counting(0, total, BATCH) as first:
            count = minimum(total - first, BATCH)
            with counting(0, count, LANES, once=True) as i:
                made.tags[i] = self.lists.tags.vector(first + i)
                for corner in range(self._corners):
                    point = self.lists.corners[corner].vector(first + i)
                    made.corners[corner][i] = reference(start, constant(I32, rows), point)
            pass_on(worker, draw, program_of(draw).after_evaluation, made, count)
        self.points.value = self.primitives.value = 0


def _on_stack(dtype: np.dtype[np.void]) -> Record:
    return Record(stack(dtype.itemsize), dtype)


def shade_patches(
    shader: ShaderCall,
    layout: Patch,
    read: Patch | None,
    corners: int,
    varyings: Varyings,
    is_last: bool,
    worker_pointer: Pointer,
    draw_pointer: Pointer,
    list_pointer: Pointer,
    count: Value,
) -> None:
    """A kernel: takes a list of patches through the control shader, the tessellator and the
    evaluation shader, and passes on primitives of this many corners. Unless the shader is inlined,
    `read` is its `own_layout`."""
    worker, draw = Worker(worker_pointer), draw_at(draw_pointer)
    patches = make_patches(worker, draw, layout, Record(list_pointer, PRIMITIVES), count)
    add_statistics(draw.statistics, {Statistic.CONTROL_PATCHES: count})
    meshes = _Meshes(corners)
    # Each lane has a copy of its patch, which serves until the lanes move on to other patches.
    copies, copied = stack(layout.rows * ROW_PITCH), Var(-1, LANES)
    if read:
        rearranged = stack(read.rows * ROW_PITCH)
        rearranged.fill(0, read.rows * ROW_PITCH)
    with counting(0, count) as number:
        return_if(worker.cancelled())
        meshes.add(draw, layout, patches, number * ROW)
        points, lists = meshes.points.value, meshes.lists
        with when((points >= _ENOUGH) | (number == count - 1)):
            start = worker.allocate((points + (LANES - 1) >> 4) * (varyings.rows * ROW_PITCH))
            with counting(0, points, LANES) as i:
                live = points - i > LANE
                patch = select(live, lists.patches.vector(i), lists.patches[i])
                with when(any_lane(patch != copied.value)):
                    references, copied.value = spill(patch).pointer, patch
                    call(worker.frame.gather_rows, patches, references, layout.rows, copies)
                    if read:
                        _rearrange(copies, layout, rearranged, read)
                coordinates = tuple(lists.coordinates[axis].vector(i) for axis in range(3))
                given = _invocations(worker, layout, copies, coordinates, live)
                if bound := shader.inlined:
                    host = _host(worker, draw, bound.stage, layout, copies)
                    words = Results.of(run(bound, host, given)).words
                else:
                    words = shader.call(worker, draw, given, rearranged).words
                rows = (
                    final_rows(shader, words, varyings, draw)
                    if is_last
                    else varyings.arrange(words)
                )
                group = worker.arena + (start + i * (varyings.rows * ROW))
                store_rows(group, rows, unrolled=bool(shader.inlined))
            amounts = clipping_statistics(meshes.primitives.value) if is_last else {}
            add_statistics(draw.statistics, amounts | {Statistic.EVALUATION_INVOCATIONS: points})
            meshes.pass_on(worker, draw, start, varyings.rows)


def _invocations(
    worker: Worker, layout: Patch, copies: Pointer, coordinates: tuple[Value, ...], live: Value
) -> Invocations:
    builtins = {
        BuiltIn.TessCoord: lambda: coordinates,
        BuiltIn.PrimitiveId: lambda: copies.load(I32, LANES),
        BuiltIn.PatchVertices: lambda: constant(I32, layout.vertices),
    }
    return Invocations(live, program.no_inputs, worker.builtins() | builtins)


def _host(worker: Worker, draw: Record, stage: Stage, layout: Patch, copies: Pointer) -> Host:
    records = Records(copies, lambda _: constant(I32, 0), interleaved=True)
    variables = layout.pointers(stage, stage.inputs, records)
    return worker.host(draw, EVALUATION)._replace(variables=variables)


def own_layout(stage: Stage) -> Patch:
    """How an evaluation shader's own kernel wants a patch, whichever control shader made it."""
    return Patch.of(stage, stage.inputs, MAX_PATCH_SIZE)


def _rearrange(source: Pointer, made: Patch, target: Pointer, read: Patch) -> None:
    """Copies the words that both layouts have, of a patch for each lane."""

    def copy(old: Varyings, new: Varyings, source: Pointer, target: Pointer) -> None:
        for word in (each for each in new.places if each in old.places):
            vector = (source + old.offset(word, WORD_PITCH)).load(I32, LANES)
            (target + new.offset(word, WORD_PITCH)).store(vector)

    copy(made.whole, read.whole, source, target)
    with counting(0, made.vertices, once=True) as index:
        vertices = source + made.vertex_offset(index), target + read.vertex_offset(index)
        copy(made.vertex, read.vertex, *vertices)


def evaluation_shader(
    bound: BoundStage, worker: Pointer, draw: Pointer, memory: Pointer, copies: Pointer
) -> Value:
    """A SHADER kernel, which also takes each lane's patch."""
    host = _host(Worker(worker), draw_at(draw), bound.stage, own_layout(bound.stage), copies)
    return answer(bound, host, memory)
