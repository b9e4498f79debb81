"""Waiting until a numbered presentation has reached its surface."""

from kazanpy.device.resources.handles import Kind
from kazanpy.jit.graph.kinds import I64
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.ops import below
from kazanpy.vulkan.abi.native import Call, native
from kazanpy.vulkan.objects.synchronization import wait
from kazanpy.vulkan.wsi.presenting import SWAPCHAIN

FEATURES = ["presentWait"]


@native
def wait_for_present_khr(call: Call, swapchain: Value, id: Value, timeout: Value) -> Value:
    own = call.resolve(swapchain, Kind.SWAPCHAIN, SWAPCHAIN)
    return wait(call, lambda: ~below(own.at("shown_id").load_atomic(I64), id), timeout)
