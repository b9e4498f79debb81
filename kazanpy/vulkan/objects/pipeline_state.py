"""Reads a graphics pipeline's state from its create info, by the table of state."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.stream.state import ALL_ONES, DEFAULTS, STATE, STATES, State
from kazanpy.errors import LimitError, UnsupportedError
from kazanpy.raster.state.records import MAX_ATTACHMENTS, MAX_LOCATIONS, MAX_VERTEX_BUFFERS
from kazanpy.spirv.grammar import ExecutionModel
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.registry import vk

VERTEX_INPUT, PRE_RASTERIZATION, FRAGMENT_SHADER, FRAGMENT_OUTPUT, ALL_PARTS = 1, 2, 4, 8, 15
"""VkGraphicsPipelineLibraryFlagsEXT: the parts that a pipeline can be put together from."""

_PARTS = {
    "vertex_input_state": VERTEX_INPUT,
    "input_assembly_state": VERTEX_INPUT,
    "tessellation_state": PRE_RASTERIZATION,
    "viewport_state": PRE_RASTERIZATION,
    "rasterization_state": PRE_RASTERIZATION,
    "multisample_state": FRAGMENT_SHADER | FRAGMENT_OUTPUT,
    "depth_stencil_state": FRAGMENT_SHADER,
    "color_blend_state": FRAGMENT_OUTPUT,
    "VkRenderingAttachmentLocationInfo": FRAGMENT_OUTPUT,
}
_PATHS = {row.name: row.pipeline.split()[0].split(".") for row in STATES}

_FREED_BY: dict[int, list[State]] = {vk.DYNAMIC_STATE_ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT: []}
for _row in STATES:
    for _name in _row.dynamic.split():
        _FREED_BY.setdefault(getattr(vk, f"DYNAMIC_STATE_{_name}"), []).append(_row)


class GivenState(NamedTuple):
    """Of some parts of a pipeline, by the names of rows."""

    fixed: dict[str, Any]
    dynamic: frozenset[str] = frozenset()

    def joined(self, other: "GivenState") -> "GivenState":
        return GivenState(self.fixed | other.fixed, self.dynamic | other.dynamic)

    @property
    def discards(self) -> bool:
        return bool(self.fixed.get("rasterizer_discard"))

    def records(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Two STATE records: the values, and all ones where they are dynamic instead."""
        values, mask = DEFAULTS.copy(), np.zeros((), STATE)
        for name, value in self.fixed.items():
            if not STATE[name].shape:
                values[name] = value
            elif len(value) > (most := STATE[name].shape[0]):
                raise LimitError(f"a pipeline can have at most {most} {name.replace('_', ' ')}.")
            elif len(value):
                values[name][: len(value)] = value
        for name in self.dynamic:
            mask[name] = ALL_ONES[name]
        return values, mask


def _dynamic_rows(info: Struct, parts: int) -> frozenset[str]:
    numbers = info.dynamic_state.dynamic_states if info.dynamic_state else []
    for number in set(numbers).difference(_FREED_BY):
        raise UnsupportedError(f"kazanpy does not have VkDynamicState {number}.")
    names = (row.name for number in numbers for row in _FREED_BY[number])
    return frozenset(name for name in names if _PARTS[_PATHS[name][0]] & parts)


def _attachments(info: Struct, parts: int) -> tuple[bool, bool]:
    """Whether the pipeline may draw to colour, and to depth or stencil."""
    if info.render_pass:
        subpass = info.render_pass.subpasses[info.subpass]
        return bool(subpass.colors), bool(subpass.depth_stencil)
    if not parts & FRAGMENT_OUTPUT:
        return False, True
    given = info.find("VkPipelineRenderingCreateInfo")
    if given is None:
        return False, False
    has_depth = given.depth_attachment_format or given.stencil_attachment_format
    return given.color_attachment_count > 0, bool(has_depth)


def _valid_structs(info: Struct, parts: int, may_rasterize: bool, tessellates: bool) -> set[str]:
    """Vulkan says that the others are ignored, so their pointers may be garbage."""
    draws = may_rasterize and bool(parts & (FRAGMENT_SHADER | FRAGMENT_OUTPUT))
    has_color, has_depth = _attachments(info, parts) if draws else (False, False)
    conditions = {
        "tessellation_state": tessellates,
        "viewport_state": may_rasterize,
        "multisample_state": may_rasterize,
        "depth_stencil_state": has_depth,
        "color_blend_state": has_color,
        "VkRenderingAttachmentLocationInfo": has_color and not info.render_pass,
    }
    return {name for name, own in _PARTS.items() if own & parts and conditions.get(name, True)}


