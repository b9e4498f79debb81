"""X windows, through the XCB connection under an Xlib display."""

from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.wsi import x11
from kazanpy.vulkan.wsi.surfaces import Surface, WindowSurface


@command
def create_xlib_surface_khr(instance: object, info: Struct) -> Surface:
    return WindowSurface(x11.Window(x11.connection_of(info.dpy), info.window))


@command
def get_physical_device_xlib_presentation_support_khr(
    physical: object, family: int, display: int, visual: int
) -> bool:
    return visual in x11.usable_visuals(x11.connection_of(display))
