"""Fixed-function state by VkScript's names, and what it becomes on the device.

Enumerants are kept as Vulkan's names without their prefixes, since scripts may name ones that the
device lacks.
"""

from collections.abc import Mapping
from enum import Enum
from typing import Any, NamedTuple, TypeVar

from kazanpy.errors import UnsupportedError
from kazanpy.raster import state
from kazanpy.texel.state import CompareOp

E = TypeVar("E", bound=Enum)


class Choices(NamedTuple):
    what: str
    prefix: str
    words: str

    def vulkan(self) -> dict[str, str]:
        """VkScript's spellings."""
        names = self.words.split()
        return {f"{self.prefix}{name}{end}": name for name in names for end in ("", "_EXT")}

    def amber(self) -> dict[str, str]:
        """AmberScript's spellings."""
        names = self.words.split()
        aliases = {word: name for word, name in _AMBER_SPELLINGS.items() if name in names}
        return {name.lower(): name for name in names} | aliases


_AMBER_SPELLINGS = {
    "substract": "SUBTRACT",
    "reverse_substract": "REVERSE_SUBTRACT",
    "invert_org": "INVERT_OVG",
} | {
    word: word.replace("_", "").upper()
    for word in (
        "color_dodge",
        "color_burn",
        "hard_light",
        "soft_light",
        "linear_dodge",
        "linear_burn",
        "vivid_light",
        "linear_light",
        "pin_light",
        "hard_mix",
    )
}
TOPOLOGY = Choices(
    "topology",
    "VK_PRIMITIVE_TOPOLOGY_",
    """POINT_LIST LINE_LIST LINE_STRIP TRIANGLE_LIST TRIANGLE_STRIP TRIANGLE_FAN PATCH_LIST
    LINE_LIST_WITH_ADJACENCY LINE_STRIP_WITH_ADJACENCY TRIANGLE_LIST_WITH_ADJACENCY
    TRIANGLE_STRIP_WITH_ADJACENCY""",
)
TOPOLOGIES = {name: name for name in TOPOLOGY.words.split()} | {
    "GL_POINTS": "POINT_LIST",
    "GL_LINES": "LINE_LIST",
    "GL_LINE_STRIP": "LINE_STRIP",
    "GL_TRIANGLES": "TRIANGLE_LIST",
    "GL_TRIANGLE_STRIP": "TRIANGLE_STRIP",
    "GL_TRIANGLE_FAN": "TRIANGLE_FAN",
    "GL_PATCHES": "PATCH_LIST",
    "GL_LINES_ADJACENCY": "LINE_LIST_WITH_ADJACENCY",
    "GL_LINE_STRIP_ADJACENCY": "LINE_STRIP_WITH_ADJACENCY",
    "GL_TRIANGLES_ADJACENCY": "TRIANGLE_LIST_WITH_ADJACENCY",
    "GL_TRIANGLE_STRIP_ADJACENCY": "TRIANGLE_STRIP_WITH_ADJACENCY",
}
POLYGON_MODE = Choices("polygon mode", "VK_POLYGON_MODE_", "FILL LINE POINT")
FRONT_FACE = Choices("front face", "VK_FRONT_FACE_", "COUNTER_CLOCKWISE CLOCKWISE")
COMPARE_OP = Choices("comparison", "VK_COMPARE_OP_", " ".join(CompareOp.__members__))
STENCIL_OP = Choices(
    "stencil operation",
    "VK_STENCIL_OP_",
    """KEEP ZERO REPLACE INCREMENT_AND_CLAMP DECREMENT_AND_CLAMP INVERT INCREMENT_AND_WRAP
    DECREMENT_AND_WRAP""",
)
LOGIC_OP = Choices(
    "logic operation",
    "VK_LOGIC_OP_",
    """CLEAR AND AND_REVERSE COPY AND_INVERTED NO_OP XOR OR NOR EQUIVALENT INVERT OR_REVERSE
    COPY_INVERTED OR_INVERTED NAND SET""",
)
BLEND_FACTOR = Choices(
    "blend factor",
    "VK_BLEND_FACTOR_",
    "ZERO ONE SRC_ALPHA_SATURATE "
    + " ".join(
        f"{inverse}{source}_{part}"
        for inverse in ("", "ONE_MINUS_")
        for source in ("SRC", "DST", "CONSTANT", "SRC1")
        for part in ("COLOR", "ALPHA")
    ),
)
BLEND_OP = Choices(
    "blend operation",
    "VK_BLEND_OP_",
    """ADD SUBTRACT REVERSE_SUBTRACT MIN MAX ZERO SRC DST SRC_OVER DST_OVER SRC_IN DST_IN SRC_OUT
    DST_OUT SRC_ATOP DST_ATOP XOR MULTIPLY SCREEN OVERLAY DARKEN LIGHTEN COLORDODGE COLORBURN
    HARDLIGHT SOFTLIGHT DIFFERENCE EXCLUSION INVERT INVERT_RGB LINEARDODGE LINEARBURN VIVIDLIGHT
    LINEARLIGHT PINLIGHT HARDMIX HSL_HUE HSL_SATURATION HSL_COLOR HSL_LUMINOSITY PLUS PLUS_CLAMPED
    PLUS_CLAMPED_ALPHA PLUS_DARKER MINUS MINUS_CLAMPED CONTRAST INVERT_OVG RED GREEN BLUE""",
)

_FACE_OPS = ("failOp", "passOp", "depthFailOp")
_FACE_VALUES = {"compareMask": 255, "writeMask": 255, "reference": 0}
_FACES = ("front", "back")
_SWITCHES = (
    "primitiveRestart", "depthClamp", "rasterizerDiscard", "depthBias", "logicOp", "blend",
    "depthTest", "depthWrite", "depthBoundsTest", "stencilTest",
)  # fmt: skip
_DEPTH_BIAS = ("depthBiasConstantFactor", "depthBiasClamp", "depthBiasSlopeFactor")

