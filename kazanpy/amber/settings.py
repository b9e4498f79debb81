"""Fixed-function state by VkScript's names, and what it becomes on the device.

Enumerants are kept as Vulkan's names without their prefixes, since scripts may name ones that the
device lacks.
"""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum
from typing import Any, NamedTuple

from kazanpy.amber.outcome import ScriptError
from kazanpy.amber.tokens import Tokens
from kazanpy.raster.state import pipeline as state
from kazanpy.texel.descriptors.state import CompareOp


class Choices(NamedTuple):
    what: str
    prefix: str
    words: str

    def read(self, tokens: Tokens) -> str:
        names = self.words.split()
        aliases = {word: name for word, name in _AMBER_SPELLINGS.items() if name in names}
        return tokens.choose(
            self.what, {each.lower(): each for each in names} | aliases, self.prefix
        )


def _names(enum: type[Enum]) -> str:
    return " ".join(enum.__members__)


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
TOPOLOGY = Choices("topology", "VK_PRIMITIVE_TOPOLOGY_", _names(state.Topology))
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
POLYGON_MODE = Choices("polygon mode", "VK_POLYGON_MODE_", _names(state.PolygonMode))
FRONT_FACE = Choices("front face", "VK_FRONT_FACE_", _names(state.FrontFace))
COMPARE_OP = Choices("comparison", "VK_COMPARE_OP_", _names(CompareOp))
STENCIL_OP = Choices("stencil operation", "VK_STENCIL_OP_", _names(state.StencilOp))
LOGIC_OP = Choices("logic operation", "VK_LOGIC_OP_", _names(state.LogicOp))
BLEND_FACTOR = Choices("blend factor", "VK_BLEND_FACTOR_", _names(state.BlendFactor))
BLEND_OP = Choices(
    "blend operation", "VK_BLEND_OP_", f"{_names(state.BlendOp)} {_names(state.AdvancedOp)}"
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


def _color(values: Mapping[str, Any]) -> state.ColorState:
    color_op, alpha_op = values["colorBlendOp"], values["alphaBlendOp"]
    plain = state.ColorState(write_mask=state.ColorComponent(values["colorWriteMask"]))
    if not values["blendEnable"]:
        return plain
    if not state.BlendOp.__members__.keys() >= {color_op, alpha_op}:
        if color_op != alpha_op:
            raise ScriptError(
                f"an advanced blend needs one operation for colour and alpha, not {color_op} and "
                f"{alpha_op}."
            )
        return replace(plain, advanced=state.AdvancedBlend(state.AdvancedOp[color_op]))
    blend = state.Blend(
        src_color=state.BlendFactor[values["srcColorBlendFactor"]],
        dst_color=state.BlendFactor[values["dstColorBlendFactor"]],
        color_op=state.BlendOp[color_op],
        src_alpha=state.BlendFactor[values["srcAlphaBlendFactor"]],
        dst_alpha=state.BlendFactor[values["dstAlphaBlendFactor"]],
        alpha_op=state.BlendOp[alpha_op],
    )
    return replace(plain, blend=blend)


def _stencil_ops(values: Mapping[str, Any], face: str) -> state.StencilOps:
    fail, pass_, depth_fail = (state.StencilOp[values[f"{face}.{name}"]] for name in _FACE_OPS)
    return state.StencilOps(fail, pass_, depth_fail, CompareOp[values[f"{face}.compareOp"]])


def _stencil_values(values: Mapping[str, Any], face: str) -> state.StencilValues:
    return state.StencilValues(*(values[f"{face}.{name}"] & 255 for name in _FACE_VALUES))


def device_state(
    settings: Mapping[str, Any], color_count: int, attributes: tuple[state.VertexAttribute, ...]
) -> tuple[state.PipelineState, state.DynamicState]:
    values = {**DEFAULTS, **settings}
    fixed = state.PipelineState(
        attributes=attributes,
        topology=state.Topology[values["topology"]],
        primitive_restart=values["primitiveRestartEnable"],
        patch_control_points=values.get("patchControlPoints", 3),
        rasterizer_discard=values["rasterizerDiscardEnable"],
        polygon_mode=state.PolygonMode[values["polygonMode"]],
        depth_clamp=values["depthClampEnable"],
        depth_bias=values["depthBiasEnable"],
        cull_mode=state.CullMode(values["cullMode"]),
        front_face=state.FrontFace[values["frontFace"]],
        depth_test=values["depthTestEnable"],
        depth_write=values["depthWriteEnable"],
        depth_compare=CompareOp[values["depthCompareOp"]],
        depth_bounds=values["depthBoundsTestEnable"],
        stencil_test=values["stencilTestEnable"],
        stencil_front=_stencil_ops(values, "front"),
        stencil_back=_stencil_ops(values, "back"),
        logic_op=state.LogicOp[values["logicOp"]] if values["logicOpEnable"] else None,
        colors=(_color(values),) * color_count,
    )
    dynamic = state.DynamicState(
        viewports=(values["viewport"],) if "viewport" in values else (),
        line_width=values["lineWidth"],
        depth_bias=state.DepthBias(*(values[name] for name in _DEPTH_BIAS)),
        depth_bounds=(values["minDepthBounds"], values["maxDepthBounds"]),
        stencil_front=_stencil_values(values, "front"),
        stencil_back=_stencil_values(values, "back"),
    )
    return fixed, dynamic
