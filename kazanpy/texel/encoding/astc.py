"""ASTC LDR: one texel from a block's words, by the Khronos Data Format Specification.

Each lane may have a block of a different mode, so what a mode decides is data and not code. A lane
reads only the integers that its texel needs. Those of an illegal block are never used, and every
look-up stays in its table whatever the block holds.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from kazanpy.jit.graph.kinds import F32, I32
from kazanpy.jit.graph.value import Value, broadcast, constant
from kazanpy.jit.language.control import Var, subroutine, when
from kazanpy.jit.language.lanes import any_lane
from kazanpy.jit.language.memory import Array, table
from kazanpy.jit.language.ops import (
    bitcast,
    clamp,
    count_ones,
    divide,
    float_to_half,
    maximum,
    minimum,
    resize,
    reverse_bits,
    select,
    shift_right_unsigned,
    to_bits,
    to_float,
)
from kazanpy.texel.encoding import astc_tables as tables
from kazanpy.texel.encoding.bptc import bit_field
from kazanpy.texel.encoding.formats import Format, Numeric

_MAGENTA = (0xFFFF, 0, 0xFFFF, 0xFFFF)
"""The colour of an error."""


def _modes(*numbers: int) -> int:
    return sum(1 << number for number in numbers)


_HIGH_DYNAMIC_RANGE = _modes(2, 3, 7, 11, 14, 15)
_WITH_OFFSETS, _WITH_SCALE = _modes(5, 9, 13), _modes(6, 10)


def _integer(index: Value, start: Value, described: Value, *words: Value) -> list[Value]:
    """One of a sequence, unquantized. The bits past the sequence's end must be zero."""
    bits, size = described & 15, described >> 4 & 7
    is_trit, is_quint = size == 5, size == 3
    # A nibble for each integer of a group, and for its end: the packed bits that come before it.
    before = select(is_trit, 0x875420, select(is_quint, 0x777530, 0))
    group = index * select(is_trit, 13108, select(is_quint, 21846, 1 << 16)) >> 16
    place = index - group * size
    start += group * (size * bits + (before >> 20))
    plain = bit_field(words, start + place * bits + (before >> 4 * place & 15), bits)
    # After its first integer's plain bits, a group has at most 32.
    rest = bit_field(words, start + bits, 16) | bit_field(words, start + bits + 16, 16) << 16
    packed = constant(I32, 0)
    for i in range(5):
        low, high = (before >> 4 * nibble & 15 for nibble in (i, i + 1))
        packed |= shift_right_unsigned(rest, i * bits) & (1 << high) - (1 << low)
    group_digits = Array(table(tables.digits()), np.int32)[packed + select(is_trit, 128, 0)]
    value = (group_digits >> 3 * place & 7) << bits | plain
    return [(table(tables.unquantized()) + ((described & 0x3F00) + value)).load(I32) & 0xFF]


class _Sequence:
    def __init__(self, words: Sequence[Value], start: Value, end: Value, described: Value) -> None:
        ends = (clamp(end - 32 * i, 0, 32) for i in range(4))
        kept = (
            select(bits == 32, word, word & (1 << bits) - 1)
            for word, bits in zip(words, ends, strict=True)
        )
        self._operands = [broadcast(each, end.lanes) for each in (start, described, *kept)]

    def __getitem__(self, index: Value) -> Value:
        return subroutine(_integer, index, *self._operands)[0]


def _hash(p: Value) -> Value:
    p ^= shift_right_unsigned(p, 15)
    p *= (1 - (1 << 17)) * 129 * 17
    p ^= shift_right_unsigned(p, 5)
    p += p << 16
    p ^= shift_right_unsigned(p, 7)
    p ^= shift_right_unsigned(p, 3)
    p ^= p << 6
    return p ^ shift_right_unsigned(p, 17)


def _partition(seed: Value, count: Value, x: Value, y: Value) -> Value:
    """Each partition has a sawtooth over the block, and the highest wins."""
    random = _hash(seed + (count - 1 << 10))
    shifts = select(seed & 2 != 0, 4, 5), select(count == 3, 6, 5)
    shifts = select(seed & 1 != 0, *shifts), select(seed & 1 == 0, *shifts)
    winner, highest = constant(I32, 0), constant(I32, -1)
    for i in range(4):
        height = random >> 14 - 4 * i
        for axis, (coordinate, shift) in enumerate(zip((x, y), shifts, strict=True)):
            slope = random >> 8 * i + 4 * axis & 15
            height += (slope * slope >> shift) * coordinate
        wins = (height & 63 > highest) & (count > i)
        winner, highest = select(wins, i, winner), select(wins, height & 63, highest)
    return winner


