"""Fences that other devices and processes share. There are no sync files, which only a driver in
the kernel can make."""

from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.payloads import Payload
from kazanpy.vulkan.registry import vk


@command
def get_fence_fd_khr(device: Device, info: Struct) -> int:
    return int(info.fence.payload().shared.export(info.handle_type))


@command
def import_fence_fd_khr(device: Device, info: Struct) -> None:
    payload = Payload.imported(device, info.fence.sort, info.handle_type, info.fd)
    info.fence.adopt(payload, is_temporary=bool(info.flags & vk.FENCE_IMPORT_TEMPORARY_BIT))
