"""The fragment kernel of a draw that is being explained.

It is given every covered fragment, and runs the early tests itself, so that it can say which one
failed. A fragment that fails them goes on as a helper, as it would beside others in a quad: it has
inputs and outputs to show, and no effects.
"""

from enum import IntEnum

from kazanpy.jit.control import Var, counting
from kazanpy.jit.kinds import F32, I32, LANES
from kazanpy.jit.lanes import LANE, mask_bits
from kazanpy.jit.memory import Pointer
from kazanpy.jit.ops import clamp, count_ones, maximum, select, to_bits
from kazanpy.jit.value import FALSE, TRUE, Value, constant
from kazanpy.raster.fragment import Fragments, Outputs
from kazanpy.raster.fragment_inputs import FragmentInputs
from kazanpy.raster.output import OutputState
from kazanpy.raster.packet import Packet
from kazanpy.raster.records import PLANE
from kazanpy.raster.sample_tests import SampleTests
from kazanpy.raster.state import StencilOp, StencilOps
from kazanpy.raster.varyings import Varyings
from kazanpy.shader.bindings import BoundStage
from kazanpy.shader.interface import output_words
from kazanpy.shader.probes.events import Event, Reporter
from kazanpy.spirv.grammar import ExecutionModel
from kazanpy.texel.codec import unpack


class Fate(IntEnum):
    """The tests are in the order in which they run."""

    FAILED_DEPTH_BOUNDS = 0
    FAILED_STENCIL = 1
    FAILED_DEPTH = 2
    DISCARDED = 3
    WRITTEN = 4


def explain_fragments(
    bound: BoundStage | None,
    varyings: Varyings,
    state: OutputState,
    worker_pointer: Pointer,
    draw_pointer: Pointer,
    whole: Value,
    loose: Value,
    sample: Value,
) -> None:
    """A kernel, in the place of `shade_fragments`. For each fragment at the frame's pixel it sends:

    - INPUTS, with no site: whether it faces backwards.
    - INPUTS and OUTPUTS, with one more than a slot's position as the site: the slot's words.
    - TESTS, for each sample and each time that it is tested: the sample, its `Fate` so far, its
      depth, and the stored depth and stencil, before and after.
    - MERGE, with an attachment as the site: the sample, and its RGBA before and after.
    - OUTPUTS, with no site: its `Fate`, and the samples that it wrote.

    At the end, FATES has how many fragments met each `Fate`, and how many changed a colour.
    """
    fragments = _Explained(varyings, state, worker_pointer, draw_pointer, whole, loose, sample)
    counts = [Var(0) for _ in range(len(Fate) + 1)]
    with counting(0, fragments.packets, once=True) as index:
        fate, changed = fragments.explain(bound, index)
        for count, lanes in zip(counts, [*(fate == int(f) for f in Fate), changed], strict=True):
            count.value += count_ones(mask_bits(lanes))
    state.tests.report(fragments.draw, fragments.passed.value)
    fragments.reporter([]).send(Event.FATES, 0, LANE == 0, [count.value for count in counts])


