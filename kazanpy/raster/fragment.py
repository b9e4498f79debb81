"""The fragment shader, and all that follows it."""

from kazanpy.jit.control import Var, call, counting, when
from kazanpy.jit.kinds import F32, I32, LANES, PTR
from kazanpy.jit.lanes import any_lane, mask_bits
from kazanpy.jit.memory import Pointer, Record
from kazanpy.jit.ops import clamp, count_ones, round_to_int_unchecked, select
from kazanpy.jit.value import Value, constant
from kazanpy.raster.fragment_inputs import FragmentInputs
from kazanpy.raster.frame import Worker, draw_at, dynamic_of, viewport_at
from kazanpy.raster.output import OutputState
from kazanpy.raster.packet import Packet
from kazanpy.raster.records import PLANE
from kazanpy.raster.sample_tests import Limits
from kazanpy.raster.samples import position
from kazanpy.raster.varyings import Varyings
from kazanpy.shader import program
from kazanpy.shader.bindings import BoundStage
from kazanpy.shader.context import Shader
from kazanpy.shader.effects import used_builtins
from kazanpy.shader.interface import output_builtin, output_words
from kazanpy.spirv.grammar import BuiltIn

SHADE_FRAGMENTS = (PTR, PTR, I32, I32, I32)


def shade_fragments(
    bound: BoundStage,
    varyings: Varyings,
    state: OutputState,
    worker_pointer: Pointer,
    draw_pointer: Pointer,
    whole: Value,
    loose: Value,
    sample: Value,
) -> None:
    """A kernel: shades the blocks and the loose fragments that `collect` has listed."""
    worker, draw, packing = Worker(worker_pointer), draw_at(draw_pointer), state.packing
    sample = sample if packing.per_sample else constant(I32, 0)
    tile = worker.own.tile + sample * PLANE
    loaded, passed = Var(0, LANES), Var(0)
    with counting(0, whole + (loose + (LANES - 1) >> 4), once=True) as index:
        packet = Packet(worker.own, tile, packing, index, whole, loose)
        if state.effects.needs_triangle or varyings.places or state.late:
            serials = packet.serials.load(I32, LANES)
            with when(any_lane(serials != loaded.value)):
                call(worker.frame.load_corners, worker_pointer, packet.serials, varyings.ends[-1])
                loaded.value = serials
        inputs = FragmentInputs(worker, draw, varyings, state, packet, sample)
        host = worker.host(draw, bound.stage.model)._replace(fragment=inputs)
        shader = Shader(bound, host, packet.running, packet.coverage == 0)
        program.run(shader, inputs.words, inputs.builtins(bound.stage))

        coverage = packet.coverage & _shader_coverage(shader, state) >> sample
        coverage = select(shader.helpers, 0, coverage) if state.effects.discards else coverage
        with counting(0, packing.merged, once=True) as turn:
            step = turn if packing.merged > 1 else constant(I32, 0)
            mask, planes = coverage & 1 << step != 0, tile + step * PLANE
            if state.late:
                z = _depth(shader, state, draw, inputs, sample + step)
                viewport = viewport_at(draw, inputs.integer(BuiltIn.ViewportIndex))
                limits = Limits(dynamic_of(draw), viewport, inputs.tags < 0)
                mask = state.tests.run(state.targets, planes, packet, limits, z, mask)
                passed.value += count_ones(mask_bits(mask))
            _write_colors(shader, state, draw, packet, planes, mask)
    if state.late:
        state.tests.report(draw, passed.value)


def _color(shader: Shader, location: int, integer: bool, index: int = 0) -> list[Value]:
    """Channels that the shader lacks are 0, and alpha 1."""
    color = [constant(I32 if integer else F32, number) for number in (0, 0, 0, 1)]
    for slot in shader.stage.outputs.slots:
        if (slot.location, slot.index) == (location, index):
            color[slot.component : slot.component + slot.count] = output_words(shader, slot)
    return color


def _shader_coverage(shader: Shader, state: OutputState) -> Value:
    """The samples that the shader's mask and its alpha leave."""
    bits = constant(I32, -1)
    if BuiltIn.SampleMask in used_builtins(shader.stage, shader.stage.outputs):
        bits = output_builtin(shader, BuiltIn.SampleMask)[0]
    alpha = _color(shader, 0, integer=False)[3]
    if state.alpha_to_coverage and alpha.kind is F32:
        count = round_to_int_unchecked(clamp(alpha, 0.0, 1.0) * float(state.targets.samples))
        bits &= (1 << count) - 1
    return bits


def _depth(
    shader: Shader, state: OutputState, draw: Record, inputs: FragmentInputs, sample: Value
) -> Value:
    if state.effects.writes_depth:
        written: Value = output_builtin(shader, BuiltIn.FragDepth)
        return written
    return inputs.at(*position(state.targets.samples, sample)).depth(state.tests, dynamic_of(draw))


def _write_colors(
    shader: Shader, state: OutputState, draw: Record, packet: Packet, tile: Pointer, mask: Value
) -> None:
    constants = [dynamic_of(draw).blend_constants[channel] for channel in range(4)]
    full = state.packing.simple and not state.late and not state.effects.discards
    for index, merge in enumerate(state.colors):
        if merge:
            integer, planes = merge.format.is_integer, state.targets.color_planes(tile, index)
            sources = [_color(shader, index, integer, source) for source in range(2)]
            if state.alpha_to_one and index == 0 and not integer:  # the first output only
                sources[0][3] = constant(F32, 1.0)
            packet.update(planes, merge.words(sources, constants, packet.load(planes)), mask, full)
