"""The commands that bind, set state, draw and dispatch."""

from collections.abc import Callable, Sequence
from typing import Any

from kazanpy import device as core
from kazanpy.errors import UsageError
from kazanpy.shader.bindings import PUSH_CONSTANT_SIZE
from kazanpy.vulkan.command_buffers import CommandBuffer
from kazanpy.vulkan.descriptors import DescriptorSet
from kazanpy.vulkan.entry import command, commands
from kazanpy.vulkan.memory import Buffer
from kazanpy.vulkan.pipeline_state import FACES, stencil_ops, viewport
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.render_passes import rect
from kazanpy.vulkan.structs import Struct

_INDEX_SIZES = {vk.INDEX_TYPE_UINT16: 2, vk.INDEX_TYPE_UINT32: 4, vk.INDEX_TYPE_UINT8: 1}

_SETTERS: dict[str, tuple[str, Callable[..., object]]] = {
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


def _setter(setting: str, convert: Callable[..., object]) -> Callable[..., None]:
    def set_one(buffer: CommandBuffer, *values: object) -> None:
        buffer.state.set(setting, convert(*values))

    def set_faces(buffer: CommandBuffer, mask: int, *values: object) -> None:
        for bit, face in enumerate(FACES):
            if mask >> bit & 1:
                buffer.state.set(setting.format(face), convert(*values))

    return set_faces if "{}" in setting else set_one


for _name, _rule in _SETTERS.items():
    commands(f"vkCmdSet{_name}")(_setter(*_rule))


@command
def cmd_set_viewport(buffer: CommandBuffer, first: int, viewports: Sequence[Struct]) -> None:
    buffer.state.set_elements("viewports", first, [viewport(each) for each in viewports])


@command
def cmd_set_viewport_with_count(buffer: CommandBuffer, viewports: Sequence[Struct]) -> None:
    buffer.state.set("viewport_count", len(viewports))
    cmd_set_viewport(buffer, 0, viewports)


@command
def cmd_set_scissor(buffer: CommandBuffer, first: int, scissors: Sequence[Struct]) -> None:
    buffer.state.set_elements("scissors", first, [rect(each) for each in scissors])


@command
def cmd_set_scissor_with_count(buffer: CommandBuffer, scissors: Sequence[Struct]) -> None:
    cmd_set_scissor(buffer, 0, scissors)


@command
def cmd_bind_pipeline(buffer: CommandBuffer, point: int, pipeline: Any) -> None:
    if point == vk.PIPELINE_BIND_POINT_COMPUTE:
        buffer.state.compute = pipeline.inner
    else:
        buffer.state.bind_graphics(pipeline)


@command
def cmd_bind_descriptor_sets(
    buffer: CommandBuffer,
    point: int,
    layout: object,
    first: int,
    sets: Sequence[DescriptorSet | None],
    offsets: Sequence[int],
) -> None:
    buffer.state.sets[point].bind(first, sets, iter(offsets))


@command
def cmd_push_constants(
    buffer: CommandBuffer, layout: object, stages: int, offset: int, data: bytes
) -> None:
    if offset + len(data) > PUSH_CONSTANT_SIZE:
        raise UsageError(f"push constants end at byte {PUSH_CONSTANT_SIZE}.")
    buffer.state.push_constants[offset : offset + len(data)] = data


@command
def cmd_bind_index_buffer(buffer: CommandBuffer, indices: Buffer, offset: int, type: int) -> None:
    buffer.state.index_buffer = core.IndexBuffer(indices.range(offset), _INDEX_SIZES[type])


@commands("vkCmdBindVertexBuffers", "vkCmdBindVertexBuffers2")
def cmd_bind_vertex_buffers(
    buffer: CommandBuffer,
    first: int,
    buffers: Sequence[Buffer],
    offsets: Sequence[int],
    sizes: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> None:
    ranges = zip(buffers, offsets, sizes or [vk.WHOLE_SIZE] * len(buffers), strict=True)
    buffer.state.bind_vertex_buffers(
        first, [each.range(start, size) for each, start, size in ranges]
    )
    if strides:
        buffer.state.set_elements("strides", first, strides)


def _draw(buffer: CommandBuffer, *, indexed: bool) -> core.Draw:
    draw = buffer.state.draw()
    if indexed:
        if buffer.state.index_buffer is None:
            raise UsageError("no index buffer is bound.")
        draw.index_buffer = buffer.state.index_buffer
    buffer.add_draw(draw)
    return draw


@command
def cmd_draw(buffer: CommandBuffer, *counts: int) -> None:
    draw = _draw(buffer, indexed=False)
    draw.count, draw.instance_count, draw.first, draw.first_instance = counts
    buffer.log_after(draw)


@command
def cmd_draw_indexed(buffer: CommandBuffer, *counts: int) -> None:
    draw = _draw(buffer, indexed=True)
    draw.count, draw.instance_count, draw.first, draw.vertex_offset, draw.first_instance = counts
    buffer.log_after(draw)


def _indirect(*, indexed: bool) -> Callable[..., None]:
    def draw(buffer: CommandBuffer, source: Buffer, offset: int, *rest: Any) -> None:
        *counter, count, stride = rest
        count_buffer = counter[0].range(counter[1]) if counter else None
        indirect = core.Indirect(source.range(offset), count, stride, count_buffer)
        _draw(buffer, indexed=indexed).indirect = indirect

    return draw


commands("vkCmdDrawIndirect", "vkCmdDrawIndirectCount")(_indirect(indexed=False))
commands("vkCmdDrawIndexedIndirect", "vkCmdDrawIndexedIndirectCount")(_indirect(indexed=True))


def _dispatch(buffer: CommandBuffer, groups: Any, base: Any = (0, 0, 0)) -> None:
    state = buffer.state
    if state.compute is None:
        raise UsageError("no compute pipeline is bound.")
    bindings, push = (
        state.sets[vk.PIPELINE_BIND_POINT_COMPUTE].bindings,
        bytes(state.push_constants),
    )
    buffer.add(
        core.Dispatch(
            pipeline=state.compute, groups=groups, base=base, bindings=bindings, push_constants=push
        )
    )


@command
def cmd_dispatch(buffer: CommandBuffer, *groups: int) -> None:
    _dispatch(buffer, groups)


@command
def cmd_dispatch_base(buffer: CommandBuffer, *numbers: int) -> None:
    _dispatch(buffer, numbers[3:], numbers[:3])


@command
def cmd_dispatch_indirect(buffer: CommandBuffer, source: Buffer, offset: int) -> None:
    _dispatch(buffer, source.range(offset))
