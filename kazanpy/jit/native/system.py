"""All that native code asks of the operating system: memory, a clock, and sleeping on a word.

Cached code cannot hold addresses, so it calls through a SYSTEM record. On Linux that leads straight
to the C library. Elsewhere, Python stands in for the calls that are Linux's own. The code of a
shared library imports the same functions.
"""

import ctypes
import platform
import sys
import threading
import time
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.jit.graph.kinds import I32, I64, PTR
from kazanpy.jit.graph.value import Operand, Value, as_value, constant
from kazanpy.jit.language.control import call
from kazanpy.jit.language.memory import ADDRESS, Array, Pointer, Record, stack
from kazanpy.jit.language.ops import divide, resize
from kazanpy.jit.language.records import record
from kazanpy.jit.language.symbols import imported
from kazanpy.jit.running.workers import usable_cpus

_FUNCTIONS = (
    "realloc",
    "calloc",
    "free",
    "syscall",
    "clock_gettime",
    "sched_yield",
    "sched_getcpu",
)
SYSTEM = record(**dict.fromkeys(_FUNCTIONS, ADDRESS), futex=np.int64, spin=np.int64)

SECOND = 10**9
_FUTEX_NUMBERS = {"x86_64": 202, "aarch64": 98}
_FUTEX_WAIT, _FUTEX_WAKE = 0, 1  # the forms that work between processes
MONOTONIC, MONOTONIC_RAW = 1, 4
"""Clocks. The rate of the second is never adjusted."""
_EVERYONE = (1 << 31) - 1
_SPIN = 50_000
"""Nanoseconds for which a thread keeps looking before it sleeps, if there is another core for the
thread that it waits for. Waking a sleeper takes tens of microseconds, which is as long as a small
frame. It does not give way meanwhile: on a busy machine that costs a whole time slice, where a
sleeper is let back in at once."""


def wide(number: Operand) -> Value:
    """An unsigned number, as an I64."""
    return resize(as_value(number, I64), I64)


class Imports:
    """Stands for a SYSTEM record, in the code of a shared library."""

    def __init__(self, spin: Value) -> None:
        self.spin, self.futex = spin, wide(_futex_number() or 0)

    def __getattr__(self, name: str) -> Pointer:
        return imported(name)


class System:
    def __init__(self, record: Record | Imports, longest_sleep: int = 3600 * SECOND) -> None:
        self._record, self.longest_sleep = record, longest_sleep

    @property
    def spin(self) -> Value:
        nanoseconds: Value = self._record.spin
        return nanoseconds

    def resized(self, memory: Pointer, size: Operand) -> Pointer:
        """C's `realloc`."""
        return Pointer(call(self._record.realloc, memory, wide(size), returns=PTR))

    def zeros(self, size: Operand) -> Pointer:
        """C's `calloc`. Pages that are never written take no memory."""
        return Pointer(call(self._record.calloc, wide(1), wide(size), returns=PTR))

    def free(self, memory: Pointer) -> None:
        call(self._record.free, memory)

    def now(self, clock: int = MONOTONIC) -> Value:
        """Nanoseconds on a clock that never goes back."""
        parts = Array(stack(16), np.int64)
        call(self._record.clock_gettime, clock, parts.pointer)
        nanoseconds: Value = parts[0] * SECOND + parts[1]
        return nanoseconds

    def give_way(self) -> None:
        """Lets any other thread that wants this core have it."""
        call(self._record.sched_yield)

    def core(self) -> Value:
        """The number of the one that this thread is on just now."""
        return call(self._record.sched_getcpu, returns=I32)

    def sleep_while(self, word: Pointer, value: Value, nanoseconds: Value) -> Value:
        """Sleeps if the word holds the value. Gives whether another thread woke it, which it did
        not if the word had changed, the time ran out or a signal came."""
        parts = Array(stack(16), np.int64)
        parts[0] = seconds = divide(nanoseconds, SECOND)
        parts[1] = nanoseconds - seconds * SECOND
        return self._futex(word, _FUTEX_WAIT, value, parts.pointer) == 0

    def wake(self, word: Pointer) -> None:
        self._futex(word, _FUTEX_WAKE, constant(I32, _EVERYONE), word)

    def _futex(self, word: Pointer, operation: int, value: Value, timeout: Pointer) -> Value:
        arguments = self._record.futex, word, wide(operation), wide(value), timeout
        return call(self._record.syscall, *arguments, returns=I64)


def _stand_ins() -> dict[str, Any]:
    changed, word, number = threading.Condition(), ctypes.c_uint32, ctypes.c_int64
    timespec = ctypes.POINTER(number)

    def syscall(_: int, address: Any, operation: int, value: int, timeout: Any) -> int:
        with changed:
            if operation == _FUTEX_WAKE:
                changed.notify_all()
            elif address[0] == value:
                changed.wait(timeout[0] + timeout[1] / SECOND)
        return 0

    def clock_gettime(_: int, parts: Any) -> None:
        parts[0], parts[1] = divmod(time.perf_counter_ns(), SECOND)

    futex = ctypes.CFUNCTYPE(number, number, ctypes.POINTER(word), number, number, timespec)
    return {
        "syscall": futex(syscall),
        "clock_gettime": ctypes.CFUNCTYPE(None, ctypes.c_int32, timespec)(clock_gettime),
        "sched_yield": ctypes.CFUNCTYPE(None)(lambda: time.sleep(0)),
        "sched_getcpu": ctypes.CFUNCTYPE(ctypes.c_int32)(threading.get_native_id),
    }


@cache
def _functions(futex: int | None) -> dict[str, Any]:
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    own = {} if futex else _stand_ins()
    return {name: own.get(name) or library[name] for name in _FUNCTIONS}


def address_of(function: Any) -> int:
    """Of a ctypes function, which must be kept for as long as native code may call it."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _futex_number() -> int | None:
    return _FUTEX_NUMBERS.get(platform.machine()) if sys.platform == "linux" else None


def system_record() -> NDArray[Any]:
    futex = _futex_number()
    spin = 0 if len(usable_cpus()) == 1 else _SPIN
    return np.array((*map(address_of, _functions(futex).values()), futex or 0, spin), SYSTEM)
