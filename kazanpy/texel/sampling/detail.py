"""From the footprint of a look-up to its level of detail, and the probes of anisotropic filtering.

Levels are in fixed point, with ONE to a level.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from kazanpy.jit.graph.kinds import I32
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.lanes import quad_lane
from kazanpy.jit.language.maths import log2_positive
from kazanpy.jit.language.memory import Record
from kazanpy.jit.language.ops import (
    ceil,
    clamp,
    fma,
    maximum,
    minimum,
    round_to_int_unchecked,
    select,
    sqrt,
    to_bits,
    to_float,
)
from kazanpy.texel.access.lookup import SHAPES, Lookup
from kazanpy.texel.descriptors.samplers import BoundSampler
from kazanpy.texel.descriptors.views import ViewState
from kazanpy.texel.sampling.addressing import FRACTION_BITS, ONE

MAX_LOD_BIAS = 16.0


class Probes(NamedTuple):
    """Isotropic look-ups, evenly spaced along the footprint's long axis."""

    number: Value
    """A whole F32, from 1 to MAX_ANISOTROPY."""
    step: Sequence[Value]
    """From one to the next, in normalised coordinates."""


class Detail(NamedTuple):
    unclamped: Value
    lod: Value
    """The specification's lambda, but never negative, since that selects what 0 does."""
    probes: Probes | None = None


def _length_squared(changes: Sequence[Value], sizes: Sequence[Value]) -> Value:
    first, *rest = (x * to_float(size) for x, size in zip(changes, sizes, strict=False))
    return reduce(lambda total, x: fma(x, x, total), rest, first * first)


def _longest_squared(sizes: Sequence[Value], lookup: Lookup) -> Value:
    if lookup.gradients:
        along_x, along_y = (_length_squared(changes, sizes) for changes in lookup.gradients)
    else:
        # Lane 1 of a quad gets the change along x, and lane 2 that along y.
        both = _length_squared([x - quad_lane(x, [0] * 4) for x in lookup.coordinates], sizes)
        along_x, along_y = quad_lane(both, [1] * 4), quad_lane(both, [2] * 4)
    return maximum(along_x, along_y)


def _ellipse(sizes: Sequence[Value], lookup: Lookup, most_squared: Value) -> tuple[Value, Probes]:
    """The squared width of each probe, in texels, and the probes that cover the footprint."""
    (ux, vx), (uy, vy) = (
        [x * to_float(size) for x, size in zip(changes, sizes, strict=True)]
        for changes in lookup.changes(2)
    )
    # The squared axes are the eigenvalues of the gradients' matrix times its transpose.
    uu, uv, vv = ux * ux + uy * uy, ux * vx + uy * vy, vx * vx + vy * vy
    mean, lean = (uu + vv) * 0.5, (uu - vv) * 0.5
    spread = sqrt(lean * lean + uv * uv)
    major, minor = mean + spread, maximum(mean - spread, 0.0)
    ratio = clamp(major / minor, 1.0, most_squared)
    # Probes under a texel apart add nothing. The margin keeps rounding from adding one.
    number = ceil(sqrt(clamp(major, 1.0, ratio)) - 2.0**-10)
    axis = select(lean > 0.0, spread + lean, uv), select(lean > 0.0, uv, spread - lean)
    scale = sqrt(major / (axis[0] * axis[0] + axis[1] * axis[1])) / number
    step = [
        select(number > 1.0, x * scale / to_float(size), 0.0)
        for x, size in zip(axis, sizes, strict=True)
    ]
    return major / ratio, Probes(number, step)


def _half_log2(squared: Value, exact: bool) -> Value:
    squared = maximum(squared, 0.0)  # no NaN, whose bits depend on the CPU
    if exact:
        return _in_steps(log2_positive(squared) * 0.5)
    # A float's bits are a piecewise linear log2. Halved, it is at most 0.044 low, which is the same
    # approximation as lavapipe's, so pictures agree.
    return to_bits(squared) - (127 << 23) >> 24 - FRACTION_BITS


def _in_steps(lod: Value, limit: float = 1024.0) -> Value:
    """Levels in fixed point. NaN counts as the lowest."""
    return round_to_int_unchecked(clamp(lod, -limit, limit) * float(ONE))


def level_to_read(image: Record, view: ViewState, lod: Value) -> Value:
    """A level of detail, kept to the levels that the view allows."""
    if view.has_min_lod:
        lod = maximum(lod, _in_steps(image.min_lod))
    return minimum(lod, image.levels - 1 << FRACTION_BITS)


def level_of_detail(
    image: Record, view: ViewState, sampler: BoundSampler, lookup: Lookup, *, exact: bool = False
) -> Detail:
    """`exact` is for a query, whose answer must have all the bits of mipmap precision."""
    numbers, state = sampler
    if state.unnormalized:
        return Detail(constant(I32, 0), constant(I32, 0))
    sizes, probes = [image.width, image.height, image.depth][: SHAPES[view.type][0]], None
    if lookup.lod is not None:
        lod = _in_steps(lookup.lod)
    elif state.anisotropic and len(sizes) == 2 and not view.format.is_integer:
        squared, probes = _ellipse(sizes, lookup, numbers.anisotropy_squared)
        lod = _half_log2(squared, exact)
    else:
        lod = _half_log2(_longest_squared(sizes, lookup), exact)
    bias = numbers.lod_bias if lookup.bias is None else lookup.bias + numbers.lod_bias
    lod = unclamped = lod + _in_steps(bias, MAX_LOD_BIAS)
    if lookup.min_lod is not None:
        lod = maximum(lod, _in_steps(lookup.min_lod))
    lod = clamp(lod, _in_steps(numbers.min_lod), _in_steps(numbers.max_lod))
    return Detail(unclamped, lod, probes)
