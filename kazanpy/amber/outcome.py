"""What became of a script."""

from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from kazanpy.errors import KazanError


class ScriptError(KazanError):
    """A script is malformed."""


class ExpectationError(KazanError):
    """A buffer does not hold what a script expects."""


class Status(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    SKIP = "SKIP"


class Outcome(NamedTuple):
    status: Status
    reason: str = ""
    """Starts with the script's line, where there is one."""
    error: str = ""
    """The name of the exception's class."""
    seconds: float = 0.0
    inputs: frozenset[Path] = frozenset()
    """The files that it read."""
    images: tuple[tuple[str, bytes], ...] = ()
    """If they were asked for: how each file's name ends, and its contents."""
    checked: tuple[str, ...] = ()
    """In checked mode, what the shaders printed and their faults."""


class Place:
    """The line being parsed or run, so that an error from any layer can be given it."""

    def __init__(self) -> None:
        self.line = 0
