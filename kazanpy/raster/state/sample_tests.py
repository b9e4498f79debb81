"""The depth bounds, stencil and depth tests, and the count of the samples that pass them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Protocol

from kazanpy.jit.graph.kinds import F32, I32, I64, LANES
from kazanpy.jit.graph.value import FALSE, TRUE, Value, broadcast, constant
from kazanpy.jit.language.control import when
from kazanpy.jit.language.memory import Pointer, Record
from kazanpy.jit.language.ops import (
    absolute,
    bitcast,
    clamp,
    fma,
    maximum,
    minimum,
    resize,
    select,
    to_bits,
)
from kazanpy.raster.state.pipeline import BiasRepresentation, PipelineState, StencilOp, StencilOps
from kazanpy.raster.state.screen import Plane
from kazanpy.raster.state.targets import Targets
from kazanpy.texel.descriptors.state import CompareOp
from kazanpy.texel.encoding.codec import pack, unpack
from kazanpy.texel.encoding.formats import Format, Numeric
from kazanpy.texel.sampling.filtering import COMPARISONS

_STENCIL_OPS: dict[StencilOp, Callable[[Value, Value], Value]] = {
    StencilOp.KEEP: lambda old, reference: old,
    StencilOp.ZERO: lambda old, reference: old & 0,
    StencilOp.REPLACE: lambda old, reference: reference,
    StencilOp.INCREMENT_AND_CLAMP: lambda old, reference: minimum(old + 1, 255),
    StencilOp.DECREMENT_AND_CLAMP: lambda old, reference: maximum(old - 1, 0),
    StencilOp.INVERT: lambda old, reference: ~old,
    StencilOp.INCREMENT_AND_WRAP: lambda old, reference: old + 1,
    StencilOp.DECREMENT_AND_WRAP: lambda old, reference: old - 1,
}
"""The write mask cuts the result to 8 bits."""


class Pixels(Protocol):
    """The pixels of a tile that the lanes stand for."""

    def load(self, planes: Sequence[Pointer]) -> list[Value]: ...

    def update(self, planes: Sequence[Pointer], words: Sequence[Value], lanes: Value) -> None:
        """Outside `lanes`, the words are what was loaded."""


class InPlace:
    """A block, to which the planes already point."""

    def load(self, planes: Sequence[Pointer]) -> list[Value]:
        return [plane.load(I32, LANES) for plane in planes]

    def update(self, planes: Sequence[Pointer], words: Sequence[Value], lanes: Value) -> None:
        for plane, word in zip(planes, words, strict=True):
            plane.store(broadcast(word, LANES))


class Limits(NamedTuple):
    """The run-time state that applies to each lane's triangle."""

    dynamic: Record
    depth_range: Sequence[Value]
    back_facing: Value
    stencil_reference: Value | None = None
    """The shader's, in place of the draw's."""


def is_float(depth: Format | None) -> bool:
    return depth is not None and depth.numeric is Numeric.SFLOAT


@dataclass(frozen=True)
class Bias:
    unit: float | None
    """What the constant factor counts; None for an ulp of the triangle's greatest depth."""

    @staticmethod
    def of(state: PipelineState, format: Format | None) -> "Bias | None":
        if not (state.depth_bias and format):
            return None
        if state.bias_representation == BiasRepresentation.FLOAT:
            return Bias(1.0)
        if is_float(format):
            forced = state.bias_representation == BiasRepresentation.FORCE_UNORM
            return Bias(2.0**-24 if forced else None)
        return Bias(1 / ((1 << format.channels[0].bits) - (not state.exact_bias)))

    def amount(self, dynamic: Record, slope: Plane, depths: Sequence[Value]) -> Value:
        units, limit, factor = (dynamic.depth_bias[i] for i in range(3))
        if self.unit is None:
            exponents = [to_bits(z) & 0x7F800000 for z in depths]
            unit = bitcast(reduce(maximum, exponents), F32) * 2.0**-23
        else:
            unit = constant(F32, self.unit)
        steepest = minimum(maximum(*map(absolute, slope)), 2.0**64)  # finite, for a factor of 0
        bias = fma(steepest, factor, unit * units)
        return select(
            limit > 0.0, minimum(bias, limit), select(limit < 0.0, maximum(bias, limit), bias)
        )


class DepthTest(NamedTuple):
    compare: CompareOp
    write: bool
    signed: bool = False
    """Depths may be negative."""


