"""Which vertices and instances a draw covers, where a buffer has a say in that."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.commands import Draw, IndexBuffer
from kazanpy.errors import UsageError
from kazanpy.raster.records import RUN
from kazanpy.raster.topology import Shape


class Span(NamedTuple):
    vertices: int
    instances: int
    first: int
    vertex_offset: int
    first_instance: int
    draw_index: int


def indirect_spans(draw: Draw) -> list[Span]:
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
        return []
    commands = np.ndarray((count, words), np.uint32, buffer.data, 0, (stride, 4))
    # A command with no indices has no vertex offset, so its last word is read twice.
    chosen = commands[:, [0, 1, 2, 3, -1]].tolist()
    return [Span._make([*command, index]) for index, command in enumerate(chosen)]


def restart_runs(indices: IndexBuffer, span: Span, shape: Shape) -> NDArray[Any]:
    """A RUN for each stretch between restarts that has a primitive, and one that counts them."""
    size, data = indices.index_size, indices.buffer.data
    values = data[: len(data) // size * size].view(f"u{size}")[span.first :][: span.vertices]
    restarts = np.flatnonzero(values == (1 << 8 * size) - 1)
    starts = np.append(0, restarts + 1)
    counts = shape.count(np.append(restarts, span.vertices) - starts)
    runs = np.zeros(np.count_nonzero(counts) + 1, RUN)
    runs["first_primitive"][1:], runs["start"][:-1] = (
        counts[counts > 0].cumsum(),
        starts[counts > 0],
    )
    return runs
