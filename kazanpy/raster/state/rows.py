"""Shaded vertices in the arena.

A vertex is some *rows* of four 32-bit words. Row 0 is its place on the screen, the last its clip
position, and those between hold its `Varyings`. Sixteen vertices form a group, stored a row at a
time, so that finding coverage touches no memory but row 0's.
"""

from collections.abc import Mapping, Sequence

from kazanpy.jit.graph.kinds import F32, I32, I64, LANES, PTR
from kazanpy.jit.graph.value import TRUE, Value, broadcast, constant
from kazanpy.jit.language.control import counting, return_if, when
from kazanpy.jit.language.lanes import all_lanes, extract, join, load_four_words, quad_lane, shuffle
from kazanpy.jit.language.memory import Array, Pointer, stack
from kazanpy.jit.language.ops import bitcast, resize
from kazanpy.jit.native.routines import family

ROW = 16
"""Bytes of one vertex's row."""
ROW_PITCH = ROW * LANES
WORD_PITCH = 4 * LANES
"""Bytes from one word to the next, where each is a vector, as `gather_rows` leaves them."""


def reference(start: Value, rows: Value, vertex: Value) -> Value:
    """Where a vertex lies, among groups that begin at `start`."""
    return start + (vertex >> 4) * (rows * ROW_PITCH) + (vertex & 15) * ROW


def store_row(group: Pointer, row: int | Value, words: Sequence[Value]) -> None:
    """One row of each of a group's vertices."""
    padded = [bitcast(broadcast(word, LANES), F32) for word in words]
    padded += [constant(F32, 0.0, LANES)] * (4 - len(padded))
    interleaved = shuffle(join(padded), [i % 4 * LANES + i // 4 for i in range(4 * LANES)])
    (group + row * ROW_PITCH).store(interleaved)


def store_rows(group: Pointer, rows: Mapping[int, Sequence[Value]], *, unrolled: bool) -> None:
    """Consecutive rows, by number. A transposition takes milliseconds to compile, so unless they
    are `unrolled` they all share one."""
    if unrolled or len(rows) < 2:
        for row, words in rows.items():
            store_row(group, row, words)
        return
    columns = Array(stack((max(rows) + 1) * ROW_PITCH), ("f4", (4, LANES)))
    for row, words in rows.items():
        for column, word in enumerate(words):
            columns[row][column] = bitcast(word, F32)
    with counting(min(rows), max(rows) + 1, once=True) as index:
        store_row(group, index, [columns[index][column].vector() for column in range(4)])


def load_columns(rows: Pointer) -> list[Value]:
    """The inverse of `store_row`, as I32."""
    words = rows.load(I32, 4 * LANES)
    return [shuffle(words, range(column, 4 * LANES, 4)) for column in range(4)]


@family((PTR, PTR, I32, PTR))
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
    with when(all_lanes(every == quad_lane(every, [0] * 4))):  # as when fragments come in quads
        sources = [base + resize(offsets[lane], I64) for lane in range(0, LANES, 4)]
        with counting(0, count) as row:
            quads = join([(source + row * ROW_PITCH).load(F32, 4) for source in sources])
            for column in range(4):
                columns[row][column] = quad_lane(quads, [column] * 4)
        return_if(TRUE)
    with counting(0, count) as row:
        for column, words in enumerate(load_four_words(base + row * ROW_PITCH, offsets)):
            columns[row][column] = bitcast(words, F32)