def _follow(found: Any, path: list[str]) -> Any:
    for step in path:
        found = found and (found.find(step) if step.startswith("Vk") else getattr(found, step))
    return found


def _words(holder: Struct, row: State) -> Any:
    values = [getattr(holder, member) for member in row.pipeline.split()[1:]]
    if STATE[row.name].base.fields:  # an array of structs, which lie as they do in Vulkan
        return np.frombuffer(b"".join(bytes(each.raw) for each in values[0]), STATE[row.name].base)
    return values if len(values) > 1 else values[0]


def _clamp_range(given: Struct, dynamic: Collection[str]) -> Any:
    own = given.depth_clamp_mode and given.depth_clamp_range
    return [own.min_depth_clamp, own.max_depth_clamp] if own else None


def _sample_locations(given: Struct, dynamic: Collection[str]) -> Any:
    if not (given.sample_locations_enable or "sample_locations_enable" in dynamic):
        return None
    points = [(each.x, each.y) for each in given.sample_locations_info.sample_locations]
    return np.clip(np.floor(np.nan_to_num(points) * 16 + 0.5), 0, 15)


def _advanced_blends(given: Struct, dynamic: Collection[str]) -> Any:
    fields = given.src_premultiplied, given.dst_premultiplied, given.blend_overlap, False
    return np.array([fields] * MAX_ATTACHMENTS).astype(np.uint8)


_READERS: dict[str, Callable[[Struct, Collection[str]], Any]] = {
    "depth_clamp_range": _clamp_range,
    "sample_locations": _sample_locations,
    "advanced_blends": _advanced_blends,
}
"""For rows whose words are not just their members. Each takes the names of the dynamic rows too."""


def _vertex_input(given: Struct) -> dict[str, Any]:
    bindings = {each.binding: each for each in given.vertex_binding_descriptions}
    strides, attributes = DEFAULTS["strides"].copy(), DEFAULTS["attributes"].copy()
    extra = given.find("VkPipelineVertexInputDivisorStateCreateInfo")
    divisors = {e.binding: e.divisor for e in extra.vertex_binding_divisors} if extra else {}
    for each in given.vertex_attribute_descriptions:
        location, number = each.location, each.binding
        if location >= MAX_LOCATIONS or number >= MAX_VERTEX_BUFFERS:
            raise LimitError(
                f"a vertex attribute has location {location} and binding {number}. They must be "
                f"under {MAX_LOCATIONS} and {MAX_VERTEX_BUFFERS}."
            )
        strides[number] = min(bindings[number].stride, (1 << 31) - 1)
        rate = bindings[number].input_rate, divisors.get(number, 1)
        attributes[location] = each.format, each.offset, number, *rate
    return {"attributes": attributes, "strides": strides}


def read_state(
    info: Struct, parts: int, models: Collection[ExecutionModel], linked: GivenState
) -> GivenState:
    """Of some parts. `linked` is that of the libraries that give others."""
    dynamic, discards = _dynamic_rows(info, parts), linked.discards
    if parts & PRE_RASTERIZATION and "rasterizer_discard" not in dynamic:
        discards = info.rasterization_state.rasterizer_discard_enable
    valid = _valid_structs(info, parts, not discards, ExecutionModel.TessellationControl in models)
    fixed, holders = {}, dict[str, Any]()
    if "vertex_input_state" in valid and "attributes" not in dynamic and info.vertex_input_state:
        fixed = _vertex_input(info.vertex_input_state)
    for row in STATES:
        (place, *members), path = row.pipeline.split(), _PATHS[row.name]
        if members and row.name not in dynamic and path[0] in valid:
            if place not in holders:
                holders[place] = _follow(info, path)
            if isinstance(holder := holders[place], list):
                fixed[row.name] = [_words(each, row) for each in holder]
            elif holder:
                reader = _READERS.get(row.name)
                value = reader(holder, dynamic) if reader else _words(holder, row)
                if value is not None:
                    fixed[row.name] = value
    return GivenState(fixed, dynamic)
