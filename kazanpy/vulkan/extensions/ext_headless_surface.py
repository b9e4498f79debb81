"""Surfaces that show nothing."""

from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.wsi.surfaces import Surface


@command
def create_headless_surface_ext(instance: object, info: Struct) -> Surface:
    return Surface()
