"""Mapping memory, with structs that can be extended."""

from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.objects.memory import map_memory


@native
def map_memory2(call: Call, info: Data, out: Data) -> None:
    map_memory(call, info.memory, info.offset, info.size, info.flags, out)


@native
def unmap_memory2(call: Call, info: Data) -> None:
    """All memory is always mapped."""
