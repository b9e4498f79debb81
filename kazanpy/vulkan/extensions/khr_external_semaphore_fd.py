"""Semaphores that other devices and processes share."""

from kazanpy.jit.graph.value import Value
from kazanpy.vulkan.abi.entry import command, commands
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.payloads import Payload
from kazanpy.vulkan.objects.synchronization import export_signal
from kazanpy.vulkan.registry import vk


@native
def get_semaphore_fd_khr(call: Call, info: Data, out: Data) -> Value:
    return export_signal(
        call, info, out, "semaphore", vk.EXTERNAL_SEMAPHORE_HANDLE_TYPE_SYNC_FD_BIT
    )


@commands("vkGetSemaphoreFdKHR")
def export_opaque(device: Device, info: Struct) -> int:
    return int(info.semaphore.export(info.handle_type))


@command
def import_semaphore_fd_khr(device: Device, info: Struct) -> None:
    payload = Payload.imported(device, info.semaphore.sort, info.handle_type, info.fd)
    info.semaphore.adopt(payload, is_temporary=bool(info.flags & vk.SEMAPHORE_IMPORT_TEMPORARY_BIT))
