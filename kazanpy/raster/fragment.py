"""The fragment shader, and all that follows it."""

from collections.abc import Sequence

from kazanpy.jit.control import Var, block, call, counting, either, when
from kazanpy.jit.kinds import F32, I32, LANES, PTR
from kazanpy.jit.lanes import LANE, any_lane
from kazanpy.jit.memory import Pointer, Record
from kazanpy.jit.ops import clamp, select, to_float
from kazanpy.jit.value import Value, broadcast, constant
from kazanpy.raster.blend import merge
from kazanpy.raster.frame import Worker, draw_at, dynamic_of
from kazanpy.raster.interpolation import Interpolator
from kazanpy.raster.output import OutputState
from kazanpy.raster.rows import Varyings
from kazanpy.raster.samples import LANE_X, LANE_Y
from kazanpy.shader import program
from kazanpy.shader.bindings import BoundStage
from kazanpy.shader.context import Shader
from kazanpy.spirv.grammar import BuiltIn


class Packet:
    """A fragment for each lane: a whole block, or 16 loose ones."""

    def __init__(
        self, worker: Worker, index: Value, whole: Value, loose: Value, samples: int
    ) -> None:
        own = worker.own
        self.whole = index < whole
        self._block: Value = own.whole_blocks[select(self.whole, index, 0)]
        first = select(self.whole, 0, (index - whole) * LANES)
        self._pixels: Value = own.loose_pixels.vector(first)
        in_place = (own.tile + self._block * 64).address
        self.serials = Pointer(select(self.whole, in_place, own.loose_serials.at(first).address))
        self.running = select(self.whole, LANES, loose - first) > LANE

        def of_block() -> list[Value]:
            x, y = (self._block & 15) * 4 + LANE_X, (self._block >> 4) * 4 + LANE_Y
            return [x, y, constant(I32, (1 << samples) - 1)]

        def of_pixels() -> list[Value]:
            pixel = self._pixels  # in bits: y5-2, x5-2, y1, x1, y0, x0
            x = pixel >> 2 & 60 | pixel >> 1 & 2 | pixel & 1
            y = pixel >> 6 & 60 | pixel >> 2 & 2 | pixel >> 1 & 1
            return [x, y, select(self.running, own.loose_coverage.vector(first), 0)]

        x, y, self.coverage = either(self.whole, of_block, of_pixels)
        self.x, self.y = to_float(x + own.origin[0]), to_float(y + own.origin[1])

    def load(self, planes: Sequence[Pointer]) -> list[Value]:
        return either(
            self.whole,
            lambda: [(plane + self._block * 64).load(I32, LANES) for plane in planes],
            lambda: [(plane + self._pixels * 4).load(I32) for plane in planes],
        )

    def store(
        self, planes: Sequence[Pointer], words: Sequence[Value], mask: Value, masked: bool
    ) -> None:
        """Unless `masked`, the mask is known to be full in a whole block."""
        with block() as done:
            with when(self.whole):
                for plane, word in zip(planes, words, strict=True):
                    at = plane + self._block * 64
                    kept = select(mask, word, at.load(I32, LANES)) if masked else word
                    at.store(broadcast(kept, LANES))
                done.leave()
            for plane, word in zip(planes, words, strict=True):
                (plane + self._pixels * 4).store(word, mask)


SHADE_FRAGMENTS = (PTR, PTR, I32, I32)


def shade_fragments(
    bound: BoundStage,
    varyings: Varyings,
    state: OutputState,
    worker_pointer: Pointer,
    draw_pointer: Pointer,
    whole: Value,
    loose: Value,
) -> None:
    """A kernel: shades the blocks and the loose fragments that `collect` has listed."""
    worker, draw = Worker(worker_pointer), draw_at(draw_pointer)
    loaded = Var(0, LANES)
    with counting(0, whole + (loose + (LANES - 1) >> 4), once=True) as index:
        packet = Packet(worker, index, whole, loose, state.targets.samples)
        if state.effects.needs_triangle or varyings.places or state.late:
            serials = packet.serials.load(I32, LANES)
            with when(any_lane(serials != loaded.value)):
                call(worker.frame.load_corners, worker_pointer, packet.serials, varyings.ends[-1])
                loaded.value = serials
        centre = Interpolator(worker, varyings, packet.x + 0.5, packet.y + 0.5)
        shader = _run_shader(bound, worker, draw, packet, centre)
        _write(shader, state, worker, draw, packet, centre)


def _run_shader(
    bound: BoundStage, worker: Worker, draw: Record, packet: Packet, centre: Interpolator
) -> Shader:
    host = worker.host(draw, draw.fragment_descriptors)
    shader = Shader(bound, host, packet.running, packet.coverage == 0)
    depth_range = dynamic_of(draw).viewports[0].depth_range
    builtins = {
        BuiltIn.FragCoord: lambda: (
            packet.x + 0.5,
            packet.y + 0.5,
            clamp(centre.depth, depth_range[0], depth_range[1]),
            centre.reciprocal_w,
        ),
        BuiltIn.FrontFacing: lambda: worker.own.triangles[3].vector() >= 0,
        BuiltIn.HelperInvocation: lambda: packet.coverage == 0,
    }
    program.run(
        shader, lambda slot: [centre.word((slot.location, c)) for c in slot.components], builtins
    )
    return shader


def _color(shader: Shader, location: int, integer: bool) -> list[Value]:
    """Channels that the shader lacks are 0, and alpha 1."""
    color = [constant(I32 if integer else F32, number) for number in (0, 0, 0, 1)]
    for slot in shader.stage.outputs.slots:
        if slot.location == location and not slot.index:
            color[slot.component : slot.component + slot.count] = program.output_words(shader, slot)
    return color


def _write(
    shader: Shader,
    state: OutputState,
    worker: Worker,
    draw: Record,
    packet: Packet,
    centre: Interpolator,
) -> None:
    targets, tile, dynamic = state.targets, worker.own.tile, dynamic_of(draw)
    mask, masked = ~shader.helpers, state.late or state.effects.discards
    if state.depth and state.late:
        z = (
            program.output_builtin(shader, BuiltIn.FragDepth)
            if state.effects.writes_depth
            else centre.depth
        )
        planes = [targets.depth_plane(tile, 0)]
        mask, depth = state.depth.apply(z, dynamic.viewports[0], packet.load(planes)[0], mask)
        if state.depth.write:
            packet.store(planes, [depth], mask, masked=False)
    constants = [dynamic.blend_constants[channel] for channel in range(4)]
    for index, (format, color) in enumerate(zip(targets.colors, state.colors, strict=True)):
        if format and color:
            planes = targets.color_planes(tile, index, 0)
            source = _color(shader, index, format.is_integer)
            words = merge(format, color, source, constants, packet.load(planes))
            packet.store(planes, words, mask, masked)
