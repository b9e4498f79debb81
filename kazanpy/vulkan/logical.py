"""The logical device and its queues."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any

from kazanpy.device.preload import preload, usual_kernels
from kazanpy.errors import UsageError
from kazanpy.vulkan.entry import command, commands, report
from kazanpy.vulkan.exiting import wait_at_exit
from kazanpy.vulkan.objects import OBJECTS, Dispatchable, Object, Status
from kazanpy.vulkan.registry import COMMANDS, vk
from kazanpy.vulkan.structs import Struct

QUEUE_COUNT = 4

Work = Callable[["Device"], None]


def _timeout() -> float | None:
    setting = os.environ.get("KAZANPY_TIMEOUT", "").strip()
    try:
        if setting and not float(setting) > 0:
            raise ValueError
    except ValueError:
        raise UsageError(
            f"KAZANPY_TIMEOUT={setting!r} must be a number of seconds above 0."
        ) from None
    return float(setting) if setting else None


class Device(Dispatchable):
    def __init__(self, extensions: Sequence[str]) -> None:
        self.extensions = frozenset(extensions)
        self.timeout = _timeout()
        self.lost = False
        self.changed = threading.Condition()
        """Guards every fence, semaphore, event and query, and is notified when one changes."""
        preload()
        self._kernels = usual_kernels()
        wait_at_exit()
        self.queues = [Queue(self) for _ in range(QUEUE_COUNT)]

    def change(self, change: Callable[[], object]) -> None:
        with self.changed:
            change()
            self.changed.notify_all()

    def fail(self, result: int) -> None:
        if result == vk.ERROR_DEVICE_LOST:
            self.change(lambda: setattr(self, "lost", True))

    def check(self) -> None:
        if self.lost:
            raise Status(vk.ERROR_DEVICE_LOST)

    def wait(self, done: Callable[[], object], nanoseconds: int = 1 << 64) -> int:
        """Gives VK_SUCCESS or VK_TIMEOUT."""
        seconds = nanoseconds / 1e9 if nanoseconds < 1 << 60 else None
        with self.changed:
            finished = self.changed.wait_for(lambda: self.lost or done(), seconds)
        self.check()
        return vk.SUCCESS if finished else vk.TIMEOUT

    def destroy(self) -> None:
        self.fail(vk.ERROR_DEVICE_LOST)  # which frees any queue that still waits
        for queue in self.queues:
            queue.destroy()
        super().destroy()


class Queue(Dispatchable):
    """Its work runs in order on a thread of its own, so a submission never waits."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.unfinished = 0
        self._work: SimpleQueue[Sequence[Work] | None] = SimpleQueue()
        self._thread: threading.Thread | None = None

    def fail(self, result: int) -> None:
        self.device.fail(result)

    def put(self, work: Sequence[Work]) -> None:
        self.device.check()
        with self.device.changed:
            self.unfinished += 1
            if self._thread is None:
                self._thread = threading.Thread(
                    target=self._serve, name="kazanpy queue", daemon=True
                )
                self._thread.start()
        self._work.put(work)

    def _serve(self) -> None:
        device = self.device
        while (work := self._work.get()) is not None:
            try:
                for step in work:
                    device.check()
                    step(device)
            except BaseException as error:
                report("a queue", error)
                device.fail(vk.ERROR_DEVICE_LOST)
            work = step = None  # type: ignore[assignment]  # lets their memory go while idle
            with device.changed:
                self.unfinished -= 1
                device.changed.notify_all()

    def destroy(self) -> None:
        self._work.put(None)
        super().destroy()


def timestamp() -> int:
    return time.perf_counter_ns()


@command
def get_device_queue(device: Device, family: int, index: int) -> Queue:
    return device.queues[index]


@command
def get_device_queue2(device: Device, info: Struct) -> Queue | None:
    return None if info.flags else get_device_queue(device, 0, info.queue_index)


@command
def queue_wait_idle(queue: Queue) -> None:
    queue.device.wait(lambda: not queue.unfinished)


@command
def device_wait_idle(device: Device) -> None:
    device.wait(lambda: not any(queue.unfinished for queue in device.queues))


@commands(
    "vkFreeMemory",
    *(name for name in COMMANDS if name.startswith("vkDestroy") and "Debug" not in name),
)
def destroy(*objects: Object | None) -> None:
    if objects[-1] is not None:
        objects[-1].destroy()


@command
def get_device_group_peer_memory_features(device: Device, *indices: int) -> int:
    """A group has one device, which can do anything with its own memory."""
    return sum(
        getattr(vk, f"PEER_MEMORY_FEATURE_{access}_BIT")
        for access in ("COPY_SRC", "COPY_DST", "GENERIC_SRC", "GENERIC_DST")
    )


@command
def create_private_data_slot(device: Device, info: Struct) -> Object:
    return Object()


@command
def set_private_data(device: Device, type: int, handle: int, slot: Object, data: int) -> None:
    owner = OBJECTS[handle]
    owner.private_data = {**(owner.private_data or {}), slot: data}


@command
def get_private_data(device: Device, type: int, handle: int, slot: Object) -> Any:
    return (OBJECTS[handle].private_data or {}).get(slot, 0)
