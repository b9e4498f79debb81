"""Python's side of a loaded library: opens its gates, and closes them at exit."""

import atexit
import ctypes
import os
import signal
import time
from pathlib import Path
from typing import Any

from kazanpy.jit.library import folders

_GRACE = 0.25
"""Seconds that an exiting Python gives other threads to finish the calls that they are in."""


class _Table(ctypes.Structure):
    _fields_ = (
        ("closed", ctypes.c_int32),
        ("callers", ctypes.c_int32),
        ("close", ctypes.CFUNCTYPE(None)),
        ("count", ctypes.c_int64),
    )


class _Gate(ctypes.Structure):
    _fields_ = (
        ("entrance", ctypes.c_void_p),
        ("target", ctypes.c_void_p),
        ("refusal", ctypes.c_int64),
        ("output", ctypes.c_uint64),
    )


def leave_signals_to_host() -> None:
    """Importing `signal` takes over Ctrl-C, even in a Python started with no handlers."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _library_at(address: int) -> Path:
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which starts with the file's name
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), found)
    return Path(os.fsdecode(found[0] or b""))


class Gates:
    def __init__(self, table: int, embedded: bool, keep: object) -> None:
        """`keep` holds the memory that the host may use until it ends, which is after Python."""
        self._table = _Table.from_address(table)
        gates = (_Gate * self._table.count).from_address(table + ctypes.sizeof(_Table))
        self._gates, self._unused = gates, iter(gates)
        folders.hold(_library_at(table).parent)  # The loader reads it again for each instance.
        self._kept = [keep]
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._kept))
        if embedded:
            # This Python never ends, but exit() runs the destructors of libraries that it uses.
            ctypes.CDLL(None)["__cxa_atexit"](self._table.close, None, None)
        else:
            atexit.register(_Closer(self._table).arm)

    def open(self, function: Any, refusal: int, output: int = 0) -> int:
        """The next gate's address. It calls a ctypes function, or once closed returns `refusal`,
        and stores any `output` in the 64 bits that the third argument points at."""
        gate = next(self._unused)
        self._kept.append(function)
        gate.refusal, gate.output = refusal, output
        gate.target = ctypes.cast(function, ctypes.c_void_p).value
        return int(gate.entrance)

    def redirect(self, entrance: int, target: int) -> None:
        """Gives an open gate another function, even while threads pass through it."""
        next(gate for gate in self._gates if gate.entrance == entrance).target = target


class _Closer:
    """`atexit` lets go of its handlers when all have run, and so they can all still call in.

    Only a handler that has run closes the gates, since a forked child may just drop its handlers.
    """

    def __init__(self, table: _Table) -> None:
        self._table, self._armed = table, False

    def arm(self) -> None:
        self._armed = True

    def __del__(self) -> None:
        if self._armed:
            self._table.close()
            deadline = time.monotonic() + _GRACE
            while self._table.callers and time.monotonic() < deadline:
                time.sleep(0.001)
