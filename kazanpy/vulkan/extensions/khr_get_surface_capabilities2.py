"""The questions of `khr_surface`, in structs that can be extended."""

from typing import Any

from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.extensions.khr_surface import (
    get_physical_device_surface_capabilities_khr,
    get_physical_device_surface_formats_khr,
)
from kazanpy.vulkan.extensions.khr_surface_maintenance1 import fill_compatible_modes, fill_scaling
from kazanpy.vulkan.registry import vk


@command
def get_physical_device_surface_capabilities2_khr(
    physical: object, info: Struct, out: Struct
) -> None:
    get_physical_device_surface_capabilities_khr(physical, info.surface, out.surface_capabilities)
    if protection := out.find("VkSurfaceProtectedCapabilitiesKHR"):
        protection.fill({"supports_protected": False})
    if scaling := out.find("VkSurfacePresentScalingCapabilitiesKHR"):
        fill_scaling(out.surface_capabilities, scaling)
    if compatible := out.find("VkSurfacePresentModeCompatibilityKHR"):
        asked = info.find("VkSurfacePresentModeKHR")
        fill_compatible_modes(asked.present_mode if asked else vk.PRESENT_MODE_FIFO_KHR, compatible)


@command
def get_physical_device_surface_formats2_khr(physical: object, info: Struct) -> list[Any]:
    formats = get_physical_device_surface_formats_khr(physical, info.surface)
    return [{"surface_format": each} for each in formats]
