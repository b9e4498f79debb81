"""The time-out that is in force. It bounds compiling as well as running."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from kazanpy.errors import TimeLimitError


class Deadline(NamedTuple):
    end: float = math.inf
    timeout: float = math.inf

    def seconds_left(self) -> float:
        return max(self.end - time.monotonic(), 0.0)

    def check_compiling(self) -> None:
        if time.monotonic() >= self.end:
            raise TimeLimitError(
                f"shaders were still compiling after {self.timeout:g} s; "
                "make them smaller, or allow more time"
            )


_NEVER = Deadline()
_current: ContextVar[Deadline] = ContextVar("deadline", default=_NEVER)


def deadline(timeout: float | None = None) -> Deadline:
    """The one in force, or `timeout` seconds from now if that is sooner."""
    if timeout is None:
        return _current.get()
    return min(_current.get(), Deadline(time.monotonic() + timeout, timeout))


@contextmanager
def time_limit(timeout: float | None) -> Iterator[None]:
    token = _current.set(deadline(timeout))
    try:
        yield
    finally:
        _current.reset(token)
