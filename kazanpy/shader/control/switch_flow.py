"""Runs a wide switch: for all lanes at once if they agree, or else for one case at a time."""

from collections.abc import Callable, Sequence
from functools import partial

from kazanpy.jit.graph.program import without_hoisting
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import Var, block, loop
from kazanpy.jit.language.lanes import any_lane, extract, mask_bits
from kazanpy.jit.language.ops import trailing_zeros
from kazanpy.shader.control.edges import MASK, Edges, Next
from kazanpy.shader.control.joins import Meeting
from kazanpy.shader.control.steps import Steps
from kazanpy.shader.control.switches import WideSwitch, branch_tree
from kazanpy.spirv.module import Block


class SwitchFlow:
    def __init__(
        self, edges: Edges, header: Block, switch: WideSwitch, run: Callable[[Next], Steps[None]]
    ) -> None:
        """`run` goes on from a block until all the current lanes wait at joins."""
        self._edges, self._header, self._switch, self._run = edges, header, switch, run
        self._shader, self._cells = edges.shader, edges.shader.cells

    def run(self) -> Steps[Next]:
        shader, switch, nest, end = self._shader, self._switch, self._edges.nest, self._switch.end
        shader.saw(self._header.terminator)
        number = switch.number_of(shader.value(self._header.terminator.operands[0]))
        self._edges.open(end)
        if number.uniform:
            yield self._cases(number)
            return self._edges.close(end)
        waiting = Var(mask_bits(shader.mask))
        nest.loop_depth += 1
        with loop() as turns:
            turns.leave(waiting.value == 0)
            chosen = extract(number, trailing_zeros(waiting.value))
            shader.mask &= number == chosen
            waiting.value &= ~mask_bits(shader.mask)
            self._edges.open(end)  # within a turn, a case's `break` is a real branch
            yield self._cases(chosen)
            if self._edges.close(end):
                self._edges.keep(switch.escaping)
                self._edges.jump(end)
        nest.loop_depth -= 1
        following = self._edges.close(end)
        self._edges.restore(switch.escaping)
        return following

    def _cases(self, number: Value) -> Steps[None]:
        shader, outset, checkpoint = self._shader, self._shader.mask, self._cells.checkpoint()
        switch = self._switch

        def run_chain(position: int) -> Steps[None]:
            first, *rest = switch.chains[position]
            shader.mask = outset
            if rest:
                yield from self._fall_through([first, *rest], number, switch.numbers[first])
            else:
                yield self._run(self._edges.follow(self._header, first))
            done.leave()
            self._cells.restore(checkpoint)

        with block() as done, without_hoisting():
            yield branch_tree(number, [switch.numbers[c[0]] for c in switch.chains], run_chain)

    def _fall_through(self, labels: Sequence[int], number: Value, first: int) -> Steps[None]:
        """Starts at the case with the number, and goes on while any lane falls through."""
        shader, cells, depth = self._shader, self._cells, self._edges.nest.loop_depth
        with block() as chain:
            cells[MASK] = shader.mask
            entrances = [Meeting(cells, shader.mask, depth) for _ in labels][::-1]
            checkpoint = cells.checkpoint()

            def enter(position: int) -> None:
                self._edges.set_phis(self._header, labels[position])
                entrances[position].enter()
                cells.restore(checkpoint)

            yield branch_tree(number, range(first, first + len(labels)), enter)
            for position, label in enumerate(labels):
                entrances[position].close(partial(self._edges.graph.is_dead, label=label))
                shader.mask = cells[MASK]
                if label == labels[-1]:
                    yield self._run(label)
                    break
                outset, following = shader.mask, labels[position + 1]
                self._edges.open(following)
                yield self._run(label)
                if self._edges.close(following) is None:
                    chain.leave()
                    continue
                if shader.mask is not outset:
                    chain.leave(~any_lane(shader.mask))
                cells[MASK] = shader.mask
                entrances[position + 1].enter()
