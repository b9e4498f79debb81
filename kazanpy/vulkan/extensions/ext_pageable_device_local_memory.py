"""The system may swap device memory out, as it may any other."""

from kazanpy.device.resources.buffers import BYTES
from kazanpy.device.resources.handles import Kind
from kazanpy.jit.graph.value import Value
from kazanpy.vulkan.abi.native import Call, native

FEATURES = ["pageableDeviceLocalMemory"]


@native
def set_device_memory_priority_ext(call: Call, memory: Value, priority: Value) -> None:
    """The system goes by which pages are in use, and takes no hint."""
    call.resolve(memory, Kind.MEMORY, BYTES)
