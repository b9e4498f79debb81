"""The state of a fence or a semaphore, when it is shared with other devices and processes."""

from enum import Enum

import numpy as np

from kazanpy.device.resources.handles import Handle, Kind
from kazanpy.device.signals import SHARED, SIGNAL
from kazanpy.vulkan.link import heap
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.external import Shared


class Sort(Enum):
    EVENT = "an event"
    FENCE = "a fence"
    BINARY = "a binary semaphore"
    TIMELINE = "a timeline semaphore"

    @property
    def tag(self) -> bytes:
        """How its file starts."""
        return f"kazanpy 1: {self.value}".encode()


class Payload:
    """To a queue it is a signal like any other. A submission names it in place of the program's
    object, and so is not affected by what that object goes on to import."""

    def __init__(self, device: Device, sort: Sort, shared: Shared) -> None:
        self._device, self.shared = device, shared
        record = heap.zeros((), SIGNAL)
        record["is_binary"], record["shared"] = sort is Sort.BINARY, shared.data.ctypes.data
        self.handle = Handle(Kind.FENCE_SEMAPHORE_OR_EVENT, record)

    @staticmethod
    def new(device: Device, sort: Sort, value: int) -> "Payload":
        shared = Shared.zeros(SHARED.itemsize)
        record = np.ndarray((), SHARED, shared.data)
        record["tag"], record["value"] = sort.tag, value
        return Payload(device, sort, shared)

    @staticmethod
    def imported(device: Device, sort: Sort, handle_type: int, descriptor: int) -> "Payload":
        shared = Shared.imported(handle_type, descriptor, SHARED.itemsize, sort.value, sort.tag)
        return Payload(device, sort, shared)

    def release(self) -> None:
        self.shared.leave_program()
        self._device.keep_for_submissions(self)
