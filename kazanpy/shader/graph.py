"""The shape of a function's control flow."""

from collections import defaultdict

from kazanpy.errors import SpirvError
from kazanpy.spirv.functions import successors
from kazanpy.spirv.grammar import Op
from kazanpy.spirv.module import Block, Function, Module

_HEAVY = 100
"""The cost of a loop, a call or an image look-up, where a plain instruction costs 1."""


def is_loop(block: Block) -> bool:
    return block.merge is not None and block.merge.op == Op.LoopMerge


def _declared(block: Block) -> list[int]:
    """The merge block, and a loop's continue target."""
    if block.merge is None:
        return []
    return [label for label in block.merge.operands[: 1 + is_loop(block)] if label != block.label]


class Graph:
    """A *join* is a block where lanes meet: it has several predecessors, or a header declares it.
    Its *owner* is its immediate dominator, counting declarations as edges. Running each owner's
    joins after it, in order, reaches every block once and only after all of its predecessors."""

    def __init__(self, module: Module, function: Function) -> None:
        self._module, self.blocks = module, function.blocks
        self.entry = next(iter(self.blocks))
        order, sources, back_edges = self._search()
        self._position = {label: i for i, label in enumerate(order)}
        self._owner: dict[int, int] = {}
        self.joins: dict[int, list[int]] = defaultdict(list)
        """By owner. A loop's merge block is left out."""
        self._loop_of: dict[int, int | None] = {self.entry: None}
        for label in order[1:]:
            self._place(label, sources[label])
        for source, header in back_edges:
            if header not in self._loops_round(source):
                where = module.where(self.blocks[source].terminator)
                raise SpirvError(f"{where} branches back to a block that does not head its loop.")
        self.cost = {label: self._own_cost(self.blocks[label]) for label in order}
        """Roughly how long a block and all that it dominates take to run."""
        for label in reversed(order[1:]):
            self.cost[self._owner[label]] += self.cost[label]
        self.escaping = self._escaping(order)
        """By loop header: the ids that the loop defines and that are used after it."""
        self._spans = self._number(order)
        self._births = self._find_births(order)

    def is_dead(self, variable: int, label: int) -> bool:
        """Whether a local variable is sure to be overwritten after a block starts, before any read.
        Without this, each way out of a loop would keep every temporary that was set before it."""
        birth = self._births.get(variable)
        return birth is not None and (birth == label or not self._dominates(birth, label))

    def _dominates(self, first: int, second: int) -> bool:
        return self._spans[second].start in self._spans[first]

    def _number(self, order: list[int]) -> dict[int, range]:
        """Numbers the blocks so that those which each dominates are a range, starting with it."""
        sizes = dict.fromkeys(order, 1)
        for label in reversed(order[1:]):
            sizes[self._owner[label]] += sizes[label]
        spans, free = {self.entry: range(len(order))}, {self.entry: 1}
        for label in order[1:]:
            start = free[self._owner[label]]
            spans[label], free[label] = range(start, start + sizes[label]), start + 1
            free[self._owner[label]] += sizes[label]
        return spans

    def _find_births(self, order: list[int]) -> dict[int, int | None]:
        """For each local variable, the block that stores all of it ahead of every other use."""
        body = self.blocks[self.entry].body
        local = {each.result for each in body if each.op == Op.Variable}
        births: dict[int, int | None] = {}
        for label in order:
            block = self.blocks[label]
            for instruction in (*block.phis, *block.body):
                for id in local.intersection(instruction.operands):
                    if id not in births:
                        stores = instruction.op == Op.Store and instruction.operands[0] == id
                        births[id] = label if stores else None
                    elif (birth := births[id]) and not self._dominates(birth, label):
                        births[id] = None
        return births

    def _search(self) -> tuple[list[int], dict[int, list[int]], list[tuple[int, int]]]:
        """Reverse post-order, which puts declared blocks after their constructs' bodies; the
        sources of the forward edges into each block; and the back edges."""

        def targets(label: int) -> list[int]:
            block = self.blocks[label]
            following = dict.fromkeys(successors(self._module, block.terminator))
            return [*following, *reversed(_declared(block))]

        finished: dict[int, None] = {}
        sources: dict[int, list[int]] = defaultdict(list)
        back_edges = []
        path = {self.entry: targets(self.entry)}
        while path:
            label, pending = next(reversed(path.items()))
            if not pending:
                finished[path.popitem()[0]] = None
                continue
            target = pending.pop()
            if target in path:
                back_edges.append((label, target))
                continue
            sources[target].append(label)
            if target not in finished:
                path[target] = targets(target)
        return list(reversed(finished)), sources, back_edges

    def _place(self, label: int, sources: list[int]) -> None:
        owner = sources[0]
        for other in sources[1:]:
            while owner != other:
                if self._position[owner] > self._position[other]:
                    owner = self._owner[owner]
                else:
                    other = self._owner[other]
        self._owner[label] = owner
        header = self.blocks[owner]
        ends_loop = is_loop(header) and _declared(header)[:1] == [label]
        self._loop_of[label] = owner if is_loop(header) and not ends_loop else self._loop_of[owner]
        if not ends_loop and (len(sources) > 1 or label in _declared(header)):
            self.joins[owner].append(label)

    def _loops_round(self, label: int) -> list[int]:
        loops = [label] if is_loop(self.blocks[label]) else []
        while (header := self._loop_of[label]) is not None:
            loops.append(label := header)
        return loops

    @staticmethod
    def _own_cost(block: Block) -> int:
        heavy = sum(
            each.op == Op.FunctionCall or Op.ImageSampleImplicitLod <= each.op <= Op.ImageWrite
            for each in block.body
        )
        extended = sum(each.op == Op.ExtInst for each in block.body)
        return len(block.body) + 8 * extended + _HEAVY * (heavy + is_loop(block))

    def _escaping(self, order: list[int]) -> dict[int, set[int]]:
        loops = {label: self._loops_round(label) for label in order}
        defined_in = {
            instruction.result: loops[label]
            for label in order
            if loops[label]
            for instruction in (*self.blocks[label].phis, *self.blocks[label].body)
            if instruction.result
        }
        escaping: dict[int, set[int]] = defaultdict(set)
        for label in order if defined_in else ():
            block = self.blocks[label]
            # A literal may pass for an id here. That only keeps a value that nothing reads.
            uses = [(id, label) for i in (*block.body, block.terminator) for id in i.operands]
            for phi in block.phis:
                uses += zip(phi.operands[::2], phi.operands[1::2], strict=True)
            for id, user in uses:
                for header in defined_in.get(id, ()):
                    if header not in loops.get(user, (header,)):
                        escaping[header].add(id)
        return escaping
