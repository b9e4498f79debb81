"""Recording and submission."""

from collections.abc import Iterable
from functools import cache
from typing import Protocol

from kazanpy.device.calls import Dispatches
from kazanpy.device.commands import Command, Dispatch, RenderPass
from kazanpy.device.effort import is_light
from kazanpy.errors import UsageError
from kazanpy.jit.kernel import compile_times
from kazanpy.jit.tiers import haste
from kazanpy.jit.workers import Watch


class Step(Protocol):
    def link(self) -> None:
        """Waits for the step's code. All steps have asked for theirs by then."""

    def run(self, watch: Watch) -> None: ...


def _step(command: Command) -> Step:
    """Only the kinds of command that a program uses are imported."""
    if isinstance(command, RenderPass):
        from kazanpy.device.render import RecordedPass

        return RecordedPass(command)
    if isinstance(command, Dispatch | Dispatches):
        from kazanpy.device.dispatch import RecordedDispatches

        return RecordedDispatches(command)
    from kazanpy.device.transfers_recording import RecordedTransfer

    with haste(None):  # one call of its kernel may cover a whole image
        return RecordedTransfer(command)


class Recording:
    """Commands that have been checked and compiled. Submitting runs no Python for each draw."""

    def __init__(self, commands: Iterable[Command]) -> None:
        commands = list(commands)
        with compile_times() as self.compile_seconds, haste(cache(lambda: is_light(commands))):
            self._steps = [_step(command) for command in commands]
            for step in self._steps:
                step.link()

    def submit(self, timeout: float | None = None) -> None:
        """Runs the commands in order, and returns when they are done. After a time-out or Ctrl-C,
        what they were writing is left part done."""
        if timeout is not None and not timeout > 0:
            raise UsageError(f"a time-out is a number of seconds above zero, not {timeout}.")
        watch = Watch(timeout)
        for step in self._steps:
            step.run(watch)


def record(commands: Iterable[Command]) -> Recording:
    return Recording(commands)


def submit(commands: Iterable[Command], timeout: float | None = None) -> None:
    record(commands).submit(timeout)
