"""The table that device addresses index."""

import threading
import weakref
from collections import deque

import numpy as np

from kazanpy import forks
from kazanpy.errors import LimitError
from kazanpy.shader.bindings import ADDRESSED_BUFFERS, DESCRIPTOR, LARGEST_RANGE

_entries = np.zeros(ADDRESSED_BUFFERS, DESCRIPTOR)
ADDRESS_TABLE: int = _entries.ctypes.data

_unused = iter(range(1, ADDRESSED_BUFFERS))
_freed: deque[int] = deque()
"""Taken last, so that a stale address leads to an empty entry for as long as can be."""
_lock = threading.Lock()
forks.locks.append(_lock)


def new_address(owner: object, address: int, size: int) -> int:
    """A device address for some bytes, until their owner goes."""
    with _lock:
        number = next(_unused, 0) or (_freed.popleft() if _freed else 0)
    if not number:
        raise LimitError(f"at most {ADDRESSED_BUFFERS - 1:,} buffers can have addresses at once.")
    _entries[number] = address, min(size, LARGEST_RANGE), 0
    weakref.finalize(owner, _free, number)
    return number << 32


def _free(number: int) -> None:
    _entries["size"][number] = 0
    _freed.append(number)
