"""Giving images back unshown. Present modes are all alike, so changing between them needs nothing.
A presentation's fences are in `wsi.presenting`."""

from kazanpy.device.resources.handles import Kind
from kazanpy.jit.language.control import counting
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.wsi.presenting import SWAPCHAIN, free_image, image_of

FEATURES = ["swapchainMaintenance1"]


@native
def release_swapchain_images_khr(call: Call, info: Data) -> None:
    own = call.resolve(info.swapchain, Kind.SWAPCHAIN, SWAPCHAIN)
    with counting(0, info.image_index_count) as i:
        free_image(own, image_of(call, own, info.image_indices[i]))
