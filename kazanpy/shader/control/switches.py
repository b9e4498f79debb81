"""Switches with too many cases to test one by one.

The cases are numbered. A table turns the selector into a number, and a tree of branches leads to
that number's code. Lanes with different numbers take turns.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kazanpy.jit.graph.kinds import I32, I64
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.control import when
from kazanpy.jit.language.memory import Array, table
from kazanpy.jit.language.ops import below, minimum, resize, select
from kazanpy.shader.control.control_graph import Graph
from kazanpy.shader.control.steps import Steps
from kazanpy.shader.variables.array_uses import used_ids
from kazanpy.spirv.functions import switch_cases
from kazanpy.spirv.grammar import Op
from kazanpy.spirv.module import Block, Module

MOST_TESTED = 128
"""Cases. Up to here, testing all lanes against each is as fast as taking turns."""


class WideSwitch(NamedTuple):
    chains: Sequence[Sequence[int]]
    """The labels of the cases. Each falls through to the next in its chain."""
    numbers: Mapping[int, int]
    """By label, counting along the chains."""
    literals: Mapping[int, int]
    """The label that each selects."""
    default: int
    end: int
    escaping: Sequence[int]
    """The ids that its cases define and that are used after it."""

    def number_of(self, selector: Value) -> Value:
        """A binary search without branches."""
        wide = selector.kind is I64
        selector, keys = resize(selector, I64 if wide else I32), sorted(self.literals)
        literals = _table(keys, np.uint64 if wide else np.uint32)
        numbers = _table([self.numbers[self.literals[key]] for key in keys], np.uint32)
        found = constant(I32, 0)
        for bit in reversed(range(len(keys).bit_length())):
            probe = minimum(found + (1 << bit), len(keys) - 1)
            found = select(below(selector, literals[probe]), found, probe)
        return select(literals[found] == selector, numbers[found], self.numbers[self.default])


def _table(numbers: Sequence[int], dtype: type[np.unsignedinteger]) -> Array:
    array = np.array(numbers, dtype)
    return Array(table(array.tobytes()), f"i{array.itemsize}")


def branch_tree(
    number: Value, starts: Sequence[int], leaf: Callable[[int], Steps[None] | None], first: int = 0
) -> Steps[None]:
    """Runs the leaf at the position of the last start that is not above the number. Every leaf
    but the last must end in a jump."""
    while len(starts) > 1:
        half = len(starts) // 2
        with when(number < starts[half]):
            yield branch_tree(number, starts[:half], leaf, first)
        starts, first = starts[half:], first + half
    yield from leaf(first) or ()


def wide_switch(module: Module, graph: Graph, header: Block) -> WideSwitch | None:
    """None for another kind of branch, a small switch, or one whose cases are tangled."""
    switch = header.terminator
    if (
        switch.op is not Op.Switch
        or not header.merge
        or len(switch.operands) <= 2 + 2 * MOST_TESTED
    ):
        return None
    literals, end = dict(switch_cases(module, switch)), header.declared[0]
    labels = dict.fromkeys([*literals.values(), switch.operands[1]])
    case_of: dict[int, int] = {}
    for label, owner in graph.owners.items():
        if owner in case_of:
            case_of[label] = case_of[owner]
        elif owner == header.label and label != end:
            case_of[label] = label
    following: dict[int, int] = {}
    for label in graph.joins[header.label]:
        sources = {case_of.get(each) for each in graph.sources[label]} - {None, label}
        if label == end or (label in labels and not sources):
            continue
        if label not in labels or (source := sources.pop()) in following or sources or not source:
            return None
        following[source] = label
    users = _users_outside(graph, case_of)
    if not all(graph.dominates(end, user) for each in users.values() for user in each):
        return None
    fallen_into = set(following.values())
    chains = [[label] for label in labels if label not in fallen_into]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    numbers = {label: n for n, label in enumerate(each for chain in chains for each in chain)}
    return WideSwitch(chains, numbers, literals, switch.operands[1], end, list(users))


def _users_outside(graph: Graph, inside: Mapping[int, int]) -> dict[int, list[int]]:
    """For the ids that some blocks define, the other blocks that use them."""
    blocks = [graph.blocks[label] for label in inside]
    defined = {each.result for block in blocks for each in (*block.phis, *block.body)}
    users: dict[int, list[int]] = defaultdict(list)
    for label in graph.owners:
        if label not in inside:
            block = graph.blocks[label]
            uses = [(id, label) for i in (*block.body, block.terminator) for id in used_ids(i)]
            for phi in block.phis:
                uses += zip(phi.operands[::2], phi.operands[1::2], strict=True)
            for id, user in uses:
                if id in defined and user not in inside:
                    users[id].append(user)
    return users
