"""kazanpy's commands, recorded into one Vulkan command buffer."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any, overload

from benchmarks.vulkan.binding import VK
from benchmarks.vulkan.device import Device
from benchmarks.vulkan.layouts import Layout
from benchmarks.vulkan.pipelines import (
    Target,
    create_compute_pipeline,
    create_pipeline,
    vertex_streams,
)
from benchmarks.vulkan.resources import Resources
from kazanpy.device.commands import Attachment, Command, Dispatch, Draw, RenderPass
from kazanpy.device.resources import Buffer, Image
from kazanpy.raster.state import Rect, Viewport

INDEX_TYPES = {1: VK.INDEX_TYPE_UINT8, 2: VK.INDEX_TYPE_UINT16, 4: VK.INDEX_TYPE_UINT32}


class Replay:
    """Works on copies of the buffers and images, which are made when recording."""

    def __init__(self, device: Device, commands: Iterable[Command]) -> None:
        self._device, self._vk = device, device.vk
        self._resources = Resources(device)
        self._layout = cache(partial(Layout, device, self._resources))
        self._pipeline = cache(partial(create_pipeline, device))
        self._compute_pipeline = cache(partial(create_compute_pipeline, device))
        self._render_pass = cache(self._create_render_pass)
        self._sets: dict[tuple[Layout, int], list[int]] = {}
        self._bound: dict[str, tuple[Any, ...]] = {}
        with device.recording() as self._commands:
            # The list keeps each draw's bindings alive, so that their ids are distinct.
            for index, command in enumerate(list(commands)):
                if index:
                    device.barrier(self._commands)
                if isinstance(command, Dispatch):
                    self._record_dispatch(command)
                else:
                    self._record_pass(command)

    def submit(self) -> None:
        """Run the commands, and wait until they have finished."""
        self._device.run(self._commands)

    @overload
    def read(self, resource: Image) -> Image: ...
    @overload
    def read(self, resource: Buffer) -> Buffer: ...
    def read(self, resource: Image | Buffer) -> Image | Buffer:
        """A new image or buffer that holds what the driver's copy holds."""
        if isinstance(resource, Image):
            return self._resources.read_image(resource)
        return self._resources.read_buffer(resource)

    def _create_render_pass(
        self, descriptions: tuple[tuple[int, ...], ...], colors: tuple[bool, ...], depth: bool
    ) -> int:
        general, numbers = VK.IMAGE_LAYOUT_GENERAL, iter(range(len(descriptions)))
        references = [(next(numbers) if used else VK.ATTACHMENT_UNUSED, general) for used in colors]
        subpass = {
            "pColorAttachments": references,
            "pDepthStencilAttachment": [(next(numbers), general)] if depth else None,
        }
        return self._device.create(
            "RenderPass", pAttachments=list(descriptions), pSubpasses=[subpass]
        )

    def _record_dispatch(self, command: Dispatch) -> None:
        layout, point = self._layout((command.pipeline.stage,)), VK.PIPELINE_BIND_POINT_COMPUTE
        self._set("CmdBindPipeline", point, self._compute_pipeline(command.pipeline, layout))
        self._bind_resources(command, layout, point)
        if isinstance(command.groups, Buffer):
            self._vk.CmdDispatchIndirect(self._commands, self._resources.buffer(command.groups), 0)
        else:
            self._vk.CmdDispatchBase(self._commands, *command.base, *command.groups)

    def _record_pass(self, command: RenderPass) -> None:
        attachments = [each for each in (*command.colors, command.depth) if each]
        views = [each.view for each in attachments]
        area = command.area or Rect(0, 0, min(v.width for v in views), min(v.height for v in views))
        render_pass = self._render_pass(
            tuple(map(_description, attachments)),
            tuple(each is not None for each in command.colors),
            command.depth is not None,
        )
        framebuffer = self._device.create(
            "Framebuffer",
            renderPass=render_pass,
            pAttachments=[self._resources.view(view, True) for view in views],
            width=area.x + area.width,
            height=area.y + area.height,
            layers=min((view.layers for view in views), default=1),
        )
        begin = {
            "renderPass": render_pass,
            "framebuffer": framebuffer,
            "renderArea": _rectangle(area),
            "pClearValues": list(map(_clear_value, attachments)),
        }
        self._vk.CmdBeginRenderPass(self._commands, begin, VK.SUBPASS_CONTENTS_INLINE)
        target = Target(render_pass, len(command.colors), views[0].samples if views else 1)
        for draw in command.draws:
            self._record_draw(draw, target, area)
        self._vk.CmdEndRenderPass(self._commands)

    def _set(self, name: str, *arguments: Any) -> None:
        """Set state only when it changes, as a careful application would."""
        if self._bound.get(name) != arguments:
            self._bound[name] = arguments
            getattr(self._vk, name)(self._commands, *arguments)

    def _record_draw(self, draw: Draw, target: Target, area: Rect) -> None:
        layout, dynamic = self._layout(draw.pipeline.stages), draw.dynamic
        streams = [draw.vertex_buffers[number] for number, _ in vertex_streams(draw.pipeline.state)]
        strides = tuple(stream.stride for stream in streams)
        viewports = [tuple(each) for each in dynamic.viewports or [Viewport(*area)]]
        scissors = [
            _rectangle(_overlap(s, area)) for s in dynamic.scissors or [area] * len(viewports)
        ]
        pipeline = self._pipeline(draw.pipeline, layout, target, strides, len(viewports))

        self._set("CmdBindPipeline", VK.PIPELINE_BIND_POINT_GRAPHICS, pipeline)
        self._set("CmdSetViewport", 0, len(viewports), viewports)
        self._set("CmdSetScissor", 0, len(scissors), scissors)
        self._set("CmdSetBlendConstants", list(dynamic.blend_constants))
        self._bind_resources(draw, layout, VK.PIPELINE_BIND_POINT_GRAPHICS)
        if buffers := [self._resources.buffer(stream.buffer) for stream in streams]:
            self._set("CmdBindVertexBuffers", 0, len(buffers), buffers, [0] * len(buffers))
        counts = draw.count, draw.instance_count, draw.first
        if draw.index_buffer:
            indices, size = draw.index_buffer
            self._set("CmdBindIndexBuffer", self._resources.buffer(indices), 0, INDEX_TYPES[size])
            self._vk.CmdDrawIndexed(
                self._commands, *counts, draw.vertex_offset, draw.first_instance
            )
        else:
            self._vk.CmdDraw(self._commands, *counts, draw.first_instance)

    def _bind_resources(self, draw: Draw | Dispatch, layout: Layout, point: int) -> None:
        key = layout, id(draw.bindings)
        if key not in self._sets:
            self._sets[key] = layout.descriptor_sets(draw.bindings)
        if sets := self._sets[key]:
            self._set("CmdBindDescriptorSets", point, layout.handle, 0, len(sets), sets, 0, None)
        if layout.push_size:
            data = draw.push_constants + bytes(-len(draw.push_constants) % 4)
            data = data or bytes(layout.push_size)
            self._set("CmdPushConstants", layout.handle, layout.stage_flags, 0, len(data), data)


def _description(attachment: Attachment) -> tuple[int, ...]:
    """A VkAttachmentDescription."""
    view, general = attachment.view, VK.IMAGE_LAYOUT_GENERAL
    operations = attachment.load, attachment.store
    return 0, view.format.number, view.samples, *operations, *operations, general, general


def _clear_value(attachment: Attachment) -> dict[str, Any]:
    format, clear = attachment.view.format, attachment.clear
    if format.has_depth or format.has_stencil:
        return {"depthStencil": {"depth": clear[0]}}
    if format.is_integer:
        return {"color": {"uint32": tuple(int(value) % 2**32 for value in clear)}}
    return {"color": {"float32": tuple(clear)}}


def _overlap(one: Rect, other: Rect) -> Rect:
    x, y = max(one.x, other.x), max(one.y, other.y)
    right = min(one.x + one.width, other.x + other.width)
    bottom = min(one.y + one.height, other.y + other.height)
    return Rect(x, y, max(right - x, 0), max(bottom - y, 0))


def _rectangle(rect: Rect) -> Sequence[tuple[int, int]]:
    return (rect.x, rect.y), (rect.width, rect.height)
