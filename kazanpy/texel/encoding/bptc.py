"""BC6H and BC7: one texel from a block's four words, by the Khronos Data Format Specification.

Each lane may have a block of a different mode, so what a mode decides is data and not code.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

import numpy as np

from kazanpy.jit.graph.kinds import I32
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.control import Var, counting, loop
from kazanpy.jit.language.lanes import extract, mask_bits
from kazanpy.jit.language.memory import Array, stack, table
from kazanpy.jit.language.ops import absolute, minimum, select, shift_right_unsigned, trailing_zeros
from kazanpy.texel.encoding.block_tables import BC6H_LAYOUTS, PARTITIONS

_BC7_MODES = {  # a column for each mode
    "subsets": (3, 2, 3, 2, 1, 1, 1, 2),
    "partition": (4, 6, 6, 6, 0, 0, 0, 6),
    "rotation": (0, 0, 0, 0, 2, 2, 0, 0),
    "selection": (0, 0, 0, 0, 1, 0, 0, 0),
    "colour": (4, 6, 5, 7, 5, 7, 7, 5),
    "alpha": (0, 0, 0, 0, 6, 8, 7, 5),
    "parity": (2, 1, 0, 2, 0, 0, 2, 2),  # for each subset
    "index": (3, 3, 2, 2, 2, 2, 4, 2),
    "second index": (0, 0, 0, 0, 3, 2, 0, 0),
}


def bit_field(words: Sequence[Value], start: Value, count: Value | int) -> Value:
    """Under 32 bits from anywhere in a little-endian number."""
    low, high, *_ = padded = [*words, constant(I32, 0)]
    for i in range(1, len(words)):
        reached = start >= 32 * i
        low, high = select(reached, words[i], low), select(reached, padded[i + 1], high)
    # Shift counts wrap at 32, so ~start is 31 - start.
    return (shift_right_unsigned(low, start) | high << 1 << ~start) & (1 << count) - 1


@cache
def _texel_table() -> bytes:
    """By subset count, partition and texel: the subset, the anchors before, and whether it is one.
    Two bits each."""
    patterns = ["A" + "a" * 15] * 64 + PARTITIONS.split()
    entries = (
        "abc".index(letter.lower()) | sum(map(str.isupper, each[:i])) << 2 | letter.isupper() << 4
        for each in patterns
        for i, letter in enumerate(each)
    )
    return bytes(entries) + bytes(3)  # entries are loaded as words


class _Texel:
    """A texel's place in its block's partition."""

    def __init__(self, number: Value, subsets: Value, partition: Value) -> None:
        place = table(_texel_table()) + ((subsets - 1 << 10) + (partition << 4) + number)
        entry = place.load(I32)
        self.subset = entry & 3
        self._number, self._anchors_before, self._is_anchor = number, entry >> 2 & 3, entry >> 4 & 1

    def weight(self, words: Sequence[Value], start: Value, bits: Value) -> Value:
        """From 0 to 64, by the indices at `start`. An anchor's index lacks its top bit."""
        start += self._number * bits - self._anchors_before
        index = bit_field(words, start, bits - self._is_anchor)
        # 64 * index / (2^bits - 1), rounded.
        return index * select(bits == 2, 5461, select(bits == 3, 2341, 1092)) + 128 >> 8


def _interpolate(first: Value, second: Value, weight: Value) -> Value:
    return first + ((second - first) * weight + 32 >> 6)


def decode_bc7(number: Value, *words: Value) -> list[Value]:
    mode = trailing_zeros(words[0] | 0x80)
    subsets, partition, rotation, selection, colour, alpha, parity, index, second_index = (
        sum(bits << 4 * i for i, bits in enumerate(row)) >> 4 * mode & 15
        for row in _BC7_MODES.values()
    )
    header = words[0] >> mode + 1
    texel = _Texel(number, subsets, header & (1 << partition) - 1)
    rotated = header & (1 << rotation) - 1  # no mode has both a partition and a rotation
    swapped = header >> 2 & selection != 0

    widths, starts = [colour, colour, colour, alpha], [mode + 1 + partition + rotation + selection]
    for width in widths:
        starts.append(starts[-1] + 2 * subsets * width)
    parities = bit_field(words, starts[4] + texel.subset * parity, parity)
    low_bits, extra = (parities & 1, parities >> (parity >> 1)), minimum(parity, 1)

    indices = starts[4] + subsets * parity
    first = texel.weight(words, indices, index)
    second = texel.weight(words, indices + 16 * index - 1, second_index)
    second = select(second_index == 0, first, second)
    weights = [select(swapped, second, first)] * 3 + [select(swapped, first, second)]

    rgba = []
    for start, width, weight in zip(starts, widths, weights, strict=False):
        both = bit_field(words, start + 2 * texel.subset * width, 2 * width)
        ends = []
        for field, low_bit in zip((both & (1 << width) - 1, both >> width), low_bits, strict=True):
            byte = (field << extra | low_bit) << 8 - (width + extra)
            ends.append(byte | byte >> width + extra)
        rgba.append(_interpolate(ends[0], ends[1], weight))
    *rgb, opacity = *rgba[:3], select(alpha == 0, 255, rgba[3])
    word, last = constant(I32, 0), opacity
    for i, channel in enumerate(rgb):
        word |= select(rotated == i + 1, opacity, channel) << 8 * i
        last = select(rotated == i + 1, channel, last)
    return [select(words[0] & 0xFF == 0, 0, word | last << 24)]  # a zero byte is reserved


