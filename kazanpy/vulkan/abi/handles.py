"""Vulkan's objects, and the handles that programs know them by."""

import threading
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.resources.handles import Handle, Kind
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

_naming = threading.Lock()


class Object:
    """It gets a handle when it is first published, or a command first gives it to the program."""

    kind = Kind.OTHER_OBJECT
    private_data: Mapping["Object", int] = MappingProxyType({})
    _handle = 0
    _native: Handle | None = None

    @property
    def handle(self) -> int:
        if not self._handle:
            with _naming:  # two threads may ask for one queue at once
                if not self._handle:
                    OBJECTS[handle := self._new_handle()] = self
                    self._handle = handle
        return self._handle

    def _new_handle(self) -> int:
        self._native = self._native or Handle(self.kind)
        return self._native.number

    def publish(self, record: NDArray[Any], index: int = 0) -> None:
        """Gives native code what the handle leads to."""
        self._native = self._native or Handle(self.kind)
        self._native.publish(record, index)

    def destroy(self) -> None:
        """Its memory stays until nothing refers to it, which `Device.retire` can put off."""
        if self._handle:
            OBJECTS.pop(self._handle, None)
        if self._native:
            self._native.withdraw()


class Wrapper(Object):
    """An object that is just one value, such as a module."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner


class Dispatchable(Object):
    """Its handle is the address of its record, whose first word the loader owns."""

    record: NDArray[Any]

    def _new_handle(self) -> int:
        if not hasattr(self, "record"):
            self.record = np.zeros((), [("loader", np.int64)])
        self.record["loader"] = _LOADER_MAGIC
        return int(self.record.ctypes.data)
