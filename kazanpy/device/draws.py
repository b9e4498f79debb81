"""Turns a pass's draws into the records that the rasterizer reads."""

from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.calls import (
    DRAW_CALL,
    MAX_COUNT,
    Draws,
    DrawState,
    addresses_of,
    renumbered,
    rows_at,
    stretches,
)
from kazanpy.device.commands import Draw
from kazanpy.device.memory import Keeper
from kazanpy.device.pipeline import GraphicsPipeline
from kazanpy.device.spans import made_direct, restart_runs
from kazanpy.device.tabulation import tabulate
from kazanpy.device.viewports import DynamicUse, dynamic_record, dynamic_records
from kazanpy.errors import LimitError, UsageError
from kazanpy.jit import tiers
from kazanpy.jit.target import current_target
from kazanpy.jit.workers import Watch
from kazanpy.raster.program import Program, Use
from kazanpy.raster.records import DRAW, RUN
from kazanpy.raster.state import Rect
from kazanpy.raster.targets import Targets
from kazanpy.raster.topology import primitive_count
from kazanpy.shader.bindings import Probes

_programs: WeakKeyDictionary[GraphicsPipeline, dict[Hashable, Program]] = WeakKeyDictionary()
"""So that recording the next frame chooses no kernels again."""

_SAME_FIELDS = (
    "bindings",
    "vertex_buffers",
    "indices",
    "dynamic",
    "push_constants",
    "draw_index",
)
"""Of a DRAW_CALL and a DRAW."""


def _program(state: DrawState, targets: Targets, batch: int, probes: Probes | None) -> Program:
    known = _programs.setdefault(state.pipeline, {})
    use = Use(state.index_size, state.query is not None, probes)
    key = state.stages, targets, use, batch, current_target()
    optimised = (*key, True) in known or not tiers.in_quick_tier()
    settings = state.stages, state.pipeline.state, targets, use, batch
    return known.get((*key, optimised)) or known.setdefault(
        (*key, optimised), Program(*settings, optimised=optimised)
    )


class _Rule(NamedTuple):
    """What a draw's record takes from its state. The first three are a shape for `restart_runs`."""

    corners: int
    step: int
    index_size: int
    restarts: bool
    batch_size: int
    program: int
    query: int

    @staticmethod
    def of(state: DrawState, program: Program) -> "_Rule":
        shape = program.shape.corners, program.shape.step, state.index_size
        restarts = state.index_size > 0 and state.pipeline.state.primitive_restart
        query = state.query.address if state.query else 0
        return _Rule(*shape, restarts, program.batch_size, program.address, query)


def _joined(parts: Sequence[Draws]) -> tuple[list[DrawState], NDArray[Any]]:
    """All the calls, and just the states that they use."""
    joined = bytearray().join([part.calls.view(np.uint8).data for part in parts])
    calls = np.frombuffer(joined, DRAW_CALL)
    states: list[DrawState] = []
    start = 0
    for part in parts:
        numbers = calls["state"][start : (start := start + len(part.calls))]
        used, places = renumbered(numbers)
        numbers[:] = places + len(states)
        states += [part.states[number] for number in used]
    return states, calls