_RUN = np.dtype([(name, np.int32) for name in ("word", "shift", "mask", "endpoint", "position")])
"""Neighbouring bits of one word, and their place in one channel of one endpoint."""
_MODE = np.dtype([("bits", np.int32), ("run_count", np.int32), ("runs", _RUN, 32)])
"""`bits` has a byte each for the deltas of red, green and blue, and one for the endpoints."""


def _bits_of(fields: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Whose bit each bit of a block is."""
    for field in fields:
        name, *ends = field.split(":")
        last, first = map(int, ends)
        step = 1 if last >= first else -1
        yield from ((name, bit) for bit in range(first, last + step, step))


@cache
def _bc6h_modes() -> bytes:
    """A _MODE for each mode number. The reserved ones have no runs, and so decode to black."""
    modes = np.zeros(32, _MODE)
    modes["bits"] = 0x10101010
    for layout in BC6H_LAYOUTS.split(";"):
        number, *fields = layout.split()
        bits, runs = list(_bits_of(fields)), []
        places = [(name, at // 32, at - bit) for at, (name, bit) in enumerate(bits)]
        for (name, word, _), group in groupby(range(len(bits)), places.__getitem__):
            at, *rest = group
            if name[0] in "RGB":
                endpoint = 4 * "RGB".index(name[0]) + int(name[1])
                runs.append((word, at % 32, (2 << len(rest)) - 1, endpoint, bits[at][1]))
        widths = bytes(sum(name == each for name, _ in bits) for each in ("R1", "G1", "B1", "R0"))
        mode = modes[int(number)]
        mode["bits"], mode["run_count"] = int.from_bytes(widths, "little"), len(runs)
        mode["runs"][: len(runs)] = runs
    return modes.tobytes()


def _bc6h_fields(words: Sequence[Value], modes: Array, mode: Value) -> list[Value]:
    """The four endpoints of each channel as stored. The lanes of each mode take a turn."""
    count = mode.lanes
    vector = 4 * count
    block, fields = stack(4 * vector), stack(12 * vector)
    for i in range(12):
        (fields + i * vector).store(constant(I32, 0, count))
    for i, word in enumerate(words):
        (block + i * vector).store(word)
    left = Var(constant(I32, -1 if count == 32 else (1 << count) - 1))
    with loop() as turns:
        chosen = extract(mode, trailing_zeros(left.value))
        lanes = select(mode == chosen, -1, 0)
        with counting(0, modes[chosen].run_count) as turn:
            run = modes[chosen].runs[turn]
            bits = (block + run.word * vector).load(I32, count) >> run.shift & run.mask & lanes
            field = fields + run.endpoint * vector
            field.store(field.load(I32, count) | bits << run.position)
        left.value &= ~mask_bits(mode == chosen)
        turns.leave(left.value == 0)
    return [(fields + i * vector).load(I32, count) for i in range(12)]


def _extend_sign(x: Value, bits: Value) -> Value:
    return x << 32 - bits >> 32 - bits


def _unquantize(x: Value, bits: Value, signed: bool) -> Value:
    """The low `bits` of x, stretched to 16."""
    x = _extend_sign(x, bits) if signed else x & (1 << bits) - 1
    size = absolute(x) if signed else x
    wide = select(size == 0, 0, (size << 15) + 0x4000 >> bits - 1)
    wide = select(size >= (1 << bits - signed) - 1, 0xFFFF >> signed, wide)
    return select(bits == 16, x, select(x < 0, -wide, wide) if signed else wide)


def decode_bc6h(signed: bool, number: Value, *words: Value) -> list[Value]:
    """Three half floats."""
    mode = words[0] & select(words[0] & 2 == 0, 1, 31)
    modes, whole = Array(table(_bc6h_modes()), _MODE), mode & 3 == 3
    texel = _Texel(number, select(whole, 1, 2), words[2] >> 13 & 31)
    weight = texel.weight(words, select(whole, 65, 82), select(whole, 4, 3))
    fields, widths = _bc6h_fields(words, modes, mode), modes[mode].bits
    bits, halves = widths >> 24, []
    for channel in range(3):
        base, *others = fields[4 * channel :][:4]
        delta = widths >> 8 * channel & 0xFF
        # The others are offsets only where they are shorter.
        origin = select(delta == bits, 0, base)
        ends = [base, *(origin + _extend_sign(each, delta) for each in others)]
        first, second = (
            _unquantize(select(texel.subset == 0, ends[i], ends[i + 2]), bits, signed)
            for i in (0, 1)
        )
        x = _interpolate(first, second, weight)
        halves.append(absolute(x) * 31 >> 5 | x >> 31 & 0x8000 if signed else x * 31 >> 6)
    return [halves[0] | halves[1] << 16, halves[2]]
