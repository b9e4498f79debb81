"""Fences, semaphores, events, and submission."""

from collections.abc import Callable

from kazanpy.device.executor.records import QUEUE
from kazanpy.device.executor.walking import is_idle, submit
from kazanpy.device.resources.handles import Kind
from kazanpy.device.signals import SIGNAL as SIGNAL_RECORD
from kazanpy.device.signals import has_reached, set_signal, signal_of
from kazanpy.device.stream.appending import List
from kazanpy.device.stream.table import EXECUTE, SIGNAL, WAIT, Command
from kazanpy.jit.graph.kinds import I32, I64
from kazanpy.jit.graph.value import TRUE, Operand, Value
from kazanpy.jit.language.control import Var, counting, when
from kazanpy.jit.language.memory import Record
from kazanpy.jit.language.ops import select
from kazanpy.jit.native.system import wide
from kazanpy.jit.native.waiting import FOREVER, wait_until
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.handles import Object, Status
from kazanpy.vulkan.abi.native import Call, Data, native, natives
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.link import heap
from kazanpy.vulkan.objects.command_buffers import buffer_at, ended_buffer
from kazanpy.vulkan.objects.devices import QUEUE_COUNT, Device
from kazanpy.vulkan.registry import vk


class Signal(Object):
    kind = Kind.FENCE_SEMAPHORE_OR_EVENT

    def __init__(self, value: int = 0, *, is_binary: bool = False) -> None:
        signed = value - (value >> 63 << 64)
        self.publish(heap.array((signed, is_binary), SIGNAL_RECORD))


@command
def create_fence(device: Device, info: Struct) -> Signal:
    return Signal(int(bool(info.flags & vk.FENCE_CREATE_SIGNALED_BIT)))


@command
def create_semaphore(device: Device, info: Struct) -> Signal:
    type = info.find("VkSemaphoreTypeCreateInfo")
    if type and type.semaphore_type == vk.SEMAPHORE_TYPE_TIMELINE:
        return Signal(type.initial_value)
    return Signal(is_binary=True)


@command
def create_event(device: Device, info: Struct) -> Signal:
    return Signal()


def wait(call: Call, done: Callable[[], Value], timeout: Operand = FOREVER) -> Value:
    """Gives VK_SUCCESS or VK_TIMEOUT, unless the device is lost."""

    def ends() -> Value:
        return done() | call.is_lost()

    finished = wait_until(call.system, call.device.changed, ends, timeout)
    call.check_device()
    return select(finished, vk.SUCCESS, vk.TIMEOUT)


def _wait_for_signals(
    call: Call, count: Value, handles: Data, values: Data | None, needs_all: Value, timeout: Value
) -> Value:
    def enough() -> Value:
        reached = Var(0)
        with counting(0, count) as i:
            signal = signal_of(call, handles[i])
            reached.value += select(has_reached(signal, 1 if values is None else values[i]), 1, 0)
        return select(needs_all, reached.value == count, reached.value > 0)

    return wait(call, enough, timeout)


@native
def wait_for_fences(call: Call, count: Value, fences: Data, all: Value, timeout: Value) -> Value:
    return _wait_for_signals(call, count, fences, None, all != 0, timeout)


@native
def wait_semaphores(call: Call, info: Data, timeout: Value) -> Value:
    count, needs_all = info.semaphore_count, info.flags & vk.SEMAPHORE_WAIT_ANY_BIT == 0
    return _wait_for_signals(call, count, info.semaphores, info.values, needs_all, timeout)


@native
def reset_fences(call: Call, count: Value, fences: Data) -> None:
    with counting(0, count) as i:
        signal_of(call, fences[i]).value = 0


@native
def get_fence_status(call: Call, fence: Value) -> Value:
    call.check_device()
    return select(has_reached(signal_of(call, fence), 1), vk.SUCCESS, vk.NOT_READY)


@native
def get_event_status(call: Call, event: Value) -> Value:
    call.check_device()
    return select(has_reached(signal_of(call, event), 1), vk.EVENT_SET, vk.EVENT_RESET)


