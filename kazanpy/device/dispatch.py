"""Dispatches, checked and compiled once so that they can run many times."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.calls import DISPATCH_CALL, Dispatches, addresses_of, renumbered
from kazanpy.device.commands import Dispatch
from kazanpy.device.descriptors import push_constant_bytes
from kazanpy.device.kernels import lasting_kernel
from kazanpy.device.listening import Receiver, Run, current_listener, receiving
from kazanpy.device.memory import Keeper, aligned_zeros
from kazanpy.device.resources import Buffer
from kazanpy.device.resources.tables import tables_address
from kazanpy.device.series import run_series, series_kernel
from kazanpy.device.tabulation import StageBinder
from kazanpy.errors import LimitError, UsageError
from kazanpy.jit.kernel import Kernel, cached_kernel
from kazanpy.jit.kinds import LANES
from kazanpy.jit.target import Target, current_target
from kazanpy.jit.workers import Watch, run_parallel, thread_count
from kazanpy.shader import compute
from kazanpy.shader.bindings import BoundStage
from kazanpy.shader.shared import shared_layout

MAX_GROUPS = ((1 << 31) - 1 - LANES, 65535, 65535)

_RUN_INVOCATIONS = 4096
"""A thread takes about this many at once, unless that would leave other threads idle."""


def _tabulated(command: Dispatch) -> Dispatches:
    keeper, groups, base, indirect = Keeper(), command.groups, command.base, 0
    if isinstance(groups, Buffer):
        if groups.size < 12:
            raise UsageError("an indirect dispatch needs a buffer of at least three uint32.")
        indirect, groups = keeper.keep(groups).address, (0, 0, 0)
    if len(groups) != 3 or len(base) != 3 or min(*groups, *base) < 0:
        raise UsageError(f"a dispatch takes three counts of workgroups, not {groups}.")
    _check_counts(np.array([groups], object), np.array([base], object))
    bound, table = StageBinder(keeper).bind(command.pipeline.stage, command.bindings)
    push = keeper.address(push_constant_bytes(command.push_constants))
    calls = np.array([(0, table, push, groups, base, indirect)], DISPATCH_CALL)
    return Dispatches([bound], calls, keeper)


def _check_counts(groups: NDArray[Any], base: NDArray[Any]) -> None:
    for at in (groups + base > MAX_GROUPS).nonzero()[0][:1]:
        counts = tuple(groups[at].tolist())
        raise LimitError(f"a dispatch of {counts} workgroups is past {MAX_GROUPS}.")


_SHADER_FIELDS = ("kernel", "subgroups", "shared_size", "frame_size")


class _Shader(NamedTuple):
    kernel: Kernel
    invocations: int
    subgroups: int
    shared_size: int
    takes_turns: bool

    def numbers(self) -> tuple[int, ...]:
        """_SHADER_FIELDS, then invocations. A kernel that is given no frame gives its size."""
        frame_size = self.kernel(*[0] * len(compute.COMPUTE)) if self.takes_turns else 0
        return self.kernel.address, self.subgroups, self.shared_size, frame_size, self.invocations


_shaders: WeakKeyDictionary[BoundStage, dict[Target, _Shader]] = WeakKeyDictionary()


def _shader(bound: BoundStage) -> _Shader:
    known, target, stage = _shaders.setdefault(bound, {}), current_target(), bound.stage
    if target not in known:
        known[target] = _Shader(
            cached_kernel(compute.compute, compute.COMPUTE, bound),
            math.prod(compute.workgroup_size(stage)),
            compute.subgroup_count(stage),
            shared_layout(stage).size,
            compute.takes_turns(stage),
        )
    return known[target]


class RecordedDispatches:
    def __init__(self, command: Dispatch | Dispatches) -> None:
        self._command = _tabulated(command) if isinstance(command, Dispatch) else command
        states, calls, _ = self._command
        self._given, self._listener = command, current_listener()
        if self._listener and self._listener.probes.checks:
            states = [replace(each, probes=self._listener.probes) for each in states]
        _check_counts(calls["groups"], calls["base"])
        used, self._shader_of_call = renumbered(calls["state"])
        self._shaders = [_shader(states[number]) for number in used]
        self._driver = lasting_kernel(compute.run_workgroups, compute.RUN_WORKGROUPS)
        if len(calls) > 1:
            series_kernel()  # so that it compiles meanwhile
        # An indirect dispatch starts a series, since those before it may write its counts.
        self._cuts = sorted({0, *calls["indirect"].nonzero()[0].tolist(), len(calls)})

    def link(self) -> None:
        calls = self._command.calls
        self._records = records = np.zeros(len(calls), compute.DISPATCH)
        numbers = np.array([each.numbers() for each in self._shaders])[self._shader_of_call]
        *columns, self._invocations = numbers.T
        for name, column in zip(_SHADER_FIELDS, columns, strict=True):
            records[name] = column
        for name in ("bindings", "push_constants", "base", "groups"):
            records[name] = calls[name]
        records["tables"] = tables_address()
        _ = self._driver.address
        self._shared_size = -(-int(records["shared_size"].max()) // 64) * 64
        self._frames_size = int((records["frame_size"] * records["subgroups"]).max())

    def run(self, watch: Watch) -> None:
        with receiving(self._listener, lambda: Run(self._given, *self._command[:2])) as receiver:
            self._run_all(watch, receiver)

    def _run_all(self, watch: Watch, receiver: Receiver | None) -> None:
        for start, end in pairwise(self._cuts):
            # A copy, since threads count in it and a recording may run on several queues at once.
            records = self._records[start:end].view(np.uint8).copy().view(compute.DISPATCH)
            if (indirect := self._command.calls["indirect"][start : start + 1])[0]:
                from kazanpy.device.spans import words_at

                groups = words_at(indirect.view(np.int64)[:, None] + (0, 4, 8)).astype(np.int64)
                _check_counts(groups, records["base"][:1])
                records["groups"][:1] = groups
            if receiver:
                records["receiver"], records["position"] = receiver.address, range(start, end)
            self._run(records, self._invocations[start:end], watch)

    def _run(self, records: NDArray[Any], size: NDArray[Any], watch: Watch) -> None:
        """`size` has the invocations in a workgroup. A *run* is the workgroups along x that a
        thread takes at once."""
        groups, threads = records["groups"].astype(np.int64), thread_count()
        run = np.maximum(np.minimum(_RUN_INVOCATIONS // size, groups.prod(1) // (16 * threads)), 1)
        run += -run % np.maximum(LANES // size, 1)  # workgroups that share a vector stay together
        records["run"], records["runs_across"] = run, (across := -(-groups[:, 0] // run))
        records["runs"], records["cancel"] = across * groups[:, 1] * groups[:, 2], watch.address
        threads = min(threads, int(records["runs"].max()))
        each = self._shared_size + self._frames_size + 64
        memory = [aligned_zeros(each, np.uint8) for _ in range(threads)]
        own = [(start := part.ctypes.data, start + self._shared_size) for part in memory]
        if len(records) > 1:
            run_series(self._driver.address, addresses_of(records), own, watch)
        else:
            run_parallel(lambda i: self._driver(records.ctypes.data, *own[i]), threads, watch)
