"""A graphics pipeline's state as one flat table of *settings*, which dynamic state overrides.

Most settings are named for the fields of the device's PipelineState and DynamicState.
"""

from collections.abc import Collection, Mapping
from typing import Any

from kazanpy import device as core
from kazanpy.errors import UsageError
from kazanpy.spirv.grammar import ExecutionModel
from kazanpy.vulkan.memory import format_of
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.render_passes import rect
from kazanpy.vulkan.structs import Struct

Settings = dict[str, Any]

FACES = ("front", "back")
STENCIL_VALUES = core.StencilValues._fields

_DYNAMIC = {
    "VIEWPORT": ["viewports"],
    "VIEWPORT_WITH_COUNT": ["viewports", "viewport_count"],
    "SCISSOR": ["scissors"],
    "SCISSOR_WITH_COUNT": ["scissors"],
    "LINE_WIDTH": ["line_width"],
    "DEPTH_BIAS": ["bias_values"],
    "BLEND_CONSTANTS": ["blend_constants"],
    "DEPTH_BOUNDS": ["bounds_values"],
    **{f"STENCIL_{v.upper()}": [f"{face}_{v}" for face in FACES] for v in STENCIL_VALUES},
    "STENCIL_OP": [f"stencil_{face}" for face in FACES],
    "VERTEX_INPUT_BINDING_STRIDE": ["strides"],
    "CULL_MODE": ["cull_mode"],
    "FRONT_FACE": ["front_face"],
    "PRIMITIVE_TOPOLOGY": ["topology"],
    "DEPTH_COMPARE_OP": ["depth_compare"],
    "DEPTH_TEST_ENABLE": ["depth_test"],
    "DEPTH_WRITE_ENABLE": ["depth_write"],
    "DEPTH_BOUNDS_TEST_ENABLE": ["depth_bounds"],
    "STENCIL_TEST_ENABLE": ["stencil_test"],
    "RASTERIZER_DISCARD_ENABLE": ["rasterizer_discard"],
    "DEPTH_BIAS_ENABLE": ["depth_bias"],
    "PRIMITIVE_RESTART_ENABLE": ["primitive_restart"],
}
"""The settings that each VkDynamicState stands for."""

_SETTINGS_OF = {getattr(vk, f"DYNAMIC_STATE_{name}"): names for name, names in _DYNAMIC.items()}


def dynamic_names(info: Struct) -> frozenset[str]:
    states = info.dynamic_state.dynamic_states if info.dynamic_state else []
    return frozenset(name for state in states for name in _SETTINGS_OF[state])


def viewport(given: Struct) -> core.Viewport:
    return core.Viewport(*(getattr(given, name) for name in core.Viewport._fields))


def stencil_ops(fail: int, passed: int, depth_fail: int, compare: int) -> core.StencilOps:
    ops = core.StencilOp(fail), core.StencilOp(passed), core.StencilOp(depth_fail)
    return core.StencilOps(*ops, core.CompareOp(compare))


def dynamic_state(settings: Mapping[str, Any]) -> core.DynamicState:
    """What was never set keeps the device's default."""
    count = settings.get("viewport_count", 0)
    viewports, scissors = settings.get("viewports", {}), settings.get("scissors", {})
    front, back = (
        core.StencilValues(
            **{v: settings[f"{face}_{v}"] for v in STENCIL_VALUES if f"{face}_{v}" in settings}
        )
        for face in FACES
    )
    drawn = range(0 if settings.get("rasterizer_discard") else count)
    if any(index not in viewports or index not in scissors for index in drawn):
        raise UsageError("a draw needs a viewport and a scissor that were never set.")
    return core.DynamicState(
        viewports=tuple(viewports[index] for index in drawn),
        scissors=tuple(scissors[index] for index in drawn),
        blend_constants=settings.get("blend_constants", (0.0, 0.0, 0.0, 0.0)),
        line_width=settings.get("line_width") or 1.0,
        depth_bias=settings.get("bias_values", core.DepthBias()),
        depth_bounds=settings.get("bounds_values", (0.0, 1.0)),
        stencil_front=front,
        stencil_back=back,
    )


def static_settings(
    info: Struct, dynamic: Collection[str], models: Collection[ExecutionModel]
) -> Settings:
    """Reads only the structs that Vulkan says are valid, and leaves out what is dynamic."""
    assembly = info.input_assembly_state
    settings = _vertex_input(info.vertex_input_state) | _rasterization(info.rasterization_state)
    settings["topology"] = core.Topology(assembly.topology)
    settings["primitive_restart"] = bool(assembly.primitive_restart_enable)
    if ExecutionModel.TessellationControl in models:
        settings["patch_control_points"] = info.tessellation_state.patch_control_points
        if origin := info.tessellation_state.find(
            "VkPipelineTessellationDomainOriginStateCreateInfo"
        ):
            settings["domain_origin"] = core.DomainOrigin(origin.domain_origin)
    if not settings["rasterizer_discard"] or "rasterizer_discard" in dynamic:
        has_color, has_depth = _attachments(info)
        settings |= _viewports(info.viewport_state, dynamic) | _multisample(info.multisample_state)
        settings |= (
            _depth_stencil(info.depth_stencil_state)
            if has_depth and info.depth_stencil_state
            else {}
        )
        settings |= (
            _color_blend(info.color_blend_state) if has_color and info.color_blend_state else {}
        )
    # Even a dynamic topology is of the class that is given here.
    return {k: value for k, value in settings.items() if k not in dynamic or k == "topology"}


