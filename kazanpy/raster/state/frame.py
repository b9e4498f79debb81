"""A kernel's view of its worker, the pass and the draw."""

from collections.abc import Callable, Mapping

from kazanpy.jit.graph.kinds import I32, I64
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.control import return_if, when
from kazanpy.jit.language.memory import Array, Pointer, Record, stack, ticks
from kazanpy.jit.language.ops import below, bitcast, divide, resize
from kazanpy.raster.state.records import (
    DRAW,
    DYNAMIC,
    FRAME,
    MAX_VIEWPORTS,
    PRIMITIVES,
    PROGRAM,
    WORKER,
    Activity,
    Statistic,
)
from kazanpy.shader.context import Host
from kazanpy.shader.events import Channel
from kazanpy.shader.values import Data
from kazanpy.spirv.grammar import BuiltIn
from kazanpy.spirv.stage_kinds import StageKind

FULL = 1
"""What a kernel of the geometry phase returns if the arena has no room for its batch."""

_SLAB = 1 << 15
"""A worker reserves this much more than it needs, so that threads seldom meet at the counter."""


class Worker:
    def __init__(self, pointer: Pointer) -> None:
        self.pointer = pointer
        self.own = Record(pointer, WORKER)
        self.frame = Record(Record(pointer.as_steady(), WORKER).frame, FRAME)
        self.arena = Pointer(self.frame.arena.address)

    def draw(self, index: Value) -> Record:
        draw: Record = Array(self.frame.draws, DRAW)[resize(index, I64)]
        return draw

    @property
    def layer(self) -> Value:
        """Of the attachments, where the tile is."""
        layer: Value = self.own.layer + self.frame.view_index
        return layer

    def cancelled(self) -> Value:
        flag: Pointer = self.frame.cancel
        return flag.load_atomic(I32) != 0

    def switch(self, old: Activity, new: Activity) -> None:
        """Stops one activity's clock and starts another's, if the pass is being measured."""
        with when(~self.frame.batch_counts.is_null):
            now = ticks()
            self.own.ticks[int(old)] += now
            self.own.ticks[int(new)] -= now

    def allocate(self, size: Value) -> Value:
        """The offset of new arena memory. The kernel returns FULL if there is none."""
        own = self.own
        with when(below(own.slab_end - own.slab, size)):
            wanted = resize(size, I64) + _SLAB
            start = self.frame.at("arena_used").atomic("add", wanted)
            return_if(start + wanted > self.frame.arena_size, FULL)
            own.slab, own.slab_end = resize(start, I32), resize(start + wanted, I32)
        offset: Value = own.slab
        own.slab = offset + size
        return offset

    def host(self, draw: Record, kind: StageKind) -> Host:
        bindings = draw.bindings[kind.index]
        memory = bindings, draw.push_constants, self.frame.tables, self.frame.cancel
        return Host(*memory, channel=lambda: self.channel(draw))

    def channel(self, draw: Record) -> Channel:
        here, first = (bitcast(each.address, I64) for each in (draw.pointer, self.frame.draws))
        number = resize(divide(here - first, DRAW.itemsize), I32)
        return Channel(self.frame.receiver, number)

    def builtins(self) -> dict[BuiltIn, Callable[[], Data]]:
        """Those that every graphics stage has."""
        return {
            BuiltIn.ViewIndex: lambda: self.frame.view_index,
            BuiltIn.DeviceIndex: lambda: constant(I32, 0),
        }


def worker_of(workers: Pointer, thread: Value) -> Pointer:
    return workers + resize(thread, I64) * WORKER.itemsize


def tally(counts: Record, **amounts: Value) -> None:
    for name, amount in amounts.items():
        setattr(counts, name, getattr(counts, name) + resize(amount, I64))


def add_statistics(counters: Pointer, amounts: Mapping[Statistic, Value]) -> None:
    """Adds to a pipeline statistics query, unless its `counters` are null."""
    with when(~counters.is_null):
        for statistic, amount in amounts.items():
            (counters + int(statistic) * I64.size).atomic("add", resize(amount, I64))


def clipping_statistics(primitives: Value) -> dict[Statistic, Value]:
    """For what the last stage makes. Vulkan lets clipping count one out for each that comes in."""
    return {Statistic.CLIPPING_INVOCATIONS: primitives, Statistic.CLIPPING_PRIMITIVES: primitives}


def primitive_list(corners: int) -> Record:
    """A PRIMITIVES record on the stack, with room for this many corners."""
    return Record(stack((1 + corners) * PRIMITIVES["tags"].itemsize), PRIMITIVES)


def draw_at(pointer: Pointer) -> Record:
    return Record(pointer.as_steady(), DRAW)


def program_of(draw: Record) -> Record:
    return Record(draw.program, PROGRAM)


def dynamic_of(draw: Record) -> Record:
    return Record(draw.dynamic, DYNAMIC)


def viewport_at(draw: Record, index: Value) -> Record:
    """The index wraps, and may differ between lanes."""
    viewport: Record = dynamic_of(draw).viewports[index & MAX_VIEWPORTS - 1]
    return viewport