@native
def get_semaphore_counter_value(call: Call, semaphore: Value, out: Data) -> None:
    call.check_device()
    out[0] = signal_of(call, semaphore).at("value").load_atomic(I64)


@native
def signal_semaphore(call: Call, info: Data) -> None:
    set_signal(call, signal_of(call, info.semaphore), info.value)


@natives("vkSetEvent", "vkResetEvent")
def set_event(call: Call, event: Value) -> None:
    set_signal(call, signal_of(call, event), int(call.name == "vkSetEvent"))


def append_signal(stream: List, which: Command, handle: Value, value: Operand = 1) -> None:
    """A WAIT or a SIGNAL."""
    record = stream.command(which)
    record.signal, record.value = handle, value


Visit = Callable[[Command, Value, Operand], None]


def _first_form(info: Data, visit: Visit) -> None:
    """Visits the commands of a VkSubmitInfo."""
    timeline = info.find("VkTimelineSemaphoreSubmitInfo")

    def semaphores(which: Command, side: str) -> None:
        with counting(0, getattr(info, f"{side}_semaphore_count")) as i:
            value = Var(wide(1))
            with when(~timeline.is_null):
                with when(i < getattr(timeline, f"{side}_semaphore_value_count")):
                    value.value = getattr(timeline, f"{side}_semaphore_values")[i]
            visit(which, getattr(info, f"{side}_semaphores")[i], value.value)

    semaphores(WAIT, "wait")
    with counting(0, info.command_buffer_count) as i:
        visit(EXECUTE, info.command_buffers[i], 0)
    semaphores(SIGNAL, "signal")


def _second_form(info: Data, visit: Visit) -> None:
    def semaphores(which: Command, side: str) -> None:
        with counting(0, getattr(info, f"{side}_semaphore_info_count")) as i:
            each = getattr(info, f"{side}_semaphore_infos")[i]
            visit(which, each.semaphore, each.value)

    semaphores(WAIT, "wait")
    with counting(0, info.command_buffer_info_count) as i:
        visit(EXECUTE, info.command_buffer_infos[i].command_buffer, 0)
    semaphores(SIGNAL, "signal")


@natives("vkQueueSubmit", "vkQueueSubmit2")
def queue_submit(call: Call, count: Value, submits: Data, fence: Value) -> None:
    """Checks everything first, so that a submission that fails does nothing."""
    size = Var(wide(0))

    def each_command(visit: Visit) -> None:
        with counting(0, count) as i:
            (_first_form if call.name == "vkQueueSubmit" else _second_form)(submits[i], visit)
        with when(fence != 0):
            visit(SIGNAL, fence, 1)

    def check(which: Command, handle: Value, value: Operand) -> None:
        (ended_buffer if which is EXECUTE else signal_of)(call, handle)
        size.value += which.dtype.itemsize

    def write(stream: List) -> None:
        def append(which: Command, handle: Value, value: Operand) -> None:
            if which is EXECUTE:
                stream.command(EXECUTE).command_buffer = buffer_at(handle).handle
            else:
                append_signal(stream, which, handle, value)

        each_command(append)

    call.check_device()
    each_command(check)
    submit(call, size.value, write)


def _has_shown_all(call: Call) -> Value:
    shown: Value = call.device.at("unshown").load_atomic(I32) == 0
    return shown


@native
def queue_wait_idle(call: Call) -> Value:
    return wait(call, lambda: is_idle(Record(call.pointer, QUEUE)) & _has_shown_all(call))


@native
def device_wait_idle(call: Call) -> Value:
    def all_idle() -> Value:
        result = Var(TRUE)
        with counting(0, QUEUE_COUNT) as i:
            queue = call.device.queues[i]
            with when(~queue.is_null):
                result.value &= is_idle(Record(queue, QUEUE))
        return result.value & _has_shown_all(call)

    return wait(call, all_idle)


@command
def queue_bind_sparse(queue: object, infos: object, fence: object) -> None:
    raise Status(vk.ERROR_FEATURE_NOT_PRESENT, "kazanpy has no sparse binding.")