ENUMERATED: dict[str, tuple[Choices, str]] = {
    "topology": (TOPOLOGY, "TRIANGLE_STRIP"),
    "polygonMode": (POLYGON_MODE, "FILL"),
    "frontFace": (FRONT_FACE, "COUNTER_CLOCKWISE"),
    "logicOp": (LOGIC_OP, "CLEAR"),
    "depthCompareOp": (COMPARE_OP, "ALWAYS"),
    "srcColorBlendFactor": (BLEND_FACTOR, "ONE"),
    "dstColorBlendFactor": (BLEND_FACTOR, "ZERO"),
    "colorBlendOp": (BLEND_OP, "ADD"),
    "srcAlphaBlendFactor": (BLEND_FACTOR, "ONE"),
    "dstAlphaBlendFactor": (BLEND_FACTOR, "ZERO"),
    "alphaBlendOp": (BLEND_OP, "ADD"),
    **{f"{face}.compareOp": (COMPARE_OP, "ALWAYS") for face in _FACES},
    **{f"{face}.{name}": (STENCIL_OP, "KEEP") for face in _FACES for name in _FACE_OPS},
}
"""Each setting's choices, and its default."""

DEFAULTS: dict[str, Any] = {
    **{name: default for name, (_, default) in ENUMERATED.items()},
    **{f"{name}Enable": False for name in _SWITCHES},
    **dict.fromkeys((*_DEPTH_BIAS, "minDepthBounds", "maxDepthBounds"), 0.0),
    **{f"{face}.{name}": value for face in _FACES for name, value in _FACE_VALUES.items()},
    "lineWidth": 1.0,
    "cullMode": 0,
    "colorWriteMask": 15,
}
"""Besides these, a pipeline may have a `viewport` and `patchControlPoints`."""


def _member(enum: type[E], name: str) -> E:
    if name not in enum.__members__:
        raise UnsupportedError(f"the device lacks the {enum.__name__} {name}.")
    return enum[name]


def _blend(values: Mapping[str, Any]) -> state.Blend:
    return state.Blend(
        src_color=_member(state.BlendFactor, values["srcColorBlendFactor"]),
        dst_color=_member(state.BlendFactor, values["dstColorBlendFactor"]),
        color_op=_member(state.BlendOp, values["colorBlendOp"]),
        src_alpha=_member(state.BlendFactor, values["srcAlphaBlendFactor"]),
        dst_alpha=_member(state.BlendFactor, values["dstAlphaBlendFactor"]),
        alpha_op=_member(state.BlendOp, values["alphaBlendOp"]),
    )


def device_state(
    settings: Mapping[str, Any], color_count: int, attributes: tuple[state.VertexAttribute, ...]
) -> tuple[state.PipelineState, state.DynamicState]:
    values = {**DEFAULTS, **settings}
    color = state.ColorState(
        blend=_blend(values) if values["blendEnable"] else None,
        write_mask=state.ColorComponent(values["colorWriteMask"]),
    )
    fixed: dict[str, Any] = {
        "attributes": attributes,
        "topology": _member(state.Topology, values["topology"]),
        "cull_mode": state.CullMode(values["cullMode"]),
        "front_face": state.FrontFace[values["frontFace"]],
        "depth_test": values["depthTestEnable"],
        "depth_write": values["depthWriteEnable"],
        "depth_compare": CompareOp[values["depthCompareOp"]],
        "colors": (color,) * color_count,
    }
    dynamic: dict[str, Any] = {}
    for switch, name in _PLAIN_SWITCHES.items():
        if values[switch]:
            fixed[name] = True
    if "viewport" in values:
        dynamic["viewports"] = (values["viewport"],)
    if values["topology"] == "PATCH_LIST":
        fixed["patch_control_points"] = values.get("patchControlPoints", 3)
    if values["polygonMode"] != "FILL":
        fixed["polygon_mode"] = state.PolygonMode[values["polygonMode"]]
    if values["logicOpEnable"]:
        fixed["logic_op"] = state.LogicOp[values["logicOp"]]
    if "lineWidth" in settings:
        dynamic["line_width"] = values["lineWidth"]
    if values["depthBiasEnable"]:
        dynamic["depth_bias"] = state.DepthBias(*(values[name] for name in _DEPTH_BIAS))
    if values["depthBoundsTestEnable"]:
        dynamic["depth_bounds"] = (values["minDepthBounds"], values["maxDepthBounds"])
    for face in _FACES if values["stencilTestEnable"] else ():
        fixed[f"stencil_{face}"] = state.StencilOps(
            fail_op=state.StencilOp[values[f"{face}.failOp"]],
            pass_op=state.StencilOp[values[f"{face}.passOp"]],
            depth_fail_op=state.StencilOp[values[f"{face}.depthFailOp"]],
            compare_op=CompareOp[values[f"{face}.compareOp"]],
        )
        dynamic[f"stencil_{face}"] = state.StencilValues(
            compare_mask=values[f"{face}.compareMask"] & 255,
            write_mask=values[f"{face}.writeMask"] & 255,
            reference=values[f"{face}.reference"] & 255,
        )
    return state.PipelineState(**fixed), state.DynamicState(**dynamic)


_PLAIN_SWITCHES = {
    "primitiveRestartEnable": "primitive_restart",
    "depthClampEnable": "depth_clamp",
    "rasterizerDiscardEnable": "rasterizer_discard",
    "depthBiasEnable": "depth_bias",
    "depthBoundsTestEnable": "depth_bounds",
    "stencilTestEnable": "stencil_test",
}
