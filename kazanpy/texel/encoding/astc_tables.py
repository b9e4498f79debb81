"""What ASTC's decoder looks up, worked out by the rules of the Khronos Data Format Specification.

A sequence's integers each have some plain bits, and on top perhaps a digit in base 3 or 5. The
digits of a *group* of five or three integers are packed together.
"""

from functools import cache
from typing import NamedTuple

import numpy as np


class Encoding(NamedTuple):
    """Of the integers in one range."""

    base: int
    bits: int

    @property
    def group(self) -> int:
        return {1: 1, 3: 5, 5: 3}[self.base]

    def length(self, count: int) -> int:
        """Of a sequence, in bits."""
        return count * self.bits - (-count * {1: 0, 3: 8, 5: 7}[self.base] // self.group)


_ENCODINGS = sorted(
    (Encoding(base, bits) for base in (1, 3, 5) for bits in range(9) if 1 < base << bits <= 256),
    key=lambda each: each.base << each.bits,
)
_WEIGHT_RANGES, _LEAST_COLOUR_RANGE = 12, 4

# For 1 bit and up: the digit's multiplier, and the bits to add, where b is the integer's bit 1.
_COLOUR_RULES = {
    3: "204:0 93:b000b0bb0 44:cb000cbcb 22:dcb000dcb 11:edcb000ed 5:fedcb000f",
    5: "113:0 54:b0000bb00 26:cb0000cbc 13:dcb0000dc 6:edcb0000e",
}
_WEIGHT_RULES = {3: "50:0 23:b000b0b 11:cb000cb", 5: "28:0 13:b0000b0"}


def _words(values: list[int]) -> bytes:
    return np.array(values, np.int32).tobytes()


def _described(index: int, is_weight: bool) -> int:
    """A range: its plain bits, then from bit 4 its group's size, and from bit 8 its row of
    `unquantized`. It is never 0."""
    encoding = _ENCODINGS[index]
    return encoding.bits | encoding.group << 4 | index + is_weight * len(_ENCODINGS) << 8


def _grid(mode: int) -> tuple[int, int, int, int] | None:
    """A block mode's columns, rows, range of weights and second plane, unless it is reserved."""
    a, b, precise, dual = mode >> 5 & 3, mode >> 7 & 3, mode >> 9 & 1, mode >> 10
    if mode & 3:
        last = (b % 2 + 2, a + 2) if b > 1 else (a + 2, b + 6)
        size = [(b + 4, a + 2), (b + 8, a + 2), (a + 2, b + 8), last][mode >> 2 & 3]
    elif mode & 15 == 0 or (b == 3 and a > 1):
        return None
    else:
        size = [(12, a + 2), (a + 2, 12), (a + 6, (mode >> 9) + 6), (10, 6) if a else (6, 10)][b]
        precise, dual = (0, 0) if b == 2 else (precise, dual)
    return *size, 2 * (mode & 3 or mode >> 2 & 3) + (mode >> 4 & 1) - 2 + 6 * precise, dual


@cache
def block_modes(across: int, down: int) -> bytes:
    """A word for each: the weights' range, then from bit 16 the grid's columns and rows in four
    bits each, a bit for a second plane, and the weights' length. It is 0 if the mode is illegal."""
    entries = [0] * 2048
    for mode in range(2048):
        if grid := _grid(mode):
            columns, rows, index, dual = grid
            count = columns * rows << dual
            length = _ENCODINGS[index].length(count)
            if columns <= across and rows <= down and count <= 64 and 24 <= length <= 96:
                fields = columns | rows << 4 | dual << 8 | length << 9
                entries[mode] = _described(index, True) | fields << 16
    return np.array(entries, np.uint32).tobytes()


@cache
def colour_ranges() -> bytes:
    """For up to 16 pairs of integers, and under 128 bits: the widest range that fits, or 0."""
    entries = [0] * (17 * 128)
    for pairs in range(1, 10):
        for index in range(_LEAST_COLOUR_RANGE, len(_ENCODINGS)):
            for room in range(_ENCODINGS[index].length(2 * pairs), 128):
                entries[128 * pairs + room] = _described(index, False)
    return _words(entries)


def _trits(packed: int) -> tuple[int, ...]:
    if packed >> 2 & 7 == 7:
        rest, last = packed >> 5 << 2 | packed & 3, (2, 2)
    else:
        middle, top = packed >> 5 & 3, packed >> 7
        rest, last = packed & 31, (top, 2) if middle == 3 else (middle, top)
    low, middle, top = rest & 3, rest >> 2 & 3, rest >> 4
    if low == 3:
        return min(middle, 2), top, 2, *last
    return (low, 2, 2, *last) if middle == 3 else (low, middle, top, *last)


def _quints(packed: int) -> tuple[int, ...]:
    rest, last = packed & 31, packed >> 5
    if packed & 6 == 6:
        if last == 0:
            return 4, 4, 4 if packed & 1 else packed >> 3
        rest, last = packed & 0x19 | (3 - last) << 1, 4
    return (rest >> 3, 4, last) if rest & 7 == 5 else (rest & 7, rest >> 3, last)


@cache
def digits() -> bytes:
    """Three bits for each digit of a group: by 7 packed bits in base 5, then by 8 in base 3."""
    groups = [*map(_quints, range(128)), *map(_trits, range(256))]
    return _words([sum(digit << 3 * i for i, digit in enumerate(each)) for each in groups])


def _stretched(encoding: Encoding, value: int, width: int, rules: dict[int, str]) -> int:
    """An integer of a range, as one of `width` bits."""
    base, bits = encoding
    if base == 1:
        return int((f"{value:0{bits}b}" * width)[:width], 2)
    if bits == 0:
        return ((0, 32, 63) if base == 3 else (0, 16, 32, 47, 63))[value]
    multiplier, pattern = rules[base].split()[bits - 1].split(":")
    added = "".join(x if x == "0" else str(value >> "abcdef".index(x) & 1) for x in pattern)
    mirror = (value & 1) * ((2 << width) - 1)
    return (
        mirror & 1 << width - 1 | ((value >> bits) * int(multiplier) + int(added, 2) ^ mirror) >> 2
    )


@cache
def unquantized() -> bytes:
    """A row of 256 bytes for each range: colours up to 255, and then weights up to 64. Words may be
    loaded at any byte of a row."""
    rows = np.zeros((len(_ENCODINGS) + _WEIGHT_RANGES + 1, 256), np.uint8)
    for index, encoding in enumerate(_ENCODINGS):
        for value in range(encoding.base << encoding.bits):
            if index >= _LEAST_COLOUR_RANGE:
                rows[index, value] = _stretched(encoding, value, 8, _COLOUR_RULES)
            if index < _WEIGHT_RANGES:
                weight = _stretched(encoding, value, 6, _WEIGHT_RULES)
                rows[len(_ENCODINGS) + index, value] = weight + (weight > 32)
    return rows.tobytes()
