"""Shaded vertices in the arena.

A vertex is some *rows* of four 32-bit words. Row 0 is its place on the screen, the last its clip
position, and those between hold the varyings that the fragment shader reads. Sixteen vertices form
a group, stored a row at a time, so that finding coverage touches no memory but row 0's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kazanpy.errors import LimitError
from kazanpy.jit.control import counting, return_if, when
from kazanpy.jit.kinds import F32, I32, I64, LANES, PTR
from kazanpy.jit.lanes import all_lanes, extract, join, shuffle, transpose
from kazanpy.jit.memory import Array, Pointer
from kazanpy.jit.ops import bitcast, resize
from kazanpy.jit.value import TRUE, Value, broadcast, constant
from kazanpy.raster.records import MAX_LOCATIONS
from kazanpy.spirv.interface import Interpolation
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import FloatType

ROW = 16
"""Bytes of one vertex's row."""
ROW_PITCH = ROW * LANES

Word = tuple[int, int]
"""A location and a component."""


@dataclass(frozen=True)
class Varyings:
    """The words that pass to the fragment shader, by interpolation. A row holds one kind only,
    so that clipping can treat it whole."""

    kinds: tuple[tuple[Word, ...], ...] = ((), (), ())

    @staticmethod
    def read_by(fragment: Stage | None) -> "Varyings":
        kinds: dict[Interpolation, list[Word]] = {kind: [] for kind in Interpolation}
        for slot in fragment.inputs.slots if fragment else ():
            if fragment and slot.variable in fragment.used_variables:
                if slot.location >= MAX_LOCATIONS:
                    raise LimitError(
                        f"input {slot} of {fragment.name} is past the last location, "
                        f"{MAX_LOCATIONS - 1}."
                    )
                smooth = isinstance(slot.scalar, FloatType) and slot.scalar.width < 64
                kind = slot.interpolation if smooth else Interpolation.FLAT
                kinds[kind] += [(slot.location, component) for component in slot.components]
        return Varyings(tuple(tuple(words) for words in kinds.values()))

    @cached_property
    def ends(self) -> list[int]:
        """The row after the last of each kind."""
        ends = [1]
        for words in self.kinds:
            ends.append(ends[-1] + -(-len(words) // 4))
        return ends[1:]

    @property
    def rows(self) -> int:
        return self.ends[-1] + 1

    @cached_property
    def places(self) -> dict[Word, tuple[int, int, Interpolation]]:
        """The row, column and interpolation of each word."""
        return {
            word: (start + i // 4, i % 4, kind)
            for kind, words, start in zip(Interpolation, self.kinds, [1, *self.ends], strict=False)
            for i, word in enumerate(words)
        }


def reference(start: Value, rows: Value, vertex: Value) -> Value:
    """Where a vertex lies, among groups that begin at `start`."""
    return start + (vertex >> 4) * (rows * ROW_PITCH) + (vertex & 15) * ROW


def store_row(group: Pointer, row: int, words: Sequence[Value]) -> None:
    """One row of each of a group's vertices."""
    padded = [bitcast(broadcast(word, LANES), F32) for word in words]
    padded += [constant(F32, 0.0, LANES)] * (4 - len(padded))
    interleaved = shuffle(join(padded), [i % 4 * LANES + i // 4 for i in range(4 * LANES)])
    (group + row * ROW_PITCH).store(interleaved)


def load_columns(rows: Pointer) -> list[Value]:
    """The inverse of `store_row`, as I32."""
    words = rows.load(I32, 4 * LANES)
    return [shuffle(words, range(column, 4 * LANES, 4)) for column in range(4)]


GATHER_ROWS = (PTR, PTR, I32, PTR)


def gather_rows(base: Pointer, references: Pointer, count: Value, out: Pointer) -> None:
    """A kernel: fetches the first rows of a vertex for each lane, and writes a vector for each
    word. Whole rows and a transposition take a third of the time of four gathers."""
    offsets, columns = Array(references, "i4"), Array(out, ("f4", (4, LANES)))
    every = offsets.vector()
    with when(all_lanes(every == extract(every, 0))):
        with counting(0, count) as row:
            source = base + offsets[0] + row * ROW_PITCH
            for column in range(4):
                columns[row][column] = (source + 4 * column).load(F32)
        return_if(TRUE)
    with counting(0, count) as row:
        start = base + row * ROW_PITCH
        loaded = [(start + resize(offsets[lane], I64)).load(F32, 4) for lane in range(LANES)]
        for column, values in enumerate(transpose([join(loaded[i::4]) for i in range(4)])):
            columns[row][column] = values
