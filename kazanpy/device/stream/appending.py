"""Lists in native memory that grow at the end, and streams among them."""

from collections.abc import Callable

import numpy as np

from kazanpy.device.stream.table import ALIGNMENT, Command
from kazanpy.jit.graph.kinds import I32
from kazanpy.jit.graph.value import Operand, Value
from kazanpy.jit.language.control import when
from kazanpy.jit.language.memory import ADDRESS, Pointer, Record
from kazanpy.jit.language.ops import resize
from kazanpy.jit.language.records import record
from kazanpy.jit.native.system import wide

LIST = record(address=ADDRESS, size=np.int64, capacity=np.int64)
"""In bytes. It moves when it grows."""

Grow = Callable[[Record, Value], None]
"""Gives a LIST a larger capacity, or else ends the kernel."""

_LEAST_GROWTH = 1 << 12


def aligned(size: Operand) -> Value:
    return wide(size) + (ALIGNMENT - 1) & -ALIGNMENT


def arrays_of(command: Record) -> Pointer:
    """Where the first array after a record starts."""
    return command.pointer + aligned(command.dtype.itemsize)


class List:
    def __init__(self, record: Record, grow: Grow) -> None:
        self.record, self._grow = record, grow

    def reserve(self, size: Operand) -> None:
        """Makes room for that many more bytes."""
        end = self.record.size + wide(size)
        with when(end > self.record.capacity):
            self._grow(self.record, 2 * end + _LEAST_GROWTH)

    def extend(self, size: Operand) -> Pointer:
        """That many more bytes, which hold anything."""
        own = self.record
        start = own.size
        self.reserve(size)
        own.size = start + wide(size)
        at: Pointer = own.address + start
        return at

    def command(self, command: Command, extra: Operand = 0) -> Record:
        """A new record whose fields are zero, with `extra` bytes after it for its arrays."""
        length = aligned(command.dtype.itemsize) + aligned(extra)
        new = Record(self.extend(length), command.dtype)
        new.pointer.fill(0, command.dtype.itemsize)
        new.command, new.length = command.number, resize(length, I32)
        return new