class _Explained(Fragments):
    def reporter(self, identity: list[Value]) -> Reporter:
        model = ExecutionModel.Fragment
        return Reporter(self._worker.channel(self.draw, model), model, identity)

    def explain(self, bound: BoundStage | None, index: Value) -> tuple[Value, Value]:
        """Gives each lane's fate, or -1 if it has no fragment; and whether it changed a colour."""
        state, pixel, packet = self._state, self._worker.frame.pixel, self._packet(index)
        inputs, covered = self._inputs(packet), packet.coverage
        self._here = (covered != 0) & (packet.x == pixel[0]) & (packet.y == pixel[1])
        self._send = self.reporter(inputs.identity).send
        self._send(Event.INPUTS, 0, self._here, [inputs.tags < 0])

        packet.coverage, fate = self._test(state.early, packet, inputs, covered, ())
        outputs = self._run(bound, packet, inputs) if bound else Outputs(constant(I32, -1), (), ())
        kept = packet.coverage & outputs.samples
        fate = select((packet.coverage != 0) & (kept == 0), int(Fate.DISCARDED), fate)
        if state.late:
            tested = kept
            kept, later = self._test(state.tests, packet, inputs, tested, outputs.depth)
            fate = select(tested != 0, later, fate)
        changed = self._blend(packet, outputs, kept)
        self._send(Event.OUTPUTS, 0, self._here, [fate, kept << self._sample])
        return select(covered != 0, fate, -1), changed

    def _run(self, bound: BoundStage, packet: Packet, inputs: FragmentInputs) -> Outputs:
        stage, traces = bound.stage, bound.probes and bound.probes.traces
        for site, slot in enumerate(stage.inputs.slots, 1):
            if slot.variable in stage.used_variables:
                self._send(Event.INPUTS, site, self._here, inputs.words(slot))
        shader = self._shade(bound, packet, inputs, self._here if traces else FALSE)
        for site, slot in enumerate(stage.outputs.slots, 1):
            self._send(Event.OUTPUTS, site, self._here, output_words(shader, slot))
        return self._outputs(shader)

    def _test(
        self,
        tests: SampleTests,
        packet: Packet,
        inputs: FragmentInputs,
        coverage: Value,
        written_depth: tuple[Value, ...],
    ) -> tuple[Value, Value]:
        """Gives the samples that pass, and the fate of the one that gets furthest."""
        targets, limits = self._state.targets, self._limits(inputs)
        passed, furthest = Var(0, LANES), Var(0, LANES)
        with self._each_sample(coverage) as (step, mask):
            tile = self._tile + step * PLANE
            z = written_depth[0] if written_depth else self._depth(inputs, step)
            before = self._stored(packet, tile)
            in_bounds, in_stencil, passes = (
                each.run(targets, tile, packet, limits, z, mask)
                for each in (SampleTests(bounds=tests.bounds), _stencil_alone(tests), tests)
            )
            fate = select(passes, int(Fate.WRITTEN), int(Fate.FAILED_DEPTH))
            fate = select(in_stencil, fate, int(Fate.FAILED_STENCIL))
            fate = select(in_bounds, fate, int(Fate.FAILED_DEPTH_BOUNDS))
            words = [self._sample + step, fate, clamp(z, *limits.depth_range)]
            words += [*before, *self._stored(packet, tile)]
            self._send(Event.TESTS, 0, self._here & mask, words)
            passed.value |= select(passes, 1 << step, 0)
            furthest.value = maximum(furthest.value, select(mask, fate, 0))
            if tests.counts:
                self.passed.value += count_ones(mask_bits(passes))
        return passed.value, furthest.value

    def _stored(self, packet: Packet, tile: Pointer) -> list[Value]:
        """Depth and stencil; zero for what the pass lacks."""
        targets, depth, stencil = self._state.targets, constant(F32, 0.0), constant(I32, 0)
        if targets.depth:
            depth = unpack(targets.depth, packet.load([targets.depth_plane(tile)]))[0]
        if targets.stencil:
            stencil = packet.load([targets.stencil_plane(tile)])[0] & 255
        return [depth, stencil]

    def _blend(self, packet: Packet, outputs: Outputs, coverage: Value) -> Value:
        state, changed = self._state, Var(FALSE, LANES)

        def colors(tile: Pointer) -> dict[int, list[Value]]:
            return {
                index: unpack(merge.format, packet.load(state.targets.color_planes(tile, index)))
                for index, merge in enumerate(state.colors)
                if merge
            }

        with self._each_sample(coverage) as (step, mask):
            before = colors(tile := self._tile + step * PLANE)
            self._merge(packet, outputs, tile, mask, full=False)
            for index, after in colors(tile).items():
                words = [self._sample + step, *before[index], *after]
                self._send(Event.MERGE, index, self._here & mask, words)
                same = TRUE
                for old, new in zip(before[index], after, strict=True):
                    same &= to_bits(old) == to_bits(new)
                changed.value |= mask & ~same
        return changed.value


def _stencil_alone(tests: SampleTests) -> SampleTests:
    """With no effects."""
    if not tests.stencil:
        return SampleTests()
    keep = StencilOp.KEEP
    front, back = (StencilOps(keep, keep, keep, face.compare_op) for face in tests.stencil)
    return SampleTests(stencil=(front, back))