class DrawList:
    """Each distinct state is worked out once, and the rest is done for all draws together."""

    def __init__(
        self,
        draws: Sequence[Draw | Draws],
        targets: Targets,
        area: Rect,
        largest_batch: int,
        probes: Probes | None = None,
    ) -> None:
        self._parts: list[Draws] = []
        for kind, group in groupby(draws, type):
            given: list[Any] = list(group)
            self._parts += given if kind is Draws else [tabulate(given, area)]
        self.states, self._calls = _joined(self._parts)
        self._calls["position"], self._area = np.arange(len(self._calls)), area
        self.programs = [_program(state, targets, largest_batch, probes) for state in self.states]
        """One for each state."""
        rules = list(map(_Rule.of, self.states, self.programs))
        self._rules = np.array(rules, np.int64).reshape(-1, len(_Rule._fields))
        self._has_indirect = np.count_nonzero(self._calls["indirect"]) > 0
        self._restarts = any(rule.restarts for rule in rules)
        self._keeper = Keeper()
        self._calls["dynamic"] = self._dynamic_addresses()
        reads_buffers = self._has_indirect or self._restarts
        self.fixed = None if reads_buffers else self._records(self._keeper, Watch())
        """The records, if they are the same at every run."""

    def _dynamic_addresses(self) -> NDArray[Any] | int:
        """Of each call's DYNAMIC record. Most passes have just one, which is kept for the next."""
        calls, area = self._calls, self._area
        uses: dict[DynamicUse, int] = {}
        numbers = []
        for state, program in zip(self.states, self.programs, strict=True):
            fixed = state.pipeline.state
            chooses = program.chooses_viewports or fixed.rasterizer_discard
            use = DynamicUse(state.dynamic, fixed.depth_clamp, program.fills, chooses)
            numbers.append(uses.setdefault(use, len(uses)))
        columns = [calls[name].tobytes() for name in ("viewport", "scissor")]
        viewport, scissor = firsts = [calls[name][:1].tobytes() for name in ("viewport", "scissor")]
        if len(uses) == 1 and columns == [each * len(calls) for each in firsts]:
            return self._keeper.address(dynamic_record(use, viewport, scissor, area))
        rows = np.array(numbers, np.intp)[calls["state"]], calls["viewport"], calls["scissor"]
        starts, stretch = stretches(*rows)
        own, viewports, scissors = (each[starts] for each in rows)
        records = dynamic_records(list(uses), own, viewports, scissors, area)
        return addresses_of(self._keeper.keep(records))[stretch]

    def records(self, keeper: Keeper, watch: Watch) -> NDArray[Any]:
        """One for each draw, and a last one that counts the batches. Indirect commands and
        restarts are read from their buffers now."""
        return self._records(keeper, watch) if self.fixed is None else self.fixed

    def calls(self) -> NDArray[Any]:
        """A DRAW_CALL for each of the records."""
        return made_direct(self._calls) if self._has_indirect else self._calls

    def _records(self, keeper: Keeper, watch: Watch) -> NDArray[Any]:
        calls = self.calls()
        records = np.zeros(len(calls) + 1, DRAW)
        if not len(calls):
            return records
        draws, rules = records[:-1], self._rules[calls["state"]]
        corners, step, index_size, restarts, size, draws["program"], draws["query"] = rules.T
        vertices, instances, first, vertex_offset, draws["first_instance"] = calls["numbers"].T
        counts = calls["numbers"][:, :2].view(np.uint64)  # so that a negative one is too large
        for number in (counts > MAX_COUNT).nonzero()[0][:1]:
            raise UsageError(
                f"draw {number} has {vertices[number]} vertices and {instances[number]} instances. "
                f"Each count must be from 0 to {MAX_COUNT}."
            )
        for name in _SAME_FIELDS:
            draws[name] = calls[name]
        draws["index_limit"] = np.minimum(calls["index_limit"], MAX_COUNT)
        draws["first"] = np.where(index_size, first, 0)
        draws["base_vertex"] = np.where(index_size, vertex_offset, first)
        primitives = primitive_count(vertices, corners, step)
        if self._restarts and len(some := restarts.nonzero()[0]):
            runs, last = restart_runs(rows_at(calls, some), rules[some, :3], watch)
            starts = np.append(0, last[:-1] + 1)
            draws["runs"][some] = keeper.address(runs) + starts * RUN.itemsize
            draws["run_count"][some] = last - starts
            primitives[some] = runs["first_primitive"][last]
        per_instance = -(-primitives // size)
        per_batch = np.maximum(size // np.maximum(primitives, 1), 1)
        draws["primitives"], draws["instances"] = primitives, instances
        draws["batches_per_instance"], draws["instances_per_batch"] = per_instance, per_batch
        records["first_batch"][1:] = (per_instance * -(-instances // per_batch)).cumsum()
        if records["first_batch"].min() < 0:  # Each term is under 2^62, so a wrap shows.
            raise LimitError("the draws of one pass have over 2^63 primitives. Check their counts.")
        return records
