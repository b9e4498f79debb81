"""Which blocks lie on every path to which others."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from kazanpy.spirv.functions import successors
from kazanpy.spirv.module import Function, Module


class Dominators:
    """Of the blocks that the first one reaches. Back edges are set aside, which is exact if each
    leads to a dominator of its source."""

    def __init__(self, edges: Mapping[int, Sequence[int]]) -> None:
        self.back_edges: list[tuple[int, int]] = []
        self.order, self.sources = self._search(edges)
        """Reverse post-order, and the sources of the forward edges into each block."""
        self.parent: dict[int, int] = {}
        position = {label: index for index, label in enumerate(self.order)}
        for label in self.order[1:]:
            # Latest first, so that a long chain of early exits is climbed only once.
            common, *others = sorted(self.sources[label], key=position.__getitem__, reverse=True)
            for other in others:
                while common != other:
                    if position[common] > position[other]:
                        common = self.parent[common]
                    else:
                        other = self.parent[other]
            self.parent[label] = common
        self._size = dict.fromkeys(self.order, 1)
        for label in reversed(self.order[1:]):
            self._size[self.parent[label]] += self._size[label]
        self._start, free = {self.order[0]: 0}, {self.order[0]: 1}
        for label in self.order[1:]:
            start = self._start[label] = free[self.parent[label]]
            free[label] = start + 1
            free[self.parent[label]] += self._size[label]

    def _search(self, edges: Mapping[int, Sequence[int]]) -> tuple[list[int], dict[int, list[int]]]:
        entry, sources = next(iter(edges)), defaultdict(list)
        finished: dict[int, None] = {}
        path = {entry: list(edges[entry])}
        while path:
            label, pending = next(reversed(path.items()))
            if not pending:
                finished[path.popitem()[0]] = None
            elif (target := pending.pop()) in path:
                self.back_edges.append((label, target))
            else:
                sources[target].append(label)
                if target not in finished:
                    path[target] = list(edges[target])
        return list(reversed(finished)), sources

    def reaches(self, label: int) -> bool:
        return label in self._start

    def dominates(self, first: int, second: int) -> bool:
        """`second` must be reachable."""
        start = self._start.get(first)
        return start is not None and 0 <= self._start[second] - start < self._size[first]


def branch_edges(module: Module, function: Function) -> dict[int, tuple[int, ...]]:
    """The distinct labels that each block may branch to."""
    return {
        label: tuple(dict.fromkeys(successors(module, block.terminator)))
        for label, block in function.blocks.items()
    }


def structural_dominators(function: Function, edges: Mapping[int, Sequence[int]]) -> Dominators:
    """With a header's declarations as edges too. They come after its construct's body in order."""
    return Dominators(
        {
            label: (*edges[label], *(to for to in block.declared[::-1] if to != label))
            for label, block in function.blocks.items()
        }
    )
