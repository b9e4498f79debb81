"""Blend modes such as those of PDF and SVG. All blending here is in the order of the primitives."""

from kazanpy.device.stream.state import STATE
from kazanpy.jit.graph.kinds import I8
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import counting
from kazanpy.jit.language.memory import Array
from kazanpy.jit.language.ops import below, resize
from kazanpy.jit.language.records import offset_of
from kazanpy.raster.state.records import MAX_ATTACHMENTS
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.recording.recorders import set_state

FEATURES = ["advancedBlendCoherentOperations"]
PROPERTIES = {
    "advancedBlendMaxColorAttachments": MAX_ATTACHMENTS,
    "advancedBlendIndependentBlend": True,
    "advancedBlendNonPremultipliedSrcColor": True,
    "advancedBlendNonPremultipliedDstColor": True,
    "advancedBlendCorrelatedOverlap": True,
    "advancedBlendAllOperations": True,
}

_FIELDS = "src_premultiplied", "dst_premultiplied", "blend_overlap", "clamp_results"


def _set_element(call: Call, row: str, attachment: Value) -> Array:
    size = STATE[row].itemsize // MAX_ATTACHMENTS
    return Array(set_state(call, offset_of(STATE, row) + attachment * size, size), STATE[row].base)


@native
def cmd_set_color_blend_advanced_ext(call: Call, first: Value, count: Value, blends: Data) -> None:
    """It replaces an equation, and the next equation replaces it."""
    with counting(0, count) as i:
        number, given = first + i, blends[i]
        call.require(below(number, MAX_ATTACHMENTS), "there is no colour attachment {:u}.", number)
        equation = _set_element(call, "blend_equations", number)
        for place, word in enumerate((0, 0, given.advanced_blend_op) * 2):
            equation[place] = word
        own = _set_element(call, "advanced_blends", number)
        for place, name in enumerate(_FIELDS):
            own[place] = resize(getattr(given, name), I8)
