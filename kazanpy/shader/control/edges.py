"""How lanes and values get from one block of a function to another."""

from collections import defaultdict
from collections.abc import Collection

from kazanpy.errors import SpirvError
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import Region
from kazanpy.shader.context import Shader
from kazanpy.shader.control.control_graph import Graph
from kazanpy.shader.control.joins import Join
from kazanpy.shader.memory.pointers import MemoryPointer
from kazanpy.shader.values import Data
from kazanpy.shader.variables.large_arrays import local_memory, stays_in_memory, store, view
from kazanpy.spirv.module import Block
from kazanpy.spirv.types import Type

RETURN = 0
"""Stands for the label of a function's end. No id is zero."""

MASK = 1 << 32
"""The cell that takes the mask into a `Meeting`. No id is as large."""

Next = int | None
"""The block that the current lanes go on to, or None if they have all gone to joins."""


class Nest:
    """The constructs that are open, through all the calls that are inlined into one function."""

    def __init__(self) -> None:
        self.joins: list[Join] = []
        """Outermost first."""
        self.loop_depth = 0

    def lose_lanes(self) -> None:
        """Some will not arrive at any of the joins."""
        for join in self.joins:
            join.leaks = True


class Edges:
    """Those of one call."""

    def __init__(self, shader: Shader, graph: Graph, nest: Nest) -> None:
        self.shader, self.graph, self.nest, self._cells = shader, graph, nest, shader.cells
        self._joins: dict[int, list[Join]] = defaultdict(list)
        """The open ones of each block. The last is the one that lanes arrive at."""
        self.exits: dict[int, Collection[int]] = {}
        """The open merge blocks of loops, with the ids that escape to each."""
        self.turns: list[tuple[Value, Region]] = []
        """For each open loop, the lanes that began this turn."""
        self._mailboxes: dict[int, MemoryPointer] = {}
        """The memory that takes large arrays to each phi, and to the caller."""

    def send(self, key: int, type: Type, id: int) -> None:
        """Gives a value to a phi, or to the caller."""
        if stays_in_memory(self.shader, type):
            store(self.shader, self._mailbox(key, type), self.shader.value(id))
        else:
            self._cells[key] = self.shader.carry(id)

    def collect(self, key: int, type: Type) -> Data:
        if stays_in_memory(self.shader, type):
            return view(self.shader, self._mailbox(key, type))
        return self.take(key)

    def _mailbox(self, key: int, type: Type) -> MemoryPointer:
        if key not in self._mailboxes:
            self._mailboxes[key] = local_memory(self.shader, type)
        return self._mailboxes[key]

    def take(self, key: int) -> Data:
        data, self._cells[key] = self._cells[key], None
        return data

    def open(self, label: int) -> Join:
        join = Join(self._cells, self.shader.mask, self.nest.loop_depth)
        self.nest.joins.append(join)
        self._joins[label].append(join)
        return join

    def close(self, label: int, dead: frozenset[int] = frozenset()) -> Next:
        self.nest.joins.pop()

        def is_dead(key: int) -> bool:
            unread = label != RETURN and self.graph.is_dead(key, label)
            return unread or key in dead or key == MASK

        mask = self._joins[label].pop().close(is_dead)
        if mask is None:
            return None
        self.shader.mask = mask
        return label

    def set_phis(self, source: Block, label: int) -> None:
        module = self.shader.module
        for phi in self.graph.blocks[label].phis:
            id = self.graph.incoming[phi.result].get(source.label)
            if id is None:
                where = module.where(phi)
                raise SpirvError(f"{where} has no value for its predecessor %{source.label}.")
            self.send(phi.result, module.types[phi.type_id], id)

    def follow(self, source: Block, label: int) -> Next:
        self.set_phis(source, label)
        if not self._joins.get(label):
            return label
        self.jump(label)
        return None

    def keep(self, ids: Collection[int]) -> None:
        """Each lane keeps the values of the turn on which it leaves."""
        for id in ids:
            self._cells[-id] = self.shader.carry(id) if id in self.shader.values else None

    def restore(self, ids: Collection[int]) -> None:
        for id in ids:
            self.shader.receive(id, self.take(-id))

    def jump(self, label: int) -> None:
        shader, nest, join = self.shader, self.nest, self._joins[label][-1]
        self.keep(self.exits.get(label, ()))
        if join.arrive(shader.mask, nest.loop_depth):
            return
        for passed in reversed(nest.joins):
            if passed is join:
                break
            passed.leaks = True
        leaves_loop = label in self.exits or label == RETURN
        if leaves_loop and self.turns and shader.mask is self.turns[-1][0]:
            self.turns[-1][1].leave()  # no lane is left in the loop
