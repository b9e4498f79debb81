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
from kazanpy.jit.native.system import System, wide

LIST = record(address=ADDRESS, size=np.int64, capacity=np.int64)
"""In bytes. It moves when it grows, and its owner frees it."""

_LEAST_GROWTH = 1 << 12


def aligned(size: Operand) -> Value:
    return wide(size) + (ALIGNMENT - 1) & -ALIGNMENT


def arrays_of(command: Record) -> Pointer:
    """Where the first array after a record starts."""
    return command.pointer + aligned(command.dtype.itemsize)


class List:
    def __init__(self, record: Record, system: System, require: Callable[[Value], None]) -> None:
        """`require` gets whether there was memory to grow, and ends the kernel if not."""
        self.record, self._system, self._require = record, system, require

    def extend(self, size: Operand) -> Pointer:
        """That many more bytes, which hold anything."""
        own = self.record
        start = own.size
        end = start + wide(size)
        with when(end > own.capacity):
            capacity = 2 * end + _LEAST_GROWTH
            moved = self._system.resized(own.address, capacity)
            self._require(~moved.is_null)
            own.address, own.capacity = moved, capacity
        own.size = end
        at: Pointer = own.address + start
        return at

    def command(self, command: Command, extra: Operand = 0) -> Record:
        """A new record whose fields are zero, with `extra` bytes after it for its arrays."""
        length = aligned(command.dtype.itemsize) + aligned(extra)
        new = Record(self.extend(length), command.dtype)
        new.pointer.fill(0, command.dtype.itemsize)
        new.command, new.length = command.number, resize(length, I32)
        return new
