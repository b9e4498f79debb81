"""Fences, semaphores, events, and submission.

A queue runs one command at a time and all memory is coherent, so stages and access masks say
nothing that matters.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, repeat

from kazanpy.vulkan.command_buffers import CommandBuffer
from kazanpy.vulkan.entry import command, commands
from kazanpy.vulkan.logical import Device, Queue, Work
from kazanpy.vulkan.objects import Object, Status
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.structs import Struct


class Signal(Object):
    """A fence, an event or a semaphore. All but timeline semaphores hold 0 or 1."""

    def __init__(self, value: int = 0, *, is_timeline: bool = False) -> None:
        self.value, self.is_timeline = value, is_timeline

    def set(self, device: Device, value: int = 1) -> None:
        device.change(lambda: setattr(self, "value", value))

    def signal(self, device: Device, value: int = 1) -> None:
        self.set(device, value if self.is_timeline else 1)

    def consume(self, device: Device, value: int = 1) -> None:
        """A queue's wait for a semaphore."""
        with device.changed:
            device.wait(lambda: self.value >= (value if self.is_timeline else 1))
            self.value *= self.is_timeline


@command
def create_fence(device: Device, info: Struct) -> Signal:
    return Signal(int(bool(info.flags & vk.FENCE_CREATE_SIGNALED_BIT)))


@command
def reset_fences(device: Device, fences: Sequence[Signal]) -> None:
    for fence in fences:
        fence.set(device, 0)


@command
def get_fence_status(device: Device, fence: Signal) -> int:
    device.check()
    return vk.SUCCESS if fence.value else vk.NOT_READY


@command
def wait_for_fences(device: Device, fences: Sequence[Signal], wait_all: int, timeout: int) -> int:
    return device.wait(lambda: (all if wait_all else any)(fence.value for fence in fences), timeout)


@command
def create_semaphore(device: Device, info: Struct) -> Signal:
    type = info.find("VkSemaphoreTypeCreateInfo")
    if type and type.semaphore_type == vk.SEMAPHORE_TYPE_TIMELINE:
        return Signal(type.initial_value, is_timeline=True)
    return Signal()


@command
def get_semaphore_counter_value(device: Device, semaphore: Signal) -> int:
    device.check()
    return semaphore.value


@command
def signal_semaphore(device: Device, info: Struct) -> None:
    info.semaphore.signal(device, info.value)


@command
def wait_semaphores(device: Device, info: Struct, timeout: int) -> int:
    goals = list(zip(info.semaphores, info.values, strict=True))
    enough = any if info.flags & vk.SEMAPHORE_WAIT_ANY_BIT else all
    return device.wait(lambda: enough(each.value >= value for each, value in goals), timeout)


@command
def create_event(device: Device, info: Struct) -> Signal:
    return Signal()


@command
def get_event_status(device: Device, event: Signal) -> int:
    device.check()
    return vk.EVENT_SET if event.value else vk.EVENT_RESET


@command
def set_event(device: Device, event: Signal) -> None:
    event.set(device, 1)


@command
def reset_event(device: Device, event: Signal) -> None:
    event.set(device, 0)


@commands("vkCmdSetEvent", "vkCmdSetEvent2")
def cmd_set_event(buffer: CommandBuffer, event: Signal, when: object) -> None:
    buffer.add(partial(event.set, value=1))


@commands("vkCmdResetEvent", "vkCmdResetEvent2")
def cmd_reset_event(buffer: CommandBuffer, event: Signal, when: object) -> None:
    buffer.add(partial(event.set, value=0))


@commands("vkCmdWaitEvents", "vkCmdWaitEvents2")
def cmd_wait_events(buffer: CommandBuffer, events: Sequence[Signal], *barriers: object) -> None:
    def wait(device: Device) -> None:
        device.wait(lambda: all(event.value for event in events))

    buffer.add(wait)


@commands("vkCmdPipelineBarrier", "vkCmdPipelineBarrier2")
def cmd_pipeline_barrier(buffer: CommandBuffer, *barriers: object) -> None:
    buffer.barrier()


def _batch(
    waits: Iterable[tuple[Signal, int]],
    buffers: Iterable[CommandBuffer],
    signals: Iterable[tuple[Signal, int]],
) -> list[Work]:
    return [
        *(partial(semaphore.consume, value=value) for semaphore, value in waits),
        *(step for buffer in buffers for step in buffer.work()),
        *(partial(semaphore.signal, value=value) for semaphore, value in signals),
    ]


def _submit(queue: Queue, batches: Iterable[list[Work]], fence: Signal | None) -> None:
    queue.put([*chain.from_iterable(batches), *([fence.signal] if fence else [])])


@command
def queue_submit(queue: Queue, submits: Sequence[Struct], fence: Signal | None) -> None:
    def batch(info: Struct) -> list[Work]:
        values = info.find("VkTimelineSemaphoreSubmitInfo")
        waited = chain(values.wait_semaphore_values if values else (), repeat(1))
        signalled = chain(values.signal_semaphore_values if values else (), repeat(1))
        waits = zip(info.wait_semaphores, waited, strict=False)
        return _batch(
            waits, info.command_buffers, zip(info.signal_semaphores, signalled, strict=False)
        )

    _submit(queue, map(batch, submits), fence)


@command
def queue_submit2(queue: Queue, submits: Sequence[Struct], fence: Signal | None) -> None:
    def batch(info: Struct) -> list[Work]:
        return _batch(
            [(each.semaphore, each.value) for each in info.wait_semaphore_infos],
            [each.command_buffer for each in info.command_buffer_infos],
            [(each.semaphore, each.value) for each in info.signal_semaphore_infos],
        )

    _submit(queue, map(batch, submits), fence)


@command
def queue_bind_sparse(queue: Queue, infos: object, fence: object) -> None:
    raise Status(vk.ERROR_FEATURE_NOT_PRESENT, "kazanpy has no sparse binding.")
