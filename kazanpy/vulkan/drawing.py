"""The commands that bind, set state, draw and dispatch. The commonest have native twins."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from kazanpy import device as core
from kazanpy.errors import UsageError
from kazanpy.shader.bindings import PUSH_CONSTANT_SIZE
from kazanpy.vulkan.command_buffers import CommandBuffer
from kazanpy.vulkan.command_log import SLOTS, Call, Slot
from kazanpy.vulkan.descriptors import DescriptorSet
from kazanpy.vulkan.entry import command, commands
from kazanpy.vulkan.memory import Buffer
from kazanpy.vulkan.objects import Object
from kazanpy.vulkan.pipeline_state import FACES, stencil_ops, viewport
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.render_passes import rect
from kazanpy.vulkan.structs import Struct

_SETTERS: dict[str, tuple[str, Callable[..., Hashable]]] = {
    "LineWidth": ("line_width", float),
    "DepthBias": ("bias_values", core.DepthBias),
    "BlendConstants": ("blend_constants", tuple),
    "DepthBounds": ("bounds_values", lambda *bounds: bounds),
    "CullMode": ("cull_mode", core.CullMode),
    "FrontFace": ("front_face", core.FrontFace),
    "PrimitiveTopology": ("topology", core.Topology),
    "DepthCompareOp": ("depth_compare", core.CompareOp),
    "DepthTestEnable": ("depth_test", bool),
    "DepthWriteEnable": ("depth_write", bool),
    "DepthBoundsTestEnable": ("depth_bounds", bool),
    "StencilTestEnable": ("stencil_test", bool),
    "RasterizerDiscardEnable": ("rasterizer_discard", bool),
    "DepthBiasEnable": ("depth_bias", bool),
    "PrimitiveRestartEnable": ("primitive_restart", bool),
    # These start with a mask of faces.
    "StencilCompareMask": ("{}_compare_mask", int),
    "StencilWriteMask": ("{}_write_mask", int),
    "StencilReference": ("{}_reference", int),
    "StencilOp": ("stencil_{}", stencil_ops),
}
"""For each vkCmdSet command: its setting, and what makes that of its parameters."""


def _setter(setting: str, convert: Callable[..., Hashable]) -> Callable[..., None]:
    def set_one(buffer: CommandBuffer, *values: object) -> None:
        buffer.settings.set(setting, convert(*values))

    by_mask = [
        [setting.format(FACES[bit]) for bit in (0, 1) if mask >> bit & 1] for mask in range(4)
    ]

    def set_faces(buffer: CommandBuffer, mask: int, *values: object) -> None:
        value = convert(*values)
        for name in by_mask[mask & 3]:
            buffer.settings.set(name, value)

    return set_faces if "{}" in setting else set_one


for _name, _rule in _SETTERS.items():
    commands(f"vkCmdSet{_name}")(_setter(*_rule))


def _set_array(
    buffer: CommandBuffer,
    name: str,
    slot: Slot,
    first: int,
    given: Sequence[Struct],
    convert: Callable[[Struct], Hashable],
) -> None:
    """The first element goes in the log, and the rest are settings."""
    if given and not first:
        buffer.log.change_to_bytes(slot, bytes(given[0].raw))
        first, given = 1, given[1:]
    if given:
        buffer.settings.set_elements(name, first, [convert(each) for each in given])


@command
def cmd_set_viewport(buffer: CommandBuffer, first: int, viewports: Sequence[Struct]) -> None:
    _set_array(buffer, "viewports", Slot.VIEWPORT, first, viewports, viewport)


@command
def cmd_set_viewport_with_count(buffer: CommandBuffer, viewports: Sequence[Struct]) -> None:
    buffer.settings.set("viewport_count", len(viewports))
    cmd_set_viewport(buffer, 0, viewports)


@command
def cmd_set_scissor(buffer: CommandBuffer, first: int, scissors: Sequence[Struct]) -> None:
    _set_array(buffer, "scissors", Slot.SCISSOR, first, scissors, rect)


@command
def cmd_set_scissor_with_count(buffer: CommandBuffer, scissors: Sequence[Struct]) -> None:
    cmd_set_scissor(buffer, 0, scissors)


def _check_slots(what: str, first: int, count: int, limit: int = SLOTS) -> None:
    if first + count > limit:
        raise UsageError(f"there is no {what} {first + count - 1}. The last is {limit - 1}.")


def _handle(of: Object | None) -> int:
    return of.handle if of else 0


@command
def cmd_bind_pipeline(buffer: CommandBuffer, point: int, pipeline: Object | None) -> None:
    _check_slots("bind point", point, 1, 2)
    buffer.log.change(Slot.PIPELINE + point, _handle(pipeline))


@command
def cmd_bind_descriptor_sets(
    buffer: CommandBuffer,
    point: int,
    layout: object,
    first: int,
    sets: Sequence[DescriptorSet | None],
    offsets: Sequence[int],
) -> None:
    _check_slots("bind point", point, 1, 2)
    _check_slots("descriptor set", first, len(sets))
    for offset in offsets:
        buffer.log.change(Slot.OFFSET, offset)
    for i, each in enumerate(sets):
        buffer.log.change(Slot.SET + point * SLOTS + first + i, _handle(each), i, len(offsets))


@command
def cmd_push_constants(
    buffer: CommandBuffer, layout: object, stages: int, offset: int, data: bytes
) -> None:
    if offset + len(data) > PUSH_CONSTANT_SIZE:
        raise UsageError(f"push constants end at byte {PUSH_CONSTANT_SIZE}.")
    buffer.log.push_constants[offset : offset + len(data)] = data


@command
def cmd_bind_index_buffer(buffer: CommandBuffer, indices: Buffer, offset: int, type: int) -> None:
    buffer.log.change(Slot.INDEX_BUFFER, _handle(indices), offset, type)


@commands("vkCmdBindVertexBuffers", "vkCmdBindVertexBuffers2")
def cmd_bind_vertex_buffers(
    buffer: CommandBuffer,
    first: int,
    buffers: Sequence[Buffer],
    offsets: Sequence[int],
    sizes: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> None:
    _check_slots("vertex buffer", first, len(buffers))
    for i, each in enumerate(buffers):
        size = sizes[i] if sizes else vk.WHOLE_SIZE
        buffer.log.change(Slot.VERTEX_BUFFER + first + i, _handle(each), offsets[i], size)
    if strides:
        buffer.settings.set_elements("strides", first, strides)


@command
def cmd_draw(buffer: CommandBuffer, *numbers: int) -> None:
    buffer.log.call(Call.DRAW, (*numbers, numbers[-1]))


@command
def cmd_draw_indexed(buffer: CommandBuffer, *numbers: int) -> None:
    buffer.log.call(Call.INDEXED, numbers)


def _indirect(kind: Call) -> Callable[..., None]:
    def draw(buffer: CommandBuffer, source: Buffer, offset: int, *rest: Any) -> None:
        *counter, count, stride = rest
        counted = (counter[0].handle, counter[1]) if counter else ()
        buffer.log.call(kind, (count, stride), (source.handle, offset, *counted))

    return draw


commands("vkCmdDrawIndirect", "vkCmdDrawIndirectCount")(_indirect(Call.DRAW))
commands("vkCmdDrawIndexedIndirect", "vkCmdDrawIndexedIndirectCount")(_indirect(Call.INDEXED))


@command
def cmd_dispatch(buffer: CommandBuffer, *groups: int) -> None:
    buffer.log.call(Call.DISPATCH, groups)


@command
def cmd_dispatch_base(buffer: CommandBuffer, *numbers: int) -> None:
    buffer.log.call(Call.DISPATCH, numbers[3:] + numbers[:3])


@command
def cmd_dispatch_indirect(buffer: CommandBuffer, source: Buffer, offset: int) -> None:
    buffer.log.call(Call.DISPATCH, (), (source.handle, offset))
