"""Vulkan's objects, and the handles that programs know them by."""

import itertools
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.errors import KazanError, UsageError

_LOADER_MAGIC = 0x01CDC0DE


class Status(KazanError):
    """Ends a command with a VkResult. With a message, it is also reported."""

    def __init__(self, result: int, message: str = "") -> None:
        super().__init__(message)
        self.result = result


class _Handles(dict[int, Any]):
    def __missing__(self, handle: int) -> Any:
        raise UsageError(f"{handle:#x} is no object's handle. It may have been destroyed.")


OBJECTS = _Handles({0: None})

_numbers = itertools.count(1 << 56)
"""Above every address, so that they never collide with dispatchable handles."""
_naming = threading.Lock()


class Object:
    """It gets a handle when a command first gives it to the program."""

    _handle = 0
    private_data: dict["Object", int] | None = None

    @property
    def handle(self) -> int:
        if not self._handle:
            with _naming:  # two threads may ask for one queue at once
                if not self._handle:
                    OBJECTS[handle := self._new_handle()] = self
                    self._handle = handle
        return self._handle

    def _new_handle(self) -> int:
        return next(_numbers)

    def destroy(self) -> None:
        """Its memory goes once no recorded or running command needs it."""
        if self._handle:
            OBJECTS.pop(self._handle, None)


class Wrapper(Object):
    """An object that is just one value, such as a module."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner


class Dispatchable(Object):
    """Its handle points at a word that the loader owns."""

    def _new_handle(self) -> int:
        self._memory = self._handle_memory()
        self._memory[:8].view(np.uint64)[0] = _LOADER_MAGIC
        return int(self._memory.ctypes.data)

    def _handle_memory(self) -> NDArray[np.uint8]:
        return np.zeros(8, np.uint8)
