"""Making swapchains. Acquiring and presenting are native code, in `wsi.presenting`."""

from typing import Any

from kazanpy.device.physical.limits import MAX_IMAGE_SIZE
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.handles import Status
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.images import Image, format_of
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.wsi.surfaces import FORMATS, Surface, extent
from kazanpy.vulkan.wsi.swapchains import Swapchain


@command
def create_swapchain_khr(device: Device, info: Struct) -> Swapchain:
    surface = info.surface
    if surface.swapchain not in (None, info.old_swapchain):
        raise Status(
            vk.ERROR_NATIVE_WINDOW_IN_USE_KHR,
            "the surface has a swapchain. Destroy that, or pass it as oldSwapchain.",
        )
    if surface.swapchain:
        surface.swapchain.record["is_retired"], surface.swapchain = 1, None  # even if this fails
    if not surface.is_usable():
        raise Status(
            vk.ERROR_INITIALIZATION_FAILED,
            "the window needs a visual with 8 bits a channel, at a depth of 24 or 32.",
        )
    if info.image_format not in FORMATS:
        names = ", ".join(format_of(each).name for each in FORMATS)
        raise Status(
            vk.ERROR_INITIALIZATION_FAILED,
            f"a swapchain cannot have VkFormat {info.image_format}. Use one of {names}.",
        )
    surface.swapchain = swapchain = Swapchain(device, info)
    return swapchain


@command
def get_swapchain_images_khr(device: Device, swapchain: Swapchain) -> list[Image]:
    return swapchain.images


@command
def get_physical_device_present_rectangles_khr(physical: object, surface: Surface) -> list[Any]:
    size = surface.size() or (MAX_IMAGE_SIZE, MAX_IMAGE_SIZE)
    return [{"offset": {"x": 0, "y": 0}, "extent": extent(size)}]


@command
def get_device_group_surface_present_modes_khr(device: object, surface: Surface) -> int:
    return vk.DEVICE_GROUP_PRESENT_MODE_LOCAL_BIT_KHR


@command
def get_device_group_present_capabilities_khr(device: object, out: Struct) -> None:
    mask = [1] + [0] * (vk.MAX_DEVICE_GROUP_SIZE - 1)
    out.fill({"present_mask": mask, "modes": vk.DEVICE_GROUP_PRESENT_MODE_LOCAL_BIT_KHR})
