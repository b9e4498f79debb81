"""Input assembly: from a batch's indices to its distinct vertices and its triangles."""

from collections.abc import Callable

from kazanpy.jit.control import Var, call, counting
from kazanpy.jit.kinds import I32, I64, INTEGERS, LANES, PTR
from kazanpy.jit.lanes import LANE
from kazanpy.jit.memory import Pointer, Record, table
from kazanpy.jit.ops import below, minimum_unsigned, resize, select
from kazanpy.jit.value import Value, as_value, broadcast
from kazanpy.raster.frame import Worker, draw_at, program_of
from kazanpy.raster.records import CORNERS, VERTEX_CACHE
from kazanpy.raster.rows import ROW_PITCH, reference
from kazanpy.raster.state import Topology

_POSITIONS: dict[Topology, Callable[[Value], list[Value]]] = {
    Topology.TRIANGLE_LIST: lambda i: [3 * i, 3 * i + 1, 3 * i + 2],
    Topology.TRIANGLE_STRIP: lambda i: [i, i + 1 + (i & 1), i + 2 - (i & 1)],
    Topology.TRIANGLE_FAN: lambda i: [i + 1, i + 2, i & 0],
}
"""Where primitive i's corners are in the stream of vertices. The provoking vertex comes first."""

_SHARING = {
    Topology.TRIANGLE_LIST: (3, 0),
    Topology.TRIANGLE_STRIP: (1, 2),
    Topology.TRIANGLE_FAN: (1, 2),
}
"""Vertices for each primitive, and the further ones that the first needs."""


def primitive_count(topology: Topology, vertices: int) -> int:
    each, extra = _SHARING[topology]
    return max(vertices - extra, 0) // each


def _index(draw: Record, index_size: int, position: Value) -> Value:
    """Past the end of the buffer, indices are zero."""
    position = position + as_value(draw.first)
    if not index_size:
        return position
    at = draw.indices + resize(position, I64) * index_size
    safe = select(below(position, draw.index_limit), at.address, table(bytes(4)).address)
    return resize(Pointer(safe).load(INTEGERS[8 * index_size]), I32)


ASSEMBLE = (PTR, PTR, I32, I32, I32, I32)


def assemble(
    topology: Topology,
    index_size: int,
    worker_pointer: Pointer,
    draw_pointer: Pointer,
    first: Value,
    count: Value,
    first_instance: Value,
    instances: Value,
) -> Value:
    """A kernel: takes `count` primitives of some instances through the whole geometry phase."""
    worker, draw = Worker(worker_pointer), draw_at(draw_pointer)
    own, program = worker.own, program_of(draw)

    # The cache maps an index to its slot in the list of distinct ones. It is never cleared: a
    # stale slot is past the list's end or holds another index. A collision repeats a vertex.
    distinct = Var(0)
    with counting(0, count) as i:
        for corner, position in enumerate(_POSITIONS[topology](first + i)):
            index, end = _index(draw, index_size, position), distinct.value
            entry = own.cache.at(index & (VERTEX_CACHE - 1))
            own.vertex_indices[end] = index
            guess = minimum_unsigned(entry.load(I32), end)
            slot = select(own.vertex_indices[guess] == index, guess, end)
            entry.store(slot)
            own.slots[corner][i] = slot
            distinct.value = end + resize(slot == end, I32)

    vertices = distinct.value
    start = worker.allocate((vertices * instances + (LANES - 1) >> 4) * program.rows * ROW_PITCH)
    # Vectors run past the end of each instance, so the next must overwrite them, and the indices
    # that all instances copy must be read from elsewhere.
    with counting(0, vertices, LANES) as i:
        own.distinct[i] = own.vertex_indices.vector(i) + draw.vertex_offset
    with counting(0, instances) as instance:
        with counting(0, vertices, LANES) as i:
            at = instance * vertices + i
            own.vertex_indices[at] = own.distinct.vector(i)
            number = draw.first_instance + first_instance + instance
            own.instance_indices[at] = broadcast(number, LANES)
        with counting(0, count, LANES) as i:
            at = instance * count + i
            for corner in range(CORNERS):
                slot = instance * vertices + own.slots[corner].vector(i)
                own.assembled.corners[corner][at] = reference(start, program.rows, slot)
            own.assembled.tags[at] = first + i + LANE
    call(program.vertex, worker_pointer, draw_pointer, start, vertices * instances)
    triangles = own.assembled.pointer
    return call(
        program.setup, worker_pointer, draw_pointer, triangles, count * instances, returns=I32
    )
