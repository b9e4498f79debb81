"""The questions of `khr_surface`, in structs that can be extended."""

from typing import Any

from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.extensions.khr_surface import (
    get_physical_device_surface_capabilities_khr,
    get_physical_device_surface_formats_khr,
)


@command
def get_physical_device_surface_capabilities2_khr(
    physical: object, info: Struct, out: Struct
) -> None:
    get_physical_device_surface_capabilities_khr(physical, info.surface, out.surface_capabilities)


@command
def get_physical_device_surface_formats2_khr(physical: object, info: Struct) -> list[Any]:
    formats = get_physical_device_surface_formats_khr(physical, info.surface)
    return [{"surface_format": each} for each in formats]
