"""Reads a graphics pipeline's state from its create info, by the table of state."""

from collections.abc import Collection
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy import device as core
from kazanpy.device.stream.state import ALL_ONES, STATE, STATES, State, compiled_fields
from kazanpy.errors import LimitError, UnsupportedError
from kazanpy.jit.language.records import offset_of
from kazanpy.raster.state.records import MAX_VERTEX_BUFFERS
from kazanpy.spirv.grammar import ExecutionModel
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.objects.images import format_of
from kazanpy.vulkan.registry import vk

_WHEN_IGNORED = {"samples": 1, "sample_mask": 0xFFFFFFFF, "patch_control_points": 3}
"""Where that is not zero."""


class GivenState(NamedTuple):
    compiled: core.PipelineState
    varies: bool
    """Some of that is dynamic, and so is only a stand-in."""
    fixed: NDArray[Any]
    dynamic: NDArray[Any]
    """Two STATE records: the pipeline's values, and all ones where they are dynamic instead."""


_FREED_BY: dict[int, list[State]] = {}
for _row in STATES:
    for _name in _row.dynamic.split():
        _FREED_BY.setdefault(getattr(vk, f"DYNAMIC_STATE_{_name}"), []).append(_row)


def _dynamic_rows(info: Struct) -> list[State]:
    numbers = info.dynamic_state.dynamic_states if info.dynamic_state else []
    for number in set(numbers).difference(_FREED_BY):
        raise UnsupportedError(f"kazanpy does not have VkDynamicState {number}.")
    return [row for number in numbers for row in _FREED_BY[number]]


def _attachments(info: Struct) -> tuple[bool, bool]:
    """Whether the pipeline draws to colour, and to depth or stencil."""
    if info.render_pass:
        subpass = info.render_pass.subpasses[info.subpass]
        return bool(subpass.colors), bool(subpass.depth_stencil)
    given = info.find("VkPipelineRenderingCreateInfo")
    if given is None:
        return False, False
    has_depth = given.depth_attachment_format or given.stencil_attachment_format
    return given.color_attachment_count > 0, bool(has_depth)


def _valid_structs(info: Struct, may_rasterize: bool, tessellates: bool) -> set[str]:
    """Vulkan says that the others are ignored, so their pointers may be garbage."""
    has_color, has_depth = _attachments(info)
    conditions = {
        "input_assembly_state": True,
        "rasterization_state": True,
        "tessellation_state": tessellates,
        "viewport_state": may_rasterize,
        "multisample_state": may_rasterize,
        "depth_stencil_state": may_rasterize and has_depth,
        "color_blend_state": may_rasterize and has_color,
    }
    return {name for name, holds in conditions.items() if holds and getattr(info, name)}


def _read(info: Struct, row: State, state: NDArray[Any]) -> None:
    path, *members = row.pipeline.split()
    values = [getattr(attrgetter(path)(info), member) for member in members]
    if STATE[row.name].base.fields:  # an array of structs, which lie as they do in Vulkan
        data, start = b"".join(bytes(each.raw) for each in values[0]), offset_of(STATE, row.name)
        if len(data) > STATE[row.name].itemsize:
            raise LimitError(f"a pipeline can have at most {len(state[row.name])} {row.name}.")
        state.reshape(1).view(np.uint8).data[start : start + len(data)] = data
    elif values != [None]:
        state[row.name] = values if len(values) > 1 else values[0]


def read_state(info: Struct, models: Collection[ExecutionModel]) -> GivenState:
    fixed, mask, dynamic = np.zeros((), STATE), np.zeros((), STATE), _dynamic_rows(info)
    names, tessellates = {row.name for row in dynamic}, ExecutionModel.TessellationControl in models
    discards = info.rasterization_state.rasterizer_discard_enable
    valid = _valid_structs(info, not discards or "rasterizer_discard" in names, tessellates)
    for name, value in _WHEN_IGNORED.items():
        fixed[name] = value
    for row in STATES:
        if row.name in names:
            mask[row.name] = ALL_ONES[row.name]
        # Even a dynamic topology is of the class that is given here.
        is_given = row.name not in names or row.name == "topology"
        if is_given and row.pipeline.split(".")[0].partition(" ")[0] in valid:
            _read(info, row, fixed)
    fields = compiled_fields(fixed)
    fields["attributes"] = _attributes(info.vertex_input_state, fixed)
    if "color_blend_state" in valid:
        fields["colors"] = tuple(map(_color, info.color_blend_state.attachments))
    domain = "VkPipelineTessellationDomainOriginStateCreateInfo"
    if "tessellation_state" in valid and (origin := info.tessellation_state.find(domain)):
        fields["domain_origin"] = core.DomainOrigin(origin.domain_origin)
    varies = any(row.compiled for row in dynamic)
    return GivenState(core.PipelineState(**fields), varies, fixed, mask)


def _attributes(given: Struct, state: NDArray[Any]) -> tuple[core.VertexAttribute, ...]:
    """Also sets the strides."""
    bindings = {each.binding: each for each in given.vertex_binding_descriptions}
    for number, binding in bindings.items():
        if number < MAX_VERTEX_BUFFERS:
            state["strides"][number] = min(binding.stride, (1 << 31) - 1)
    extra = given.find("VkPipelineVertexInputDivisorStateCreateInfo")
    divisors = (
        {each.binding: each.divisor for each in extra.vertex_binding_divisors} if extra else {}
    )
    return tuple(
        core.VertexAttribute(
            location=each.location,
            binding=each.binding,
            format=format_of(each.format),
            offset=each.offset,
            per_instance=bindings[each.binding].input_rate == vk.VERTEX_INPUT_RATE_INSTANCE,
            divisor=divisors.get(each.binding, 1),
        )
        for each in given.vertex_attribute_descriptions
    )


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