class _Colours(NamedTuple):
    """How a block holds the endpoints of one partition."""

    mode: Value
    first_pair: Value
    pairs: Value
    """Of integers, for all partitions."""
    end: Value
    """Of the bits that are left for them, and for the selector of a second plane."""


def _colours(words: Sequence[Value], count: Value, partition: Value, weights: Value) -> _Colours:
    """`weights` is the bit at which those start."""
    selector = select(count == 1, 0, words[0] >> 23 & 3)
    alike, shared = selector == 0, words[0] >> select(count == 1, 13, 25) & 15
    extra = select(alike, 0, 3 * count - 4)
    # A bit for each partition that raises its class, and then two for each that pick its mode.
    fields = shared | bit_field(words, weights - extra, extra) << 4
    own = (selector - 1 + (fields >> partition & 1) << 2) + (fields >> count + 2 * partition & 3)

    def pairs(partitions: Value) -> Value:
        mixed = partitions * selector + count_ones(fields & (1 << partitions) - 1)
        return select(alike, partitions * ((shared >> 2) + 1), mixed)

    return _Colours(select(alike, shared, own), pairs(partition), pairs(count), weights - extra)


def _contracted(red: Value, green: Value, blue: Value, alpha: Value) -> list[Value]:
    return [red + blue >> 1, green + blue >> 1, blue, alpha]


def _either(condition: Value, first: Sequence[Value], second: Sequence[Value]) -> list[Value]:
    return [select(condition, *choice) for choice in zip(first, second, strict=True)]


def _endpoints(mode: Value, values: Sequence[Value]) -> list[Value]:
    """The RGBA bytes of the first, and then of the second."""
    firsts, seconds = list(values[::2]), list(values[1::2])
    has_offsets = _WITH_OFFSETS >> mode & 1 != 0
    for i, (first, second) in enumerate(zip(values[::2], values[1::2], strict=True)):
        base = first >> 1 | second & 0x80
        firsts[i] = select(has_offsets, base, first)
        seconds[i] = select(has_offsets, base + (second << 25 >> 26), second)

    def alpha(ends: Sequence[Value]) -> Value:
        of_rgb = select(mode == 10, ends[2], select(mode >= 12, ends[3], 255))
        return select(mode >> 1 == 2, ends[1], of_rgb)

    low, high = alpha(firsts), alpha(seconds)
    dark = select(mode == 1, values[0] >> 2 | values[1] & 0xC0, firsts[0])
    light = select(mode == 1, dark + (values[1] & 0x3F), seconds[0])
    grey = [dark, dark, dark, low, light, light, light, high]
    scaled = [*(each * values[3] >> 8 for each in values[:3]), low, *values[:3], high]
    first_rgba, second_rgba = [*firsts[:3], low], [*seconds[:3], high]
    rising = reduce(Value.__add__, seconds[:3]) >= reduce(Value.__add__, firsts[:3])
    swapped = _contracted(*second_rgba) + _contracted(*first_rgba)
    direct = _either(rising, first_rgba + second_rgba, swapped)
    chosen = _either(mode < 6, grey, _either(_WITH_SCALE >> mode & 1 != 0, scaled, direct))
    return [clamp(each, 0, 255) for each in chosen]


