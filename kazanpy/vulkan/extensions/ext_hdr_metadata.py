"""A hint of how pictures were mastered."""

from kazanpy.device.resources.handles import Kind
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import counting
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.wsi.presenting import SWAPCHAIN


@native
def set_hdr_metadata_ext(call: Call, count: Value, swapchains: Data, metadata: Data) -> None:
    """Surfaces are sRGB, and have no way to pass it on."""
    with counting(0, count) as i:
        call.resolve(swapchains[i], Kind.SWAPCHAIN, SWAPCHAIN)
