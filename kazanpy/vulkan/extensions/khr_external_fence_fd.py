"""Fences that other devices and processes share."""

from kazanpy.jit.graph.value import Value
from kazanpy.vulkan.abi.entry import command, commands
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.payloads import Payload
from kazanpy.vulkan.objects.synchronization import export_signal
from kazanpy.vulkan.registry import vk


@native
def get_fence_fd_khr(call: Call, info: Data, out: Data) -> Value:
    return export_signal(call, info, out, "fence", vk.EXTERNAL_FENCE_HANDLE_TYPE_SYNC_FD_BIT)


@commands("vkGetFenceFdKHR")
def export_opaque(device: Device, info: Struct) -> int:
    return int(info.fence.export(info.handle_type))


@command
def import_fence_fd_khr(device: Device, info: Struct) -> None:
    payload = Payload.imported(device, info.fence.sort, info.handle_type, info.fd)
    info.fence.adopt(payload, is_temporary=bool(info.flags & vk.FENCE_IMPORT_TEMPORARY_BIT))
