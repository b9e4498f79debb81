"""Where commands go: to the device at once, or to the recording that is open."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from kazanpy import device
from kazanpy.api.arguments import number
from kazanpy.device.commands import Command
from kazanpy.errors import UsageError


class Call(NamedTuple):
    commands: Sequence[Command]
    source: Any
    """A pass's list of draws, what a dispatch has bound, or None for a transfer."""


_calls: ContextVar[list[Call] | None] = ContextVar("calls", default=None)


@contextmanager
def collecting(calls: list[Call] | None) -> Iterator[None]:
    token = _calls.set(calls)
    try:
        yield
    finally:
        _calls.reset(token)


def at_once() -> AbstractContextManager[None]:
    """For work whose result is needed now, even if a recording is open."""
    return collecting(None)


def is_recording() -> bool:
    return _calls.get() is not None


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and number("timeout", timeout) <= 0:
        raise UsageError(f"`timeout` must be above 0 seconds, not {timeout}")


def submit(commands: Sequence[Command], timeout: float | None = None) -> None:
    check_timeout(timeout)
    device.submit(commands, timeout=timeout)


def submit_or_record(
    commands: Sequence[Command], timeout: float | None = None, source: object = None
) -> None:
    if (calls := _calls.get()) is None:
        submit(commands, timeout)
    elif timeout is None:
        calls.append(Call(commands, source))
    else:
        raise UsageError("nothing runs while it is recorded, so give `timeout` to `run` instead")
