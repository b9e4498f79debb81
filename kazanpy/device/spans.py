"""Which vertices and instances a draw covers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.commands import Draw, IndexBuffer
from kazanpy.errors import UsageError
from kazanpy.raster.records import RUN
from kazanpy.raster.topology import Shape, primitive_count

MAX_COUNT = (1 << 31) - 1
_NUMBERS = ("vertices", "instances", "first", "vertex_offset", "first_instance")

SPAN = np.dtype([(name, np.int64) for name in ("state", "push_constants", *_NUMBERS, "draw_index")])


class SpanList:
    """The spans of a pass's draws, in order."""

    def __init__(self) -> None:
        self._parts: list[Any] = [[]]
        """Lists of direct draws' rows, with one draw that stands for many between each two."""
        self.has_indirect = False

    def add(self, draw: Draw, state: int, push_offset: int) -> None:
        if draw.indirect or draw.calls is not None:
            self._parts += [(draw, state, push_offset), []]
            self.has_indirect |= draw.calls is None
        else:
            self._parts[-1].append((
                state, push_offset, draw.count, draw.instance_count, draw.first,
                draw.vertex_offset, draw.first_instance, draw.draw_index,
            ))  # fmt: skip

    def read(self, push_constants: int) -> NDArray[Any]:
        """SPAN records. The draws' own push constants start at the address given."""
        try:
            rows = np.concatenate([self._rows(part, push_constants) for part in self._parts])
        except OverflowError:
            raise UsageError("a draw has a count or an offset that is far out of range.") from None
        spans = rows.view(SPAN)[:, 0]
        for number in np.flatnonzero((rows[:, 2:4].view(np.uint64) > MAX_COUNT).any(1))[:1]:
            raise UsageError(
                f"draw {number} has {spans[number]['vertices']} vertices and "
                f"{spans[number]['instances']} instances. "
                f"Each count must be from 0 to {MAX_COUNT}."
            )
        return spans

    def _rows(self, part: Any, push_constants: int) -> NDArray[np.int64]:
        if isinstance(part, list):
            rows = np.array(part, np.int64).reshape(-1, SPAN.itemsize // 8)
            rows[:, 1] += push_constants
            return rows
        draw, state, offset = part
        numbers = _indirect_numbers(draw) if draw.calls is None else draw.calls["numbers"]
        rows = np.zeros((len(numbers), SPAN.itemsize // 8), np.int64)
        rows[:, 0], rows[:, 2:7] = state, numbers
        if draw.calls is None:
            rows[:, 1], rows[:, 7] = push_constants + offset, np.arange(len(rows))
        else:
            first = draw.calls["push_constants"].ctypes.data
            rows[:, 1] = first + np.arange(len(rows)) * draw.calls.strides[0]
        return rows


def _indirect_numbers(draw: Draw) -> NDArray[np.uint32]:
    assert draw.indirect
    buffer, count, stride, counter = draw.indirect
    words = 5 if draw.index_buffer else 4
    if counter is not None:
        if counter.size < 4:
            raise UsageError(f"a draw's count buffer must hold a uint32, which {counter} cannot.")
        count = min(count, int.from_bytes(counter.data[:4].tobytes(), "little"))
    stride = stride or 4 * words
    if count < 0 or stride < 0 or (count and (count - 1) * stride + 4 * words > buffer.size):
        raise UsageError(
            f"{count} indirect commands, {stride} bytes apart, do not fit in {buffer}."
        )
    if not count:
        return np.zeros((0, len(_NUMBERS)), np.uint32)
    commands = np.ndarray((count, words), np.uint32, buffer.data, 0, (stride, 4))
    # A command with no indices has no vertex offset, so its last word is read twice.
    return commands[:, [0, 1, 2, 3, -1]]


def restart_runs(indices: IndexBuffer, span: np.void, shape: Shape) -> NDArray[Any]:
    """A RUN for each stretch between restarts that has a primitive, and one that counts them."""
    size, data = indices.index_size, indices.buffer.data
    values = data[: len(data) // size * size].view(f"u{size}")[span["first"] :][: span["vertices"]]
    restarts = np.flatnonzero(values == (1 << 8 * size) - 1)
    starts = np.append(0, restarts + 1)
    counts = primitive_count(
        np.append(restarts, span["vertices"]) - starts, shape.corners, shape.step
    )
    runs = np.zeros(np.count_nonzero(counts) + 1, RUN)
    runs["first_primitive"][1:], runs["start"][:-1] = (
        counts[counts > 0].cumsum(),
        starts[counts > 0],
    )
    return runs
