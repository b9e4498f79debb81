"""Vulkan calls that are converted once and made many times, as nearly as can be like C's."""

import ctypes
from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple


class Call(NamedTuple):
    name: str
    function: Any
    arguments: tuple[Any, ...]


def _play(calls: list[tuple[Any, tuple[Any, ...]]]) -> float:
    start = perf_counter()
    for function, arguments in calls:
        function(*arguments)
    return perf_counter() - start


class Tape:
    def __init__(self, calls: list[Call]) -> None:
        self.calls = calls
        self.names = [call.name for call in calls]
        self._calls = [(call.function, call.arguments) for call in calls]

    @cached_property
    def overhead(self) -> float:
        """The least time that the same calls take to a C function that only returns a flag."""
        idle = ctypes.cast(ctypes.pythonapi.Py_IsInitialized, ctypes.c_void_p).value
        calls = [(type(function)(idle), arguments) for function, arguments in self._calls]
        return min(_play(calls) for _ in range(5))

    def play(self) -> float:
        """Make the calls, and give the seconds inside them: the loop and ctypes are taken off."""
        return max(_play(self._calls) - self.overhead, 0.0)
