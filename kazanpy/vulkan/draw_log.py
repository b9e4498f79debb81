"""Records the commonest commands in native code, without entering Python.

Python handles a draw and opens the command buffer's log. Later draws of the same kind, and push
constants, only append to it. Any other command first settles the log into one of the device's
draws, and closes it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.commands import CALL
from kazanpy.jit.control import call, return_if, when
from kazanpy.jit.kernel import Kernel, cached_kernel, seldom
from kazanpy.jit.kinds import I32, I64, PTR
from kazanpy.jit.memory import ADDRESS, Array, Pointer, Record
from kazanpy.jit.ops import below
from kazanpy.jit.value import TRUE, Value
from kazanpy.shader.bindings import PUSH_CONSTANT_SIZE

CAPACITY = 512

NATIVE_COMMANDS = ("vkCmdDraw", "vkCmdDrawIndexed", "vkCmdPushConstants")

IN_PYTHON = np.zeros(len(NATIVE_COMMANDS), ADDRESS)
"""The entry point that each falls back on."""

LOG = np.dtype(
    [
        ("loader", np.int64),
        ("in_python", ADDRESS),
        ("calls", ADDRESS),
        ("count", np.int32),
        ("open_for", np.int32),  # a position in NATIVE_COMMANDS; -1 if the log is closed
        ("push_constants", np.uint8, PUSH_CONSTANT_SIZE),
    ]
)
"""What a command buffer's handle points at."""

_STATE_OFFSET = LOG.itemsize - PUSH_CONSTANT_SIZE - 8
"""Of `count` and `open_for`."""


def _fall_back(command: int, log: Record, condition: Value, arguments: Sequence[Any]) -> None:
    with when(condition):
        call(Array(log.in_python, ADDRESS)[command], log.pointer, *arguments)
        return_if(TRUE)


@seldom
def _draw(command: int, handle: Pointer, *numbers: Value) -> None:
    log = Record(handle, LOG)
    _fall_back(command, log, (log.open_for != command) | (log.count == CAPACITY), numbers)
    entry = Array(log.calls, CALL)[log.count]
    for position, number in enumerate([*numbers[:4], numbers[-1]]):
        entry.numbers[position] = number
    entry.at("push_constants").copy_from(log.at("push_constants"), PUSH_CONSTANT_SIZE)
    log.count += 1


@seldom
def _push(command: int, handle: Pointer, *arguments: Any) -> None:
    log, (_, _, offset, size, data) = Record(handle, LOG), arguments
    fits = below(offset, PUSH_CONSTANT_SIZE) & below(size, PUSH_CONSTANT_SIZE + 1 - offset)
    _fall_back(command, log, ~fits, arguments)
    (log.at("push_constants") + offset).copy_from(data, size)


def native_entry_point(name: str, in_python: int) -> Kernel:
    command = NATIVE_COMMANDS.index(name)
    IN_PYTHON[command] = in_python
    if name == "vkCmdPushConstants":
        return cached_kernel(_push, (PTR, I64, I32, I32, I32, PTR), command)
    return cached_kernel(_draw, (PTR, *[I32] * (4 + command)), command)


class DrawLog:
    def __init__(self) -> None:
        self.memory = np.zeros(LOG.itemsize, np.uint8)
        self._record = self.memory.view(LOG)
        self._record["in_python"], self._record["open_for"] = IN_PYTHON.ctypes.data, -1
        self.push_constants = self._record["push_constants"][0].data
        # A memoryview is several times quicker to index than an array.
        self._state = self.memory[_STATE_OFFSET:][:8].data.cast("i")
        self._calls: NDArray[Any] | None = None

    def open(self, *, indexed: bool) -> None:
        if self._calls is None:
            self._calls = np.empty(CAPACITY, CALL)
            self._record["calls"] = self._calls.ctypes.data
        self._state[1] = indexed

    def close(self) -> NDArray[Any] | None:
        """Gives the calls since it was opened, if there were any."""
        count, self._state[0], self._state[1] = self._state[0], 0, -1
        return self._calls[:count].copy() if count and self._calls is not None else None
