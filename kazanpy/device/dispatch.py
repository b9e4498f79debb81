"""A dispatch, checked and compiled once so that it can run many times."""

import math

import numpy as np

from kazanpy.device.addresses import ADDRESS_TABLE
from kazanpy.device.commands import Dispatch
from kazanpy.device.descriptors import Binder, push_constant_bytes
from kazanpy.device.memory import Keeper, aligned_zeros
from kazanpy.device.resources import Buffer
from kazanpy.errors import LimitError, UsageError
from kazanpy.jit.kernel import cached_kernel
from kazanpy.jit.kinds import LANES
from kazanpy.jit.workers import Watch, run_parallel, thread_count
from kazanpy.shader import compute
from kazanpy.shader.shared import shared_layout

MAX_GROUPS = ((1 << 31) - 1 - LANES, 65535, 65535)

_RUN_INVOCATIONS = 4096
"""A thread takes about this many at once, unless that would leave other threads idle."""


class RecordedDispatch:
    def __init__(self, command: Dispatch) -> None:
        self._command, self._keeper, stage = command, Keeper(), command.pipeline.stage
        if not isinstance(command.groups, Buffer):
            self._groups()
        elif command.groups.size < 12:
            raise UsageError("an indirect dispatch needs a buffer of at least three uint32.")
        table = Binder(self._keeper).bind(stage, command.bindings)
        self._record = record = np.zeros((), compute.DISPATCH)
        record["descriptors"], record["addresses"] = table.address, ADDRESS_TABLE
        record["push_constants"] = self._keeper.address(push_constant_bytes(command.push_constants))
        record["subgroups"] = compute.subgroup_count(stage)
        record["shared_size"] = shared_layout(stage).size
        self._kernel = cached_kernel(compute.compute, compute.COMPUTE, table.bound)
        self._driver = cached_kernel(compute.run_workgroups, compute.RUN_WORKGROUPS)

    def link(self) -> None:
        self._record["kernel"], _ = self._kernel.address, self._driver.address
        if compute.takes_turns(self._command.pipeline.stage):
            self._record["frame_size"] = self._kernel(*[0] * len(compute.COMPUTE))

    def _groups(self) -> list[int]:
        given, base = self._command.groups, self._command.base
        groups = given.data[:12].view(np.uint32).tolist() if isinstance(given, Buffer) else given
        if len(groups) != 3 or len(base) != 3 or min(*groups, *base) < 0:
            raise UsageError(f"a dispatch takes three counts of workgroups, not {groups}.")
        if any(b + n > most for b, n, most in zip(base, groups, MAX_GROUPS, strict=True)):
            raise LimitError(f"a dispatch of {tuple(groups)} workgroups is past {MAX_GROUPS}.")
        return [int(each) for each in groups]

    def run(self, watch: Watch) -> None:
        groups, threads = self._groups(), thread_count()
        if not math.prod(groups):
            return
        size = math.prod(compute.workgroup_size(self._command.pipeline.stage))
        run = max(min(_RUN_INVOCATIONS // size, math.prod(groups) // (16 * threads)), 1)
        run += -run % max(LANES // size, 1)  # workgroups that share a vector stay together
        record = self._record.copy()
        record["cancel"], record["base"], record["groups"] = (
            watch.address,
            self._command.base,
            groups,
        )
        record["run"], record["runs_across"] = run, (across := -(-groups[0] // run))
        record["runs"] = runs = across * groups[1] * groups[2]
        shared = int(record["shared_size"]) + -int(record["shared_size"]) % 64
        each = shared + int(record["frame_size"]) * int(record["subgroups"]) + 64
        memory = [aligned_zeros(each, np.uint8) for _ in range(min(threads, runs))]

        def work(index: int) -> None:
            start = memory[index].ctypes.data
            self._driver(record.ctypes.data, start, start + shared)

        run_parallel(work, len(memory), watch)
