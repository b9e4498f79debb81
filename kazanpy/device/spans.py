"""Which vertices and instances draws cover, where that is in buffers and so is read at each run."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.calls import rows_at
from kazanpy.device.kernels import lasting_kernel
from kazanpy.device.limits import check_total
from kazanpy.errors import UsageError
from kazanpy.jit.control import Var, counting, loop, when
from kazanpy.jit.kinds import I32, I64, INTEGERS, PTR
from kazanpy.jit.memory import ADDRESS, Array, Pointer
from kazanpy.jit.ops import resize
from kazanpy.jit.value import Value, constant
from kazanpy.jit.workers import Watch, run_parallel, thread_count
from kazanpy.raster.records import RUN
from kazanpy.raster.topology import primitive_count

_PIECE = 1 << 16
"""The most indices that a thread searches at once."""

_BYTES_PER_DRAW = 512
"""Its call, its record, and the arrays that they are worked out with."""

_SEARCH = np.dtype(
    [("indices", ADDRESS), ("marks", ADDRESS)]
    + [(name, np.int64) for name in ("index_size", "start", "end", "found")]
)


def _gather(addresses: Pointer, words: Pointer, count: Value) -> None:
    with counting(0, count) as i:
        Array(words, np.uint32)[i] = Array(addresses, ADDRESS)[i].load(I32)


def words_at(addresses: NDArray[Any]) -> NDArray[np.uint32]:
    addresses = np.ascontiguousarray(addresses)
    words = np.empty(addresses.shape, np.uint32)
    lasting_kernel(_gather, (PTR, PTR, I64))(addresses.ctypes.data, words.ctypes.data, words.size)
    return words


def _spread(counts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """With `counts[i]` things for each i: each thing's i, and its number among them."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]


def made_direct(calls: NDArray[Any]) -> NDArray[Any]:
    """Replaces each indirect DRAW_CALL with a call for each of its commands."""
    counts = np.where(calls["indirect"], calls["draws"], 1)
    if len(counted := calls["counter"].nonzero()[0]):
        counts[counted] = np.minimum(counts[counted], words_at(calls["counter"][counted]))
    words = np.where(calls["indices"], 5, 4)
    strides = np.where(calls["stride"], calls["stride"], 4 * words)
    # Dividing, since the product of a count and a stride may not fit.
    most = np.maximum((calls["room"] - 4 * words) // strides + 1, 0)
    wrong = (calls["indirect"] != 0) & ((counts < 0) | (strides < 0) | (counts > most))
    for at in wrong.nonzero()[0][:1]:
        raise UsageError(
            f"{counts[at]} indirect commands, {strides[at]} bytes apart, do not fit in a buffer "
            f"of {calls['room'][at]} bytes."
        )
    total = int(counts.sum())
    check_total(f"a pass of {total:,} draws", total * _BYTES_PER_DRAW)
    owners, numbers = _spread(counts)
    direct = rows_at(calls, owners)
    read = direct["indirect"].nonzero()[0]
    owners, numbers = owners[read], numbers[read]
    commands = direct["indirect"][read].view(np.int64) + numbers * strides[owners]
    # A command with no indices has no vertex offset, so its last word is read twice.
    places = np.minimum(np.arange(5), words[owners, None] - 1)
    direct["numbers"][read] = words_at(commands[:, None] + 4 * places)
    direct["draw_index"][read] = numbers
    return direct


def _search(searches: Pointer, count: Value, taken: Pointer) -> None:
    """A kernel: counts restarts, and lists up to `found` of them. Threads share the searches."""
    with loop() as turns:
        number = taken.atomic("add", constant(I64, 1))
        turns.leave(number >= count)
        search, found = Array(searches, _SEARCH)[number], Var(constant(I64, 0))
        indices, marks, room = search.indices, Array(search.marks, np.int64), search.found
        for size in (1, 2, 4):
            with when(search.index_size == size), counting(search.start, search.end) as i:
                index = (indices + i * size).load(INTEGERS[8 * size])
                with when(resize(index, I64, signed=True) == -1):
                    with when(found.value < room):
                        marks[found.value] = i
                    found.value += 1
        search.found = found.value


def _run_searches(searches: NDArray[Any], watch: Watch) -> None:
    kernel, taken = lasting_kernel(_search, (PTR, I64, PTR)), np.zeros(1, np.int64)
    arguments = searches.ctypes.data, len(searches), taken.ctypes.data
    threads = min(int((searches["end"] - searches["start"]).sum()) // (4 * _PIECE), thread_count())
    if threads > 1:
        run_parallel(lambda _: kernel(*arguments), threads, watch)
    else:
        kernel(*arguments)


def restart_runs(
    calls: NDArray[Any], shapes: NDArray[Any], watch: Watch
) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each call, a RUN for each stretch between restarts that has a primitive, and one that
    counts them. Also gives where each of those last ones is. A shape is a number of corners, a
    step and an index size."""
    vertices, first = calls["numbers"][:, 0], calls["numbers"][:, 2]
    present = np.minimum(vertices, calls["index_limit"] - first).clip(0) * (first >= 0)
    owners, pieces = _spread(-(-present // _PIECE))
    searches = np.zeros(len(owners), _SEARCH)
    searches["indices"] = (calls["indices"].view(np.int64) + first * shapes[:, 2])[owners]
    searches["index_size"], searches["start"] = shapes[owners, 2], pieces * _PIECE
    searches["end"] = np.minimum(searches["start"] + _PIECE, present[owners])
    _run_searches(searches, watch)

    # A mark is where a run ends. After a call's restarts come its own end, and an empty run.
    found = searches["found"]
    lengths = np.bincount(owners, found, len(calls)).astype(np.int64) + 2
    last = lengths.cumsum() - 1
    marks = np.zeros(last[-1] + 1, np.int64)
    searches["marks"] = marks.ctypes.data + 8 * (found.cumsum() - found + 2 * owners)
    _run_searches(searches, watch)
    marks[last - 1], marks[last] = vertices, -1

    starts = np.roll(marks, 1) + 1
    counts = primitive_count(marks - starts, *np.repeat(shapes[:, :2], lengths, axis=0).T)
    before = counts.cumsum() - counts
    before -= np.repeat(before[last + 1 - lengths], lengths)
    kept = counts > 0
    kept[last] = True
    runs = np.empty(np.count_nonzero(kept), RUN)
    runs["first_primitive"], runs["start"] = before[kept], starts[kept]
    return runs, kept.cumsum()[last] - 1
