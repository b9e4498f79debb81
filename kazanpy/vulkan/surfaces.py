"""Surfaces: X windows, and headless ones that show nothing."""

from typing import Any

from kazanpy.device.limits import MAX_IMAGE_SIZE
from kazanpy.vulkan import x11
from kazanpy.vulkan.entry import command
from kazanpy.vulkan.objects import Object
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.structs import Struct

FORMATS = (
    vk.FORMAT_B8G8R8A8_SRGB,
    vk.FORMAT_B8G8R8A8_UNORM,
    vk.FORMAT_R8G8B8A8_SRGB,
    vk.FORMAT_R8G8B8A8_UNORM,
)
_USAGES = "TRANSFER_SRC TRANSFER_DST SAMPLED STORAGE COLOR_ATTACHMENT INPUT_ATTACHMENT"
_ANY_SIZE = (0xFFFFFFFF, 0xFFFFFFFF)


class Surface(Object):
    """A headless one."""

    window: x11.Window | None = None
    swapchain: Any = None
    """The one that is not retired."""

    def size(self) -> tuple[int, int] | None:
        """None if it takes its swapchain's."""
        return None

    def is_usable(self) -> bool:
        return True

    def has_alpha(self) -> bool:
        return False


class WindowSurface(Surface):
    window: x11.Window

    def __init__(self, window: x11.Window) -> None:
        self.window = window

    def size(self) -> tuple[int, int]:
        _, width, height = self.window.geometry()
        return width, height

    def is_usable(self) -> bool:
        return self.window.is_usable()

    def has_alpha(self) -> bool:
        return self.window.geometry().depth == 32


def _extent(size: tuple[int, int]) -> dict[str, int]:
    return {"width": size[0], "height": size[1]}


@command
def create_headless_surface_ext(instance: object, info: Struct) -> Surface:
    return Surface()


@command
def create_xcb_surface_khr(instance: object, info: Struct) -> Surface:
    return WindowSurface(x11.Window(info.connection, info.window))


@command
def create_xlib_surface_khr(instance: object, info: Struct) -> Surface:
    return WindowSurface(x11.Window(x11.connection_of(info.dpy), info.window))


@command
def get_physical_device_xcb_presentation_support_khr(
    physical: object, family: int, connection: int, visual: int
) -> bool:
    return visual in x11.usable_visuals(connection)


@command
def get_physical_device_xlib_presentation_support_khr(
    physical: object, family: int, display: int, visual: int
) -> bool:
    return visual in x11.usable_visuals(x11.connection_of(display))


@command
def get_physical_device_surface_support_khr(
    physical: object, family: int, surface: Surface
) -> bool:
    return surface.is_usable()


@command
def get_physical_device_surface_capabilities_khr(
    physical: object, surface: Surface, out: Struct
) -> None:
    size = surface.size()
    blended = vk.COMPOSITE_ALPHA_PRE_MULTIPLIED_BIT_KHR if surface.has_alpha() else 0
    usages = sum(getattr(vk, f"IMAGE_USAGE_{each}_BIT") for each in _USAGES.split())
    out.fill(
        {
            "min_image_count": 2,
            "max_image_count": 0,  # no limit
            "current_extent": _extent(size or _ANY_SIZE),
            "min_image_extent": _extent(size or (1, 1)),
            "max_image_extent": _extent(size or (MAX_IMAGE_SIZE, MAX_IMAGE_SIZE)),
            "max_image_array_layers": 1,
            "supported_transforms": vk.SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
            "current_transform": vk.SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
            "supported_composite_alpha": vk.COMPOSITE_ALPHA_OPAQUE_BIT_KHR | blended,
            "supported_usage_flags": usages,
        }
    )


@command
def get_physical_device_surface_capabilities2_khr(
    physical: object, info: Struct, out: Struct
) -> None:
    get_physical_device_surface_capabilities_khr(physical, info.surface, out.surface_capabilities)


@command
def get_physical_device_surface_formats_khr(physical: object, surface: object) -> list[Any]:
    return [{"format": each, "color_space": vk.COLOR_SPACE_SRGB_NONLINEAR_KHR} for each in FORMATS]


@command
def get_physical_device_surface_formats2_khr(physical: object, info: Struct) -> list[Any]:
    formats = get_physical_device_surface_formats_khr(physical, info.surface)
    return [{"surface_format": each} for each in formats]


@command
def get_physical_device_surface_present_modes_khr(physical: object, surface: object) -> list[int]:
    """They are alike: every image is shown, in order. Core X has no vertical blank to wait for."""
    return [vk.PRESENT_MODE_FIFO_KHR, vk.PRESENT_MODE_IMMEDIATE_KHR]


@command
def get_physical_device_present_rectangles_khr(physical: object, surface: Surface) -> list[Any]:
    size = surface.size() or (MAX_IMAGE_SIZE, MAX_IMAGE_SIZE)
    return [{"offset": {"x": 0, "y": 0}, "extent": _extent(size)}]


@command
def get_device_group_surface_present_modes_khr(device: object, surface: Surface) -> int:
    return vk.DEVICE_GROUP_PRESENT_MODE_LOCAL_BIT_KHR


@command
def get_device_group_present_capabilities_khr(device: object, out: Struct) -> None:
    mask = [1] + [0] * (vk.MAX_DEVICE_GROUP_SIZE - 1)
    out.fill({"present_mask": mask, "modes": vk.DEVICE_GROUP_PRESENT_MODE_LOCAL_BIT_KHR})