def _attachments(info: Struct) -> tuple[bool, bool]:
    """Whether the pipeline draws to colour, and to depth or stencil."""
    if info.render_pass:
        subpass = info.render_pass.subpasses[info.subpass]
        return any(subpass.colors), bool(subpass.depth_stencil)
    given = info.find("VkPipelineRenderingCreateInfo")
    if given is None:
        return False, False
    return given.color_attachment_count > 0, bool(
        given.depth_attachment_format or given.stencil_attachment_format
    )


def _vertex_input(state: Struct) -> Settings:
    bindings = {each.binding: each for each in state.vertex_binding_descriptions}
    extra = state.find("VkPipelineVertexInputDivisorStateCreateInfo")
    divisors = (
        {each.binding: each.divisor for each in extra.vertex_binding_divisors} if extra else {}
    )
    attributes = tuple(
        core.VertexAttribute(
            location=each.location,
            binding=each.binding,
            format=format_of(each.format),
            offset=each.offset,
            per_instance=bindings[each.binding].input_rate == vk.VERTEX_INPUT_RATE_INSTANCE,
            divisor=divisors.get(each.binding, 1),
        )
        for each in state.vertex_attribute_descriptions
    )
    return {"attributes": attributes, "strides": {n: each.stride for n, each in bindings.items()}}


def _rasterization(state: Struct) -> Settings:
    bias = state.depth_bias_constant_factor, state.depth_bias_clamp, state.depth_bias_slope_factor
    return {
        "depth_clamp": bool(state.depth_clamp_enable),
        "rasterizer_discard": bool(state.rasterizer_discard_enable),
        "polygon_mode": core.PolygonMode(state.polygon_mode),
        "cull_mode": core.CullMode(state.cull_mode),
        "front_face": core.FrontFace(state.front_face),
        "depth_bias": bool(state.depth_bias_enable),
        "bias_values": core.DepthBias(*bias),
        "line_width": state.line_width,
    }


def _viewports(state: Struct | None, dynamic: Collection[str]) -> Settings:
    if state is None:
        return {}
    return {
        "viewport_count": state.viewport_count,
        "viewports": {}
        if "viewports" in dynamic
        else dict(enumerate(map(viewport, state.viewports))),
        "scissors": {} if "scissors" in dynamic else dict(enumerate(map(rect, state.scissors))),
    }


def _multisample(state: Struct | None) -> Settings:
    if state is None:
        return {}
    return {
        "samples": state.rasterization_samples,
        "sample_shading": state.min_sample_shading if state.sample_shading_enable else 0.0,
        "sample_mask": 0xFFFFFFFF if state.sample_mask is None else state.sample_mask,
        "alpha_to_coverage": bool(state.alpha_to_coverage_enable),
        "alpha_to_one": bool(state.alpha_to_one_enable),
    }


def _depth_stencil(state: Struct) -> Settings:
    settings = {
        "depth_test": bool(state.depth_test_enable),
        "depth_write": bool(state.depth_write_enable),
        "depth_compare": core.CompareOp(state.depth_compare_op),
        "depth_bounds": bool(state.depth_bounds_test_enable),
        "bounds_values": (state.min_depth_bounds, state.max_depth_bounds),
        "stencil_test": bool(state.stencil_test_enable),
    }
    for face in FACES:
        given = getattr(state, face)
        settings[f"stencil_{face}"] = stencil_ops(
            *(getattr(given, n) for n in core.StencilOps._fields)
        )
        settings |= {f"{face}_{name}": getattr(given, name) for name in STENCIL_VALUES}
    return settings


def _color(state: Struct) -> core.ColorState:
    blend = None
    if state.blend_enable:
        blend = core.Blend(
            src_color=core.BlendFactor(state.src_color_blend_factor),
            dst_color=core.BlendFactor(state.dst_color_blend_factor),
            color_op=core.BlendOp(state.color_blend_op),
            src_alpha=core.BlendFactor(state.src_alpha_blend_factor),
            dst_alpha=core.BlendFactor(state.dst_alpha_blend_factor),
            alpha_op=core.BlendOp(state.alpha_blend_op),
        )
    # Many programs spell "no blending" as the blend that keeps the source, which would keep
    # hidden fragments from being skipped.
    blend = None if blend == core.Blend() else blend
    return core.ColorState(blend=blend, write_mask=core.ColorComponent(state.color_write_mask))


def _color_blend(state: Struct) -> Settings:
    return {
        "colors": tuple(map(_color, state.attachments)),
        "logic_op": core.LogicOp(state.logic_op) if state.logic_op_enable else None,
        "blend_constants": tuple(state.blend_constants),
    }
