"""Fences, semaphores and events. Each is a number, which commands set and wait for.

A queue runs one command at a time and all memory is coherent, so Vulkan's stages and access masks
say nothing that matters.
"""

import numpy as np

from kazanpy.device.executor.native import Executor, Native
from kazanpy.device.resources.handles import Kind
from kazanpy.jit.graph.kinds import I64
from kazanpy.jit.graph.value import Operand, Value, as_value
from kazanpy.jit.language.control import when
from kazanpy.jit.language.memory import ADDRESS, Array, Record
from kazanpy.jit.language.ops import below, select
from kazanpy.jit.language.records import record
from kazanpy.jit.native.waiting import CONDITION, add, notify, wait_until

SIGNAL = record(value=np.int64, is_binary=np.int32)
"""Only a timeline semaphore holds more than 1. A queue that waits for a binary one resets it."""

PRESENTED = record(changed=CONDITION, indices=ADDRESS, mask=np.int32, count=np.int32)
"""How a swapchain's record starts: a ring of the images that queues have presented."""


def signal_of(caller: Native, handle: Value) -> Record:
    return caller.resolve(handle, Kind.FENCE_SEMAPHORE_OR_EVENT, SIGNAL)


def _meant(signal: Record, value: Operand) -> Value:
    """For a binary semaphore, a program may give any number."""
    return select(signal.is_binary != 0, 1, as_value(value, I64))


def set_signal(caller: Native, signal: Record, value: Operand) -> None:
    signal.at("value").atomic("xchg", _meant(signal, value))
    notify(caller.system, caller.device.changed)


def has_reached(signal: Record, value: Operand) -> Value:
    return ~below(signal.at("value").load_atomic(I64), _meant(signal, value))


def signal(queue: Executor, command: Record) -> None:
    set_signal(queue, signal_of(queue, command.signal), command.value)


def wait(queue: Executor, command: Record) -> None:
    """It may wait for ever, so it looks the signal up each time."""
    own = queue.own
    was_busy, own.busy_since = own.busy_since != 0, 0  # waiting does not count against a time-out

    def ends() -> Value:
        return has_reached(signal_of(queue, command.signal), command.value) | queue.cancelled()

    wait_until(queue.system, queue.device.changed, ends)
    with when((awaited := signal_of(queue, command.signal)).is_binary != 0):
        awaited.value = 0
    with when(was_busy):
        own.busy_since = queue.system.now()


def present(queue: Executor, command: Record) -> None:
    own = queue.resolve(command.swapchain, Kind.SWAPCHAIN, PRESENTED)
    add(queue.device.at("unshown"), 1)
    Array(own.indices, np.int32)[own.count & own.mask] = command.image_index
    add(own.at("count"), 1)
    notify(queue.system, own.changed)
