"""Fences, semaphores and events. Each is a number, which commands set and wait for.

A queue runs one command at a time and all memory is coherent, so Vulkan's stages and access masks
say nothing that matters.
"""

import numpy as np

from kazanpy.device.executor.native import Executor, Native
from kazanpy.device.resources.handles import Kind
from kazanpy.jit.graph.kinds import I64, PTR
from kazanpy.jit.graph.value import Operand, Value, as_value
from kazanpy.jit.language.control import when
from kazanpy.jit.language.memory import ADDRESS, Array, Pointer, Record
from kazanpy.jit.language.ops import below, select
from kazanpy.jit.language.records import record
from kazanpy.jit.native.routines import family
from kazanpy.jit.native.system import SECOND, wide
from kazanpy.jit.native.waiting import CONDITION, add, notify, wait_until
from kazanpy.jit.running.kernel import rarely_run

SIGNAL = record(
    value=np.int64,
    is_binary=np.int32,
    waits=np.int32,  # for a binary one, that have been submitted and have yet to end
    shared=ADDRESS,  # null, or the SHARED that holds the value instead
    stand_in=np.int64,  # for a driver: the handle of a signal to use in place of this one, or 0
    lasting=np.int64,  # what that goes back to, after a temporary one
)
"""Only a timeline semaphore holds more than 1. A queue that waits for a binary one resets it."""

SHARED = record(tag="S64", changed=CONDITION, value=np.int64)
"""Other processes have it too, so it may hold anything."""

_GLANCE = SECOND // 50
"""A queue that sleeps on a SHARED is not woken when it is cancelled, so it looks this often."""

PRESENTED = record(changed=CONDITION, indices=ADDRESS, mask=np.int32, count=np.int32)
"""How a swapchain's record starts: a ring of the images that queues have presented."""


def signal_of(caller: Native, handle: Value) -> Record:
    return caller.resolve(handle, Kind.FENCE_SEMAPHORE_OR_EVENT, SIGNAL)


def value_of(signal: Record) -> Pointer:
    shared = Record(signal.shared, SHARED).at("value")
    return Pointer(select(signal.shared.is_null, signal.at("value").address, shared.address))


def condition_of(caller: Native, shared: Pointer) -> Record:
    """That of a SHARED, or the device's if it is null."""
    own, theirs = caller.device.at("changed"), Record(shared, SHARED).at("changed")
    return Record(Pointer(select(shared.is_null, own.address, theirs.address)), CONDITION)


def _meant(signal: Record, value: Operand) -> Value:
    """For a binary semaphore, a program may give any number."""
    return select(signal.is_binary != 0, 1, as_value(value, I64))


def set_signal(caller: Native, signal: Record, value: Operand) -> None:
    shared = signal.shared  # Whoever sees the new value may destroy the signal.
    value_of(signal).atomic("xchg", _meant(signal, value))
    notify(caller.system, caller.device.changed)
    with when(~shared.is_null):
        notify(caller.system, Record(shared, SHARED).changed)


def has_reached(signal: Record, value: Operand) -> Value:
    return ~below(value_of(signal).load_atomic(I64), _meant(signal, value))


@family((PTR, PTR))
@rarely_run
def signal_now(device: Pointer, signal: Pointer) -> None:
    """Python's way to set one."""
    set_signal(Native(device), Record(signal, SIGNAL), 1)


def signal(queue: Executor, command: Record) -> None:
    set_signal(queue, signal_of(queue, command.signal), command.value)


def wait(queue: Executor, command: Record) -> None:
    """It may wait for ever, so it looks the signal up each time."""
    own = queue.own
    was_busy, own.busy_since = own.busy_since != 0, 0  # waiting does not count against a time-out

    def ends() -> Value:
        return has_reached(signal_of(queue, command.signal), command.value) | queue.cancelled()

    shared = signal_of(queue, command.signal).shared
    longest_sleep = select(shared.is_null, wide(queue.system.longest_sleep), _GLANCE)
    wait_until(queue.system, condition_of(queue, shared), ends, longest_sleep=longest_sleep)
    with when((awaited := signal_of(queue, command.signal)).is_binary != 0):
        value_of(awaited).store(wide(0))
        add(awaited.at("waits"), -1)
    with when(was_busy):
        own.busy_since = queue.system.now()


def present(queue: Executor, command: Record) -> None:
    own = queue.resolve(command.swapchain, Kind.SWAPCHAIN, PRESENTED)
    add(queue.device.at("unshown"), 1)
    Array(own.indices, np.int32)[own.count & own.mask] = command.image_index
    add(own.at("count"), 1)
    notify(queue.system, own.changed)
