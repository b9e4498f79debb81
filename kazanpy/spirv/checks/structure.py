"""The rules of structured control flow."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from kazanpy.errors import SpirvError
from kazanpy.spirv.dominators import Dominators, branch_edges, structural_dominators
from kazanpy.spirv.functions import successors, switch_cases
from kazanpy.spirv.grammar import Op
from kazanpy.spirv.module import Block, Function, Instruction, Module

_BRANCHES_AFTER = {
    Op.LoopMerge: (Op.Branch, Op.BranchConditional),
    Op.SelectionMerge: (Op.BranchConditional, Op.Switch),
}


class _Place(NamedTuple):
    """The innermost constructs round a block. No id is zero, so zero means none."""

    header: int = 0
    loop: int = 0
    switch_end: int = 0  # only of a switch inside that loop
    depth: int = 0
    loops: int = 0


class Structure:
    """Making one checks a function's control flow."""

    def __init__(self, module: Module, function: Function) -> None:
        self._module, self._blocks = module, function.blocks
        edges = branch_edges(module, function)
        self.dominators = Dominators(edges)
        self._tree = tree = structural_dominators(function, edges)
        self.places = {tree.order[0]: _Place()}
        for label in tree.order[1:]:
            parent = tree.parent[label]
            is_merge = self._blocks[parent].declared[:1] == (label,)
            self.places[label] = self.places[parent] if is_merge else self._inside(parent)
        self._back_edges = set(tree.back_edges)
        self._closed_loops: set[int] = set()
        predecessors: dict[int, list[int]] = defaultdict(list)
        for label in tree.order:
            self._check_header(self._blocks[label])
        for label in tree.order:
            for target in edges[label]:
                self._check_edge(label, target)
                if self.dominators.reaches(label):
                    predecessors[target].append(label)
        for label, sources in predecessors.items():
            self._check_phis(self._blocks[label], sources)
        for phi in self._blocks[tree.order[0]].phis:
            self._fail(phi, "it cannot be in its function's first block")

    def _fail(self, instruction: Instruction, fault: str) -> NoReturn:
        raise SpirvError(f"{self._module.where(instruction)}: {fault}.")

    def _inside(self, label: int) -> _Place:
        """Where a block's terminator is, which for a header is inside its own construct."""
        block, place = self._blocks[label], self.places[label]
        if block.merge is None:
            return place
        if block.merge.op is Op.LoopMerge:
            return _Place(label, label, 0, place.depth + 1, place.loops + 1)
        end = block.merge.operands[0] if block.terminator.op is Op.Switch else place.switch_end
        return _Place(label, place.loop, end, place.depth + 1, place.loops)

    def _check_header(self, block: Block) -> None:
        branch = block.terminator
        if branch.op is Op.Switch:
            cases = switch_cases(self._module, branch)
            if len(dict(cases)) < len(set(cases)):
                self._fail(branch, "two of its cases have the same value")
        if block.merge is None:
            own = {
                to
                for to in successors(self._module, branch)
                if self._tree.parent.get(to) == block.label
            }
            if len(own) > 1:
                self._fail(branch, "it needs an OpSelectionMerge, to say where its paths meet")
            return
        if block.terminator.op not in _BRANCHES_AFTER[block.merge.op]:
            self._fail(block.merge, f"it cannot come before Op{block.terminator.op.name}")
        end, *continuing = block.declared
        if end == block.label or end in continuing:
            self._fail(block.merge, "its merge block is also its header or its continue target")
        for label in (end, *continuing):
            if label != block.label and self._tree.parent.get(label) != block.label:
                name = self._module.label(label)
                self._fail(block.merge, f"{name} is also reached or declared from outside it")

    def _check_edge(self, source: int, target: int) -> None:
        place, branch = self._inside(source), self._blocks[source].terminator
        name = self._module.label(target)
        exits = self._blocks[place.loop].declared if place.loop else ()
        if (source, target) in self._back_edges:
            if target != place.loop:
                self._fail(branch, f"it branches back to {name}, which does not head its loop")
            if not self._tree.dominates(exits[1], source):
                self._fail(branch, f"it branches back to {name} but skips the continue target")
            if target in self._closed_loops:
                self._fail(branch, f"it is the second branch back to {name}")
            self._closed_loops.add(target)
        if target == self._tree.order[0]:
            self._fail(branch, "it branches to its function's first block")
        own_end = self._blocks[place.header].declared[0] if place.header else 0
        is_exit = target in (own_end, place.switch_end, place.loop, *exits)
        if not is_exit and self.places[target].header != place.header:
            self._fail(branch, f"its branch to {name} enters or leaves a construct in the middle")

    def _check_phis(self, block: Block, sources: Sequence[int]) -> None:
        for phi in block.phis:
            parents = set(phi.operands[1::2])
            if len(parents) < len(set(zip(phi.operands[::2], phi.operands[1::2], strict=True))):
                self._fail(phi, "it has two values for one predecessor")
            for source in sources:
                if source not in parents:
                    name = self._module.label(source)
                    self._fail(phi, f"it has no value for its predecessor {name}")
