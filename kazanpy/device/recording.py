"""Recording and submission."""

from collections.abc import Iterable
from functools import cache
from itertools import groupby
from typing import Any, Protocol

from kazanpy.deadline import time_limit
from kazanpy.device.calls import Dispatches
from kazanpy.device.commands import Command, Dispatch, RenderPass
from kazanpy.device.effort import is_light
from kazanpy.device.transfers import Transfer
from kazanpy.errors import UsageError
from kazanpy.forks import delaying_forks
from kazanpy.free_memory import within_memory
from kazanpy.jit.kernel import compile_times
from kazanpy.jit.tiers import quick_tier
from kazanpy.jit.workers import Watch

_FEWEST_IN_SERIES = 4
"""Fewer passes would not repay the compiling of its kernels."""


class Step(Protocol):
    def link(self) -> None:
        """Waits for the step's code. All steps have asked for theirs by then."""

    def run(self, watch: Watch) -> None: ...


class _Transfer:
    def __init__(self, command: Transfer) -> None:
        from kazanpy.device.executor.borrowing import CommandBuffer
        from kazanpy.device.stream.writer import Writer
        from kazanpy.device.transfers.encoding import encode_transfer

        encode_transfer(writer := Writer(), command)
        self._buffer = CommandBuffer(writer)

    def link(self) -> None:
        """The executor finds its own code."""

    def run(self, watch: Watch) -> None:
        from kazanpy.device.executor.borrowing import borrowed_queue

        with borrowed_queue() as queue:
            queue.run(self._buffer.handle.number, max(watch.deadline.seconds_left(), 1e-9))


def _step(command: Command) -> Step:
    """Only the kinds of command that a program uses are imported."""
    if isinstance(command, RenderPass):
        from kazanpy.device.render import RecordedPass

        return RecordedPass(command)
    if isinstance(command, Dispatch | Dispatches):
        from kazanpy.device.dispatch import RecordedDispatches

        return RecordedDispatches(command)
    return _Transfer(command)


def _is_small_pass(step: Step) -> bool:
    return getattr(step, "is_small", False)


def _joined(steps: list[Any], are_small_passes: bool) -> list[Step]:
    if not are_small_passes or len(steps) < _FEWEST_IN_SERIES:
        return steps
    from kazanpy.device.pass_series import PassSeries

    return [PassSeries(steps)]


class Recording:
    """Commands that have been checked and compiled. Submitting runs no Python for each draw."""

    def __init__(self, commands: Iterable[Command]) -> None:
        self._commands = list(commands)
        calls = [call for each in self._commands for call in getattr(each, "draws", [each])]
        pushed = [getattr(call, "push_constants", None) for call in calls]
        self._live = [each for each in pushed if isinstance(each, bytearray)]
        self._record()

    @within_memory
    @delaying_forks()
    def _record(self) -> None:
        commands, pushed = self._commands, b"".join(self._live)
        with compile_times() as self.compile_seconds, quick_tier(cache(lambda: is_light(commands))):
            self._steps = [
                step
                for is_small, steps in groupby(map(_step, commands), _is_small_pass)
                for step in _joined(list(steps), is_small)
            ]
            for step in self._steps:
                step.link()
        self._pushed = pushed

    @within_memory
    def submit(self, timeout: float | None = None) -> None:
        """Runs the commands in order, and returns when they are done. After a time-out or Ctrl-C,
        what they were writing is left part done."""
        watch = Watch(_checked(timeout))
        if b"".join(self._live) != self._pushed:
            self._record()
        for step in self._steps:
            step.run(watch)


def record(commands: Iterable[Command]) -> Recording:
    return Recording(commands)


def submit(commands: Iterable[Command], timeout: float | None = None) -> None:
    """The time-out covers compiling too."""
    with time_limit(_checked(timeout)):
        record(commands).submit()


def _checked(timeout: float | None) -> float | None:
    if timeout is not None and not timeout > 0:
        raise UsageError(f"a time-out is a number of seconds above zero, not {timeout}.")
    return timeout
