"""Blending, and the write mask."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kazanpy.jit.kinds import F32, I32
from kazanpy.jit.ops import clamp, fma, maximum, minimum
from kazanpy.jit.value import Value, constant
from kazanpy.raster.state import Blend, BlendFactor, BlendOp, ColorState
from kazanpy.texel.codec import pack, unpack
from kazanpy.texel.formats import Format, Numeric


class _Colors(NamedTuple):
    source: Sequence[Value]
    destination: Sequence[Value]
    constant: Sequence[Value]


_ZERO, _ONE = constant(F32, 0.0), constant(F32, 1.0)

_FACTORS: dict[BlendFactor, Callable[[_Colors, int], Value]] = {
    BlendFactor.ZERO: lambda colors, i: _ZERO,
    BlendFactor.ONE: lambda colors, i: _ONE,
    BlendFactor.SRC_COLOR: lambda colors, i: colors.source[i],
    BlendFactor.DST_COLOR: lambda colors, i: colors.destination[i],
    BlendFactor.SRC_ALPHA: lambda colors, i: colors.source[3],
    BlendFactor.DST_ALPHA: lambda colors, i: colors.destination[3],
    BlendFactor.CONSTANT_COLOR: lambda colors, i: colors.constant[i],
    BlendFactor.CONSTANT_ALPHA: lambda colors, i: colors.constant[3],
    BlendFactor.SRC_ALPHA_SATURATE: lambda colors, i: (
        _ONE if i == 3 else minimum(colors.source[3], 1.0 - colors.destination[3])
    ),
}
"""Each ONE_MINUS factor is derived from its namesake."""

_RANGES = {Numeric.UNORM: (0.0, 1.0), Numeric.SRGB: (0.0, 1.0), Numeric.SNORM: (-1.0, 1.0)}


def _factor(factor: BlendFactor, colors: _Colors, channel: int, numeric: Numeric) -> Value:
    if factor in _FACTORS:
        return _FACTORS[factor](colors, channel)
    value = 1.0 - _FACTORS[BlendFactor[factor.name.removeprefix("ONE_MINUS_")]](colors, channel)
    return minimum(value, 1.0) if numeric is Numeric.SNORM else value


def _blend(blend: Blend, colors: _Colors, channel: int, numeric: Numeric) -> Value:
    op, *factors = (
        (blend.alpha_op, blend.src_alpha, blend.dst_alpha)
        if channel == 3
        else (blend.color_op, blend.src_color, blend.dst_color)
    )
    source, destination = colors.source[channel], colors.destination[channel]
    if op in (BlendOp.MIN, BlendOp.MAX):
        return (minimum if op == BlendOp.MIN else maximum)(source, destination)
    ours, theirs = (_factor(BlendFactor(each), colors, channel, numeric) for each in factors)
    # A factor of ZERO drops its term, even if that is infinite.
    incoming = _ZERO if ours is _ZERO else source * ours
    incoming = -incoming if op == BlendOp.REVERSE_SUBTRACT else incoming
    if theirs is _ZERO:
        return incoming
    return fma(destination, -theirs if op == BlendOp.SUBTRACT else theirs, incoming)


def written_bits(format: Format, channels: int) -> int:
    """The bits of a texel that belong to a mask of RGBA channels."""
    fields = [field for index, field in format.components.items() if channels >> index & 1]
    return sum(((1 << field.bits) - 1) << field.offset for field in fields)


def blends(format: Format, state: ColorState) -> bool:
    return state.blend is not None and not format.is_integer


def merge(
    format: Format,
    state: ColorState,
    source: Sequence[Value],
    constants: Sequence[Value],
    stored: Sequence[Value],
) -> list[Value]:
    """The words that a texel holds once a fragment's colour has reached it."""
    if state.blend and blends(format, state):
        if limits := _RANGES.get(format.numeric):
            source, constants = ([clamp(v, *limits) for v in each] for each in (source, constants))
        colors = _Colors(source, unpack(format, stored), constants)
        source = [_blend(state.blend, colors, channel, format.numeric) for channel in range(4)]
    words = pack(format, source)
    kept = written_bits(format, ~state.write_mask.value)
    masks = [constant(I32, kept >> 32 * i) for i in range(len(words))]
    return [new & ~mask | old & mask for new, old, mask in zip(words, stored, masks, strict=True)]