@dataclass(frozen=True)
class SampleTests:
    bounds: bool = False
    stencil: tuple[StencilOps, StencilOps] | None = None
    """For front and back faces."""
    depth: DepthTest | None = None
    counts: bool = False
    biased: Bias | None = None

    @staticmethod
    def of(state: PipelineState, targets: Targets, *, counts: bool, filled: bool) -> "SampleTests":
        has_depth, faces = targets.depth is not None, (state.stencil_front, state.stencil_back)
        signed = state.unrestricted_depth and is_float(targets.depth)
        depth = DepthTest(state.depth_compare, state.depth_write, signed)
        return SampleTests(
            bounds=state.depth_bounds and has_depth,
            stencil=faces if state.stencil_test and targets.stencil else None,
            depth=depth if state.depth_test and has_depth else None,
            counts=counts,
            biased=Bias.of(state, targets.depth) if filled else None,
        )

    @property
    def exist(self) -> bool:
        return bool(self.bounds or self.stencil or self.depth or self.counts)

    @property
    def writes_stencil(self) -> bool:
        return any(op != StencilOp.KEEP for face in self.stencil or () for op in face[:3])

    @property
    def have_effects(self) -> bool:
        return self.counts or self.writes_stencil or bool(self.depth and self.depth.write)

    def as_filter(self) -> "SampleTests":
        """Tests with no effects, which pass at least the samples that these need to see."""
        if self.writes_stencil:
            return SampleTests()
        return replace(self, counts=False, depth=self.depth and self.depth._replace(write=False))

    def bias(self, dynamic: Record, slope: Plane, depths: Sequence[Value]) -> Value:
        return self.biased.amount(dynamic, slope, depths) if self.biased else constant(F32, 0.0)

    def report(self, draw: Record, passed: Value) -> None:
        if self.counts:
            with when(passed != 0):
                draw.query.atomic("add", resize(passed, I64))

    def run(
        self,
        targets: Targets,
        tile: Pointer,
        pixels: Pixels,
        limits: Limits,
        z: Value | None,
        mask: Value,
    ) -> Value:
        """Tests and updates one sample of each lane's pixel. Gives the lanes that pass."""
        depth_planes, stencil_planes = [targets.depth_plane(tile)], [targets.stencil_plane(tile)]
        near_enough = stencil_passes = TRUE
        if targets.depth and (self.bounds or self.depth):
            [stored] = pixels.load(depth_planes)
            if self.bounds:
                low, high = (limits.dynamic.depth_bounds[i] for i in range(2))
                held = unpack(targets.depth, [stored])[0]
                mask &= (held >= low) & (held <= high)
            if self.depth and z is not None:
                near_enough, word = _test_depth(
                    targets.depth, self.depth, limits.depth_range, z, stored
                )
        if self.stencil:
            [old] = pixels.load(stencil_planes)
            stencil_passes, new = self._test_stencil(limits, old, near_enough)
            if self.writes_stencil:
                pixels.update(stencil_planes, [select(mask, new, old)], mask)
        mask &= stencil_passes & near_enough
        if self.depth and self.depth.write:
            pixels.update(depth_planes, [select(mask, word, stored)], mask)
        return mask

    def _test_stencil(self, limits: Limits, old: Value, near_enough: Value) -> tuple[Value, Value]:
        assert self.stencil
        back, values = limits.back_facing, limits.dynamic.stencil
        compared, written, reference = (select(back, values[1][i], values[0][i]) for i in range(3))
        if limits.stencil_reference is not None:
            reference = limits.stencil_reference
        outcomes = []
        for face in self.stencil:
            passes = COMPARISONS[face.compare_op](reference & compared, old & compared)
            failed, passed, hidden = (_STENCIL_OPS[op](old, reference) for op in face[:3])
            outcomes.append((passes, select(passes, select(near_enough, passed, hidden), failed)))
        is_back = FALSE if self.stencil[0] == self.stencil[1] else back
        passes, new = (select(is_back, b, f) for f, b in zip(*outcomes, strict=True))
        return passes, new & written | old & ~written


def depth_range(viewport: Record) -> list[Value]:
    return [viewport.depth_range[0], viewport.depth_range[1]]


def extremes(depths: Sequence[Value], bias: Value) -> list[Value]:
    """A triangle's least and greatest depths. Rounding never takes a sample's outside them."""
    return [reduce(pick, depths) + bias for pick in (minimum, maximum)]


def depth_word(format: Format, z: Value) -> Value:
    """From 0 up, words are in the same order as their depths."""
    return to_bits(z) if format.numeric is Numeric.SFLOAT else pack(format, [z])[0]


def _test_depth(
    format: Format, test: DepthTest, limits: Sequence[Value], z: Value, stored: Value
) -> tuple[Value, Value]:
    """The lanes that pass, and the word that they would write."""
    z = clamp(z, *limits)
    word = depth_word(format, z)
    if format.numeric is Numeric.SFLOAT:
        return COMPARISONS[test.compare](z, bitcast(stored, F32)), word
    return COMPARISONS[test.compare](word, stored & (1 << format.channels[0].bits) - 1), word
