"""Runs a function's blocks in order, with a mask of the lanes that are in each.

A branch on a uniform condition is a real branch. Otherwise both arms run, each under its own mask,
and a costly arm is skipped if no lane takes it. Nothing is masked until lanes meet again, at a
`Join`; so between joins, idle lanes compute garbage, and every operation must be harmless on it.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from kazanpy.errors import LimitError, SpirvError
from kazanpy.jit.control import Region, Var, block, loop, return_if, when
from kazanpy.jit.kinds import I32
from kazanpy.jit.lanes import any_lane
from kazanpy.jit.program import lane_count
from kazanpy.jit.value import FALSE, Value
from kazanpy.shader.context import Shader
from kazanpy.shader.graph import Graph, is_loop
from kazanpy.shader.instructions import execute
from kazanpy.shader.joins import Join
from kazanpy.shader.loops import Carried, LoopNotes
from kazanpy.shader.values import Data
from kazanpy.spirv.functions import switch_cases
from kazanpy.spirv.grammar import Op
from kazanpy.spirv.limits import MAX_NESTING
from kazanpy.spirv.module import Block, Function

MAX_DEPTH = 4 * MAX_NESTING
"""Of runs within runs. A construct takes up to three, and a branch with no merge takes one."""

_WORTH_SKIPPING = 24
"""A test and a branch that may mispredict cost about as much as this many SPIR-V instructions."""

_RETURN = 0
"""Stands for the label of a function's end. No id is zero."""

Next = int | None
"""The block that the current lanes go on to, or None if they have all gone to joins."""


class Flow:
    """What all the inlined calls of one entry point share."""

    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.graphs: dict[int, Graph] = {}
        self.notes: dict[tuple[int, ...], LoopNotes] = {}
        """By the calls that lead to a loop, and its header."""
        self.joins: list[Join] = []
        """The open ones, outermost first."""
        self.loop_depth = 0
        self.nesting = 0

    def call(
        self, function: Function, arguments: Sequence[Data], path: tuple[int, ...] = ()
    ) -> tuple[bool, Data]:
        """Tells whether any lane can return, and the result."""
        if function.id not in self.graphs:
            self.graphs[function.id] = Graph(self.shader.module, function)
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            self.shader.receive(parameter.result, argument)
        return _Call(self, function, path).run()


