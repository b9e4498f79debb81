"""A command buffer's log: what it binds, draws and dispatches, as plain numbers.

Native code appends to it (`native_commands`), and it is read in bulk when the buffer ends
(`decoding`). A *change* puts values in one slot of the bound state, and a *call* is a draw or a
dispatch, which sees the latest change to each slot.
"""

import struct
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.jit.memory import ADDRESS
from kazanpy.shader.bindings import PUSH_CONSTANT_SIZE

FIRST_CAPACITY = 64
"""Of a list. Only Python makes one larger."""

_MOST_NATIVE = 40
"""Room for the commands that have native twins."""

SLOTS = 32
"""Of sets at one bind point, and of vertex buffers."""


class Slot(IntEnum):
    """With the values that each holds. Objects are handles."""

    PIPELINE = 0  # two, by bind point: the pipeline
    INDEX_BUFFER = 2  # buffer, offset, VkIndexType
    VIEWPORT = 3  # the first VkViewport
    SCISSOR = 4  # the first VkRect2D
    SETTINGS = 5  # the number of the other dynamic state
    QUERY = 6  # pool, query
    OFFSET = 7  # one dynamic offset. Those of a command come just before its sets
    VERTEX_BUFFER = 8  # SLOTS: buffer, offset, size
    SET = 8 + SLOTS  # SLOTS for each bind point: set, its place in its command, how many offsets


class Call(IntEnum):
    """With the numbers that each has. Indirect ones have none but a count and a stride."""

    DRAW = 0  # count, instances, first, vertex offset, first instance
    INDEXED = 1
    DISPATCH = 2  # groups, base


CHANGE = np.dtype([("slot", np.int64), ("values", np.int64, 3)])

CALL = np.dtype(
    [
        ("kind", np.int32),
        ("changes", np.int32),  # how many came before it
        ("numbers", np.uint32, 6),
        ("buffers", np.int64, (2, 2)),  # handle and offset of the indirect commands, and of a count
        ("push_constants", np.uint8, PUSH_CONSTANT_SIZE),
    ]
)

LIST = np.dtype([("address", ADDRESS), ("count", np.int32), ("capacity", np.int32)])

LOG = np.dtype(
    [
        ("loader", np.int64),  # the word that the loader owns
        ("in_python", ADDRESS),  # IN_PYTHON
        ("changes", LIST),
        ("calls", LIST),
        ("in_pass", np.int64),
        ("repeats", np.uint32, (_MOST_NATIVE, 6)),  # of each setter: 1 once called, and its numbers
        ("push_constants", np.uint8, PUSH_CONSTANT_SIZE),
    ]
)
"""What a command buffer's handle points at."""

IN_PYTHON = np.zeros(_MOST_NATIVE, ADDRESS)
"""The entry point that each native command falls back on."""

_change = struct.Struct("q3Q").pack
_call = struct.Struct("2i6I4Q").pack


class _List:
    """Python's side of a LIST, which native code also appends to."""

    def __init__(self, header: NDArray[Any], dtype: np.dtype[Any]) -> None:
        self._header, self._dtype = header, dtype
        # A memoryview is several times quicker to index than an array.
        self._count = header["count"].data
        self._bytes = np.empty(0, np.uint8).data

    def __len__(self) -> int:
        return int(self._count[0])

    def append(self, entry: bytes) -> None:
        count, size = self._count[0], len(entry)
        if (start := count * size) == len(self._bytes):
            capacity = max(2 * count, FIRST_CAPACITY)
            larger = np.empty(capacity * size, np.uint8)
            larger[:start] = self._bytes
            self._header[0], self._bytes = (larger.ctypes.data, count, capacity), larger.data
        self._bytes[start : start + size] = entry
        self._count[0] = count + 1

    def entries(self) -> NDArray[Any]:
        """Not a copy: Vulkan lets no one record over what may still run."""
        return np.frombuffer(self._bytes, self._dtype, len(self))

    def clear(self) -> None:
        self._count[0] = 0


class CommandLog:
    def __init__(self) -> None:
        self.memory = np.zeros(LOG.itemsize, np.uint8)
        self.record = self.memory.view(LOG)
        self.record["in_python"] = IN_PYTHON.ctypes.data
        self.push_constants = self.record["push_constants"][0].data
        self.changes = _List(self.record["changes"], CHANGE)
        self.calls = _List(self.record["calls"], CALL)

    def clear(self) -> None:
        self.changes.clear()
        self.calls.clear()
        self.record["repeats"] = 0
        self.push_constants[:] = bytes(PUSH_CONSTANT_SIZE)

    def change(self, slot: int, first: int, second: int = 0, third: int = 0) -> None:
        self.changes.append(_change(slot, first, second, third))

    def change_to_bytes(self, slot: int, data: bytes) -> None:
        self.change(slot, *memoryview(data).cast("Q"))

    def call(self, kind: Call, numbers: tuple[int, ...], buffers: tuple[int, ...] = ()) -> None:
        words = [number & 0xFFFFFFFF for number in (*numbers, *[0] * 6)[:6]]
        head = _call(kind, len(self.changes), *words, *(*buffers, 0, 0, 0, 0)[:4])
        self.calls.append(head + self.push_constants)
