"""Recording and submission."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from kazanpy.device.commands import Command, Dispatch, RenderPass
from kazanpy.device.dispatch import RecordedDispatch
from kazanpy.device.render import RecordedPass
from kazanpy.device.transfers_recording import PLANNERS, RecordedTransfer
from kazanpy.errors import UsageError
from kazanpy.jit.kernel import compile_times
from kazanpy.jit.workers import Watch


class Step(Protocol):
    def link(self) -> None:
        """Waits for the step's code. All steps have asked for theirs by then."""

    def run(self, watch: Watch) -> None: ...


_STEPS: dict[type, Callable[[Any], Step]] = {
    RenderPass: RecordedPass,
    Dispatch: RecordedDispatch,
    **dict.fromkeys(PLANNERS, RecordedTransfer),
}


class Recording:
    """Commands that have been checked and compiled. Submitting runs no Python for each draw."""

    def __init__(self, commands: Iterable[Command]) -> None:
        with compile_times() as self.compile_seconds:
            self._steps = [_STEPS[type(command)](command) for command in commands]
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