class _Call:
    def __init__(self, flow: Flow, function: Function, path: tuple[int, ...]) -> None:
        self._flow, self._shader, self._cells = flow, flow.shader, flow.shader.cells
        self._function, self._graph, self._path = function, flow.graphs[function.id], path
        self._joins: dict[int, Join] = {}
        self._exits: dict[int, int] = {}
        """The header of the loop that each open merge block ends."""
        self._turns: list[tuple[Value, Region]] = []
        """For each open loop, the lanes that began this turn."""

    def run(self) -> tuple[bool, Data]:
        entry = self._graph.blocks[self._graph.entry]
        local = frozenset(each.result for each in entry.body if each.op == Op.Variable)
        self._open(_RETURN)
        self._run(lambda: entry.label)
        returns = self._close(_RETURN, local) is not None
        return returns, self._take(self._function.id)

    def _take(self, key: int) -> Data:
        data, self._cells[key] = self._cells[key], None
        return data

    def _open(self, label: int) -> Join:
        join = self._joins[label] = Join(self._cells, self._shader.mask, self._flow.loop_depth)
        self._flow.joins.append(join)
        return join

    def _close(self, label: int, dead: frozenset[int] = frozenset()) -> Next:
        self._flow.joins.pop()
        mask = self._joins.pop(label).close(
            lambda key: key in dead or (label != _RETURN and self._graph.is_dead(key, label))
        )
        if mask is None:
            return None
        self._shader.mask = mask
        return label

    def _run(self, start: Callable[[], Next], checked: Value | None = None) -> None:
        """Runs on from a block until all the current lanes wait at joins. The mask `checked` needs
        no test for being empty."""
        flow, shader = self._flow, self._shader
        flow.nesting += 1
        if flow.nesting > MAX_DEPTH:
            raise LimitError(f"{shader.module.name} nests more than {MAX_NESTING} levels deep.")
        checked = shader.mask if checked is None else checked
        with block() as rest:
            label = start()
            while label is not None:
                if shader.mask is not checked and self._graph.cost[label] >= _WORTH_SKIPPING:
                    checked = shader.mask
                    rest.leave(~any_lane(checked))
                current = self._graph.blocks[label]
                label = self._loop(current) if is_loop(current) else self._block(current)
        flow.nesting -= 1

    def _block(self, current: Block) -> Next:
        shader = self._shader
        for phi in current.phis:
            shader.receive(phi.result, self._take(phi.result))
            shader.saw(phi)
        for instruction in current.body:
            if instruction.op != Op.FunctionCall:
                execute(shader, instruction)
                continue
            callee, *arguments = instruction.operands
            returns, result = self._flow.call(
                shader.module.functions[callee],
                [shader.carry(argument) for argument in arguments],
                (*self._path, instruction.result),
            )
            shader.receive(instruction.result, result)
            if not returns:
                return None
            shader.saw(instruction)
        joins = self._graph.joins.get(current.label)
        if not joins:
            return self._branch(current)
        for label in reversed(joins):
            self._open(label)
        outset = shader.mask
        self._run(lambda: self._branch(current))
        for label in joins[:-1]:
            if self._close(label) is not None:
                self._run(lambda label=label: label, outset)  # type: ignore[misc]
        return self._close(joins[-1])

    def _branch(self, source: Block) -> Next:
        shader, (op, operands) = self._shader, (source.terminator.op, source.terminator.operands)
        if op == Op.Branch:
            return self._follow(source, operands[0])
        if op in (Op.BranchConditional, Op.Switch, Op.ReturnValue):
            shader.saw(source.terminator)
        if op == Op.BranchConditional:
            condition = shader.value(operands[0])
            return self._split(source, [(condition, operands[1]), (~condition, operands[2])])
        if op == Op.Switch:
            selector = shader.value(operands[0])
            literals = switch_cases(shader.module, source.terminator)
            cases = [(selector == bits, label) for bits, label in literals]
            default = ~reduce(operator.or_, [condition for condition, _ in cases], FALSE)
            return self._split(source, [*cases, (default, operands[1])])
        if op in (Op.Return, Op.ReturnValue):
            if operands:
                self._cells[self._function.id] = shader.carry(operands[0])
            self._jump(_RETURN)
            return None
        if op != Op.Unreachable:
            execute(shader, source.terminator)
        for join in self._flow.joins:
            join.leaks = True
        return None

    def _split(self, source: Block, arms: list[tuple[Value, int]]) -> Next:
        """Exactly one arm's condition holds in each lane."""
        conditions: dict[int, Value] = {}
        for condition, label in arms:
            if condition.constant != 0:
                conditions[label] = conditions.get(label, FALSE) | condition
        if len(conditions) == 1:
            return self._follow(source, next(iter(conditions)))
        shader, checkpoint = self._shader, self._cells.checkpoint()
        outset, last = shader.mask, next(reversed(conditions))

        def run_arm(label: int, mask: Value) -> None:
            shader.mask = mask
            self._run(lambda: self._follow(source, label), outset)
            self._cells.restore(checkpoint)

        with block() as arms_end:
            for label, condition in conditions.items():
                if not condition.uniform:
                    run_arm(label, outset & condition)
                elif label == last:
                    run_arm(label, outset)
                else:
                    with when(condition):
                        run_arm(label, outset)
                        arms_end.leave()
        return None

    def _follow(self, source: Block, label: int) -> Next:
        shader = self._shader
        for phi in self._graph.blocks[label].phis:
            incoming = dict(zip(phi.operands[1::2], phi.operands[::2], strict=True))
            if source.label not in incoming:
                where = shader.module.where(phi)
                raise SpirvError(f"{where} has no value for its predecessor %{source.label}.")
            self._cells[phi.result] = shader.carry(incoming[source.label])
        if label not in self._joins:
            return label
        self._jump(label)
        return None

    def _jump(self, label: int) -> None:
        shader, flow, join = self._shader, self._flow, self._joins[label]
        if label in self._exits:
            # Each lane keeps the values of the turn on which it left.
            for id in self._graph.escaping.get(self._exits[label], ()):
                self._cells[-id] = shader.carry(id) if id in shader.values else None
        if join.arrive(shader.mask, flow.loop_depth):
            return
        for passed in reversed(flow.joins):
            if passed is join:
                break
            passed.leaks = True
        leaves_loop = label in self._exits or label == _RETURN
        if leaves_loop and self._turns and shader.mask is self._turns[-1][0]:
            self._turns[-1][1].leave()  # no lane is left in the loop

    def _loop(self, header: Block) -> Next:
        assert header.merge is not None
        shader, end = self._shader, header.merge.operands[0]
        notes = self._flow.notes.setdefault((*self._path, header.label), LoopNotes())
        escaping = self._graph.escaping.get(header.label, ())
        self._exits[end] = header.label
        # With no lanes, a uniform condition would be garbage, and the loop might never end.
        self._open(end).region.leave(~any_lane(shader.mask))
        outset, checkpoint = shader.mask, self._cells.checkpoint()
        edge_counts = [(join, len(join.edges)) for join in self._flow.joins]
        local_bytes = shader.local_bytes
        while True:
            for id in escaping:
                shader.values.pop(id, None)
            with block() as attempt:
                attempt.discarded = not self._try_loop(header, notes)
            if not attempt.discarded:
                break
            shader.mask, shader.local_bytes = outset, local_bytes
            self._cells.restore(checkpoint)
            for join, count in edge_counts:
                del join.edges[count:]
        del self._exits[end]
        following = self._close(end, frozenset(phi.result for phi in header.phis))
        for id in escaping:
            shader.receive(id, self._take(-id))
        return following

    def _try_loop(self, header: Block, notes: LoopNotes) -> bool:
        shader, flow = self._shader, self._flow
        carried = Carried(self._cells, notes)
        active = Var(shader.mask, lane_count()) if notes.divergent else None
        right = True
        flow.loop_depth += 1
        with loop() as turn:
            began = shader.mask = active.value if active else shader.mask
            carried.enter()
            self._turns.append((began, turn))
            self._open(header.label)
            self._run(lambda: self._block(header))
            self._turns.pop()
            if self._close(header.label) is None:
                turn.leave()
            else:
                right = carried.advance()
                if active:
                    active.value = shader.mask
                    turn.leave(~any_lane(shader.mask))
                elif shader.mask is not began:
                    right, notes.divergent = False, True
                return_if(shader.host.cancel.load_atomic(I32) != 0)
        flow.loop_depth -= 1
        return right
