"""Memory that other devices and processes share. `objects.memory` imports it."""

from kazanpy.errors import UsageError
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.handles import Status
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.registry import vk


@command
def get_memory_fd_khr(device: object, info: Struct) -> int:
    if not info.memory.shared:
        raise UsageError("only memory that has a VkExportMemoryAllocateInfo can be exported.")
    return int(info.memory.shared.export(info.handle_type))


@command
def get_memory_fd_properties_khr(device: object, type: int, descriptor: int, out: Struct) -> None:
    message = "kazanpy has only opaque descriptors, which have no properties."
    raise Status(vk.ERROR_INVALID_EXTERNAL_HANDLE, message)
