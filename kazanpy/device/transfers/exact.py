"""The filter of mip levels, whose rounding users' golden images hold.

Blits take the codec's shortcuts, which are good to an ulp or to 0.04 of an sRGB step. But a quarter
of all averages of four lie half way between two steps, where that decides the result. So here each
conversion is correctly rounded, and the sums go along z, then y, then x, with nothing fused.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add, mul

import numpy as np

from kazanpy.jit.graph.kinds import F32, I32
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.maths import ROUNDER
from kazanpy.jit.language.memory import Pointer, table
from kazanpy.jit.language.ops import resize, to_float
from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.codec import pack, unpack, with_defaults
from kazanpy.texel.encoding.formats import Format, Numeric


def _srgb_tables() -> Pointer:
    """The linear value of each byte; and then the 257 bounds of the values that round to each."""
    parts = host.srgb_table(), [-np.inf], host.srgb_thresholds(), [np.inf]
    return table(np.concatenate(parts, dtype=np.float32).tobytes())


def _unpack(format: Format, words: list[Value]) -> list[Value]:
    rgba = unpack(format, words)
    for index, channel in format.components.items():
        numeric = format.numeric_of(channel)
        if numeric is Numeric.SRGB:
            rgba[index] = (_srgb_tables() + (words[0] >> channel.offset & 255) * 4).load(F32)
        elif numeric in (Numeric.UNORM, Numeric.SNORM) and channel.bits <= 16:
            largest = float((1 << channel.bits - numeric.is_signed) - 1)
            rgba[index] = (rgba[index] * largest + ROUNDER - ROUNDER) / largest
    return rgba


def _pack(format: Format, rgba: list[Value]) -> list[Value]:
    words = pack(format, rgba)
    for index, channel in format.components.items():
        if format.numeric_of(channel) is Numeric.SRGB:
            bounds = _srgb_tables() + (256 + (words[0] >> channel.offset & 255)) * 4
            below, above = rgba[index] < bounds.load(F32), rgba[index] >= (bounds + 4).load(F32)
            words[0] += resize(above, I32) - resize(below, I32) << channel.offset
    return words


def _summed(values: list[Value], axes: Sequence[list[Value]]) -> Value:
    for given in axes:
        count, weights = len(values) // len(given), [to_float(w, values[0].kind) for w in given]
        values = [reduce(add, map(mul, values[at::count], weights)) for at in range(count)]
    return values[0]


def average(format: Format, texels: list[list[Value]], axes: Sequence[list[Value]]) -> list[Value]:
    """`axes` has the weights along z, y and x. The texels are in that order, with x the fastest."""
    colors = [_unpack(format, words) for words in texels]
    sums = {index: _summed([rgba[index] for rgba in colors], axes) for index in format.components}
    return _pack(format, with_defaults(format, sums))
