"""ETC2 and EAC: one texel from a block's words, by the Khronos Data Format Specification.

A block is a big-endian number of 64 bits, whose texels are in columns. Each lane may have a block
of a different mode, so every mode is worked out and one is selected.
"""

from collections.abc import Sequence

import numpy as np

from kazanpy.jit.graph.kinds import I32
from kazanpy.jit.graph.value import TRUE, Value, constant
from kazanpy.jit.language.memory import Array, table
from kazanpy.jit.language.ops import absolute, below, clamp, maximum, resize, select
from kazanpy.texel.encoding.bptc import bit_field

_SMALL_MODIFIERS = (2, 5, 9, 13, 18, 24, 33, 47)
_LARGE_MODIFIERS = (8, 17, 29, 42, 60, 80, 106, 183)
_DISTANCES = (3, 6, 11, 16, 23, 32, 41, 64)
_EAC_MODIFIERS = """
    258e 269c 147c 135c 257b 268a 367a 247a 1579 1479 1379 1469 2369 0129 3578 2468
"""
"""The four that each table has from 0 up, as hexadecimal digits. The rest are their complements."""


def _swapped(word: Value) -> Value:
    return word << 24 | (word & 0xFF00) << 8 | word >> 8 & 0xFF00 | word >> 24 & 0xFF


def _in_columns(number: Value) -> Value:
    return (number & 3) << 2 | number >> 2


def _bits(word: Value, *fields: tuple[int, int]) -> Value:
    """Fields, each given by its lowest bit and its width, joined with the first on top."""
    joined = constant(I32, 0)
    for lowest, width in fields:
        joined = joined << width | word >> lowest & (1 << width) - 1
    return joined


def _byte(field: Value, bits: int) -> Value:
    return field << 8 - bits | field >> 2 * bits - 8


def _one_of_eight(options: Sequence[int], index: Value) -> Value:
    low, high = (int.from_bytes(bytes(options[i : i + 4]), "little") for i in (0, 4))
    return select(index < 4, low, high) >> 8 * index & 0xFF


def _sums(high: Value) -> list[Value]:
    """Each channel's base plus its difference. The first to overflow names another mode."""
    return [_bits(high, (at + 3, 5)) + (high << 29 - at >> 29) for at in (24, 16, 8)]


def _halves(
    high: Value, number: Value, index: Value, differential: Value, opaque: Value
) -> list[Value]:
    """The modes of ETC1, where each half of the block has a colour to lighten or darken."""
    second = number & select(high & 1 == 0, 2, 8) != 0
    row = high >> select(second, 2, 5) & 7
    small = select(opaque, _one_of_eight(_SMALL_MODIFIERS, row), 0)
    size = select(index & 1 == 0, small, _one_of_eight(_LARGE_MODIFIERS, row))
    rgb = []
    for at, total in zip((24, 16, 8), _sums(high), strict=True):
        shared = _byte(select(second, total, _bits(high, (at + 3, 5))), 5)
        own = (high >> select(second, at, at + 4) & 15) * 17
        rgb.append(select(differential, shared, own) + select(index < 2, size, -size))
    return rgb


def _t_mode(high: Value, index: Value) -> list[Value]:
    first = _bits(high, (27, 2), (24, 2), (16, 8))
    colour = select(index == 0, first, _bits(high, (4, 12)))
    distance = _one_of_eight(_DISTANCES, _bits(high, (2, 2), (0, 1)))
    change = select(index & 1 == 0, 0, select(index == 1, distance, -distance))
    return [_bits(colour, (at, 4)) * 17 + change for at in (8, 4, 0)]


def _h_mode(high: Value, index: Value) -> list[Value]:
    first, second = _bits(high, (24, 7), (19, 2), (15, 3)), _bits(high, (3, 12))
    row = _bits(high, (2, 1), (0, 1)) << 1 | resize(first >= second, I32)
    colour, distance = select(index < 2, first, second), _one_of_eight(_DISTANCES, row)
    change = select(index & 1 == 0, distance, -distance)
    return [_bits(colour, (at, 4)) * 17 + change for at in (8, 4, 0)]


