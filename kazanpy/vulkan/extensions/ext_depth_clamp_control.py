"""Depth may be clamped to one range, whatever the viewports have."""

from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import when
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.recording.recorders import set_row

FEATURES = ["depthClampControl"]


@native
def cmd_set_depth_clamp_range_ext(call: Call, mode: Value, given: Data) -> None:
    set_row(call, "depth_clamp_mode")[0] = mode
    with when((mode != 0) & ~given.is_null):
        own = set_row(call, "depth_clamp_range")
        own[0], own[1] = given.min_depth_clamp, given.max_depth_clamp
