"""Invocations pass values round their subgroup, or round clusters of it."""

from kazanpy.device.physical.features import SUBGROUP_OPERATIONS
from kazanpy.vulkan.registry import vk

_OPERATIONS = sum(getattr(vk, f"SUBGROUP_FEATURE_{name}_BIT") for name in SUBGROUP_OPERATIONS)

PROPERTIES = {"supportedOperations": _OPERATIONS, "subgroupSupportedOperations": _OPERATIONS}