def _planar(high: Value, low: Value, number: Value) -> list[Value]:
    channels = (  # at the origin, four texels across, and four down
        (_bits(high, (25, 6)), _bits(high, (2, 5), (0, 1)), _bits(low, (13, 6))),
        (_bits(high, (24, 1), (17, 6)), _bits(low, (25, 7)), _bits(low, (6, 7))),
        (_bits(high, (16, 1), (11, 2), (7, 3)), _bits(low, (19, 6)), _bits(low, (0, 6))),
    )
    rgb, x, y = [], number & 3, number >> 2
    for corners, bits in zip(channels, (6, 7, 6), strict=True):
        origin, across, down = (_byte(each, bits) for each in corners)
        rgb.append(x * (across - origin) + y * (down - origin) + 4 * origin + 2 >> 2)
    return rgb


def decode_etc2(punch_through: bool, number: Value, *words: Value) -> list[Value]:
    """With `punch_through`, the bit that says a block is differential says that it is opaque."""
    (high, low), place = map(_swapped, words), _in_columns(number)
    index = low >> place + 15 & 2 | low >> place & 1
    differential, opaque = (TRUE, high & 2 != 0) if punch_through else (high & 2 != 0, TRUE)
    is_t, is_h, is_planar = (differential & ~below(total, 32) for total in _sums(high))
    modes = zip(
        _t_mode(high, index),
        _h_mode(high, index),
        _planar(high, low, number),
        _halves(high, number, index, differential, opaque),
        strict=True,
    )
    word = constant(I32, 0xFF << 24)
    for byte, (t, h, planar, halves) in enumerate(modes):
        channel = select(is_t, t, select(is_h, h, select(is_planar, planar, halves)))
        word |= clamp(channel, 0, 255) << 8 * byte
    return [select(opaque | (index != 2) | is_planar & ~is_t & ~is_h, word, 0)]


def _eac_modifier(number: Value, words: Sequence[Value]) -> tuple[Value, Value]:
    """The texel's, and the block's multiplier."""
    high, low = map(_swapped, words)
    index = bit_field([low, high], 45 - 3 * _in_columns(number), 3)
    rows = np.array([int(row[::-1], 16) for row in _EAC_MODIFIERS.split()], np.int32)
    size = Array(table(rows.tobytes()), np.int32)[high >> 16 & 15] >> 4 * (index & 3) & 15
    return select(index < 4, ~size, size), high >> 20 & 15


def decode_etc2_with_alpha(number: Value, *words: Value) -> list[Value]:
    modifier, multiplier = _eac_modifier(number, words[:2])
    alpha = clamp((words[0] & 0xFF) + modifier * multiplier, 0, 255)
    return [decode_etc2(False, number, *words[2:])[0] & 0xFFFFFF | alpha << 24]


def _eleven_bits(signed: bool, number: Value, words: Sequence[Value]) -> Value:
    """Stretched to 16."""
    modifier, multiplier = _eac_modifier(number, words)
    change = modifier * maximum(8 * multiplier, 1)
    if not signed:
        value = clamp(8 * (words[0] & 0xFF) + 4 + change, 0, 2047)
        return value << 5 | value >> 6
    value = clamp(8 * maximum(words[0] << 24 >> 24, -127) + change, -1023, 1023)
    size = absolute(value) << 5 | absolute(value) >> 5
    return select(value < 0, -size, size) & 0xFFFF


def decode_eac(signed: bool, number: Value, *words: Value) -> list[Value]:
    word = constant(I32, 0)
    for i in range(0, len(words), 2):
        word |= _eleven_bits(signed, number, words[i : i + 2]) << 8 * i
    return [word]
