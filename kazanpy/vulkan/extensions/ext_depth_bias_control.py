"""A choice of what a depth bias's constant factor counts. The older call resets that choice."""

from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import when
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.recording.recorders import set_row

FEATURES = [
    "depthBiasControl",
    "leastRepresentableValueForceUnormRepresentation",
    "floatRepresentation",
    "depthBiasExact",
]


@native
def cmd_set_depth_bias(call: Call, constant: Value, clamp: Value, slope: Value) -> None:
    own = set_row(call, "depth_bias")
    own[0], own[1], own[2] = constant, clamp, slope
    set_row(call, "bias_representation")
    set_row(call, "exact_bias")


@native
def cmd_set_depth_bias2_ext(call: Call, info: Data) -> None:
    factors = info.depth_bias_constant_factor, info.depth_bias_clamp, info.depth_bias_slope_factor
    cmd_set_depth_bias(call, *factors)
    choice = info.find("VkDepthBiasRepresentationInfoEXT")
    with when(~choice.is_null):
        set_row(call, "bias_representation")[0] = choice.depth_bias_representation
        set_row(call, "exact_bias")[0] = choice.depth_bias_exact
