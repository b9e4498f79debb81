"""X windows, through XCB."""

from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.wsi import x11
from kazanpy.vulkan.wsi.surfaces import Surface, WindowSurface


@command
def create_xcb_surface_khr(instance: object, info: Struct) -> Surface:
    return WindowSurface(x11.Window(info.connection, info.window))


@command
def get_physical_device_xcb_presentation_support_khr(
    physical: object, family: int, connection: int, visual: int
) -> bool:
    return visual in x11.usable_visuals(connection)