def _on_grid(coordinate: Value, texels: int, weights: Value) -> tuple[Value, Value]:
    """The weight before a texel, and the sixteenths from there."""
    place = (1024 + texels // 2) // (texels - 1) * coordinate * (weights - 1) + 32 >> 6
    return place >> 4, place & 15


def _weights(
    format: Format, words: Sequence[Value], mode: Value, x: Value, y: Value
) -> list[Value]:
    """Of both planes, from 0 to 64."""
    columns, rows, dual = mode >> 16 & 15, mode >> 20 & 15, mode >> 24 & 1
    backwards = [reverse_bits(word) for word in reversed(words)]
    stored = _Sequence(backwards, constant(I32, 0), mode >> 25 & 127, mode & 0xFFFF)
    column, across = _on_grid(x, format.block[0], maximum(columns, 1))
    row, down = _on_grid(y, format.block[1], maximum(rows, 1))
    corner, both = row * columns + column, across * down + 8 >> 4
    places = corner, corner + 1, corner + columns, corner + columns + 1
    shares = 16 - across - down + both, across - both, down - both, both

    def plane(number: int) -> Value:
        parts = zip(places, shares, strict=True)
        weighed = (stored[(place << dual) + number] * share for place, share in parts)
        return reduce(Value.__add__, weighed) + 8 >> 4

    first = plane(0)
    second = Var(first)
    with when(any_lane(dual != 0)):
        second.value = select(dual != 0, plane(1), first)
    return [first, second.value]


def _interpolated(
    format: Format, number: Value, words: Sequence[Value]
) -> tuple[list[Value], Value]:
    """RGBA in 16 bits, and whether the texel is legal."""
    across, down = format.block
    y = divide(number, across, signed=False)
    x, scale = number - y * across, 2 if across * down < 31 else 1
    mode = Array(table(tables.block_modes(across, down)), np.int32)[words[0] & 0x7FF]
    count, dual = (words[0] >> 11 & 3) + 1, mode >> 24 & 1
    partition = _partition(words[0] >> 13 & 0x3FF, count, x * scale, y * scale)
    colours = _colours(words, count, partition, 128 - (mode >> 25 & 127))
    start, end = select(count == 1, 17, 29), colours.end - 2 * dual
    ranges = Array(table(tables.colour_ranges()), np.int32)
    described = ranges[128 * colours.pairs + maximum(end - start, 0)]
    integers, size = 2 * colours.pairs, described >> 4 & 7
    # Thirds and fifths, rounded up, of at most 18 * 8 bits.
    packed = select(size == 5, (8 * integers + 4) * 13108, (7 * integers + 2) * 21846) >> 16
    length = integers * (described & 15) + select(size == 1, 0, packed)
    stored = _Sequence(words, start, start + length, described)
    ends = _endpoints(colours.mode, [stored[2 * colours.first_pair + i] for i in range(8)])
    if format.numeric is Numeric.SRGB:
        ends = [each << 8 | 0x80 for each in ends]
    else:
        ends = [each * 257 for each in ends]
    weights, apart, rgba = _weights(format, words, mode, x, y), bit_field(words, end, 2), []
    for channel, (first, second) in enumerate(zip(ends[:4], ends[4:], strict=True)):
        weight = select(apart == channel, weights[1], weights[0])
        rgba.append(first + ((second - first) * weight + 32 >> 6))
    is_legal = (mode != 0) & (described != 0) & (count + dual < 5)
    return rgba, is_legal & (_HIGH_DYNAMIC_RANGE >> colours.mode & 1 == 0)


def _void_extent(words: Sequence[Value]) -> tuple[list[Value], Value]:
    """The one colour of such a block, and whether it is legal."""
    left, right, top, bottom = (
        bit_field(words[:2], constant(I32, 12 + 13 * i), 13) for i in range(4)
    )
    has_none = minimum(minimum(left, right), minimum(top, bottom)) == 0x1FFF
    is_legal = (words[0] & 0xE00 == 0xC00) & (has_none | (left < right) & (top < bottom))
    return [word >> shift & 0xFFFF for word in words[2:] for shift in (0, 16)], is_legal


def _half(value: Value) -> Value:
    """Of 65,536ths, rounded towards zero; but the largest is 1."""
    exact = to_float(select(value == 0xFFFF, 0x10000, value)) * 2.0**-16
    return resize(float_to_half(bitcast(to_bits(exact) & -0x2000, F32)), I32)


def decode(format: Format, number: Value, *words: Value) -> list[Value]:
    """Four bytes if it is sRGB, and else four half floats."""
    is_void = words[0] & 0x1FF == 0x1FC
    one_colour, is_legal_void = _void_extent(words)
    usual, is_legal = _interpolated(format, number, words)
    rgba = _either(
        select(is_void, is_legal_void, is_legal),
        _either(is_void, one_colour, usual),
        [constant(I32, each) for each in _MAGENTA],
    )
    if format.numeric is Numeric.SRGB:
        return [reduce(Value.__or__, (each >> 8 << 8 * i for i, each in enumerate(rgba)))]
    red, green, blue, alpha = map(_half, rgba)
    return [red | green << 16, blue | alpha << 16]
