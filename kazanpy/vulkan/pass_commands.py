"""The commands that begin, advance, clear and end passes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kazanpy import device as core
from kazanpy.vulkan.command_buffers import CommandBuffer
from kazanpy.vulkan.entry import command, commands
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.render_passes import NO_CLEAR, Clear, alone, load_op, rect, store_op
from kazanpy.vulkan.rendering import Rendering
from kazanpy.vulkan.structs import Struct


def _begin_subpass(buffer: CommandBuffer, subpasses: Sequence[list[core.RenderPass]]) -> None:
    *clears, own = subpasses[0]
    buffer.items += clears
    buffer.rendering = Rendering(own, subpasses[1:])


@commands("vkCmdBeginRenderPass", "vkCmdBeginRenderPass2")
def cmd_begin_render_pass(buffer: CommandBuffer, info: Struct, contents: object) -> None:
    framebuffer, render_pass, values = info.framebuffer, info.render_pass, info.clear_values
    area, imageless = rect(info.render_area), info.find("VkRenderPassAttachmentBeginInfo")
    given = imageless and imageless.attachments
    how, (before, passes) = (render_pass, area, [bytes(v.raw) for v in values]), framebuffer.latest
    if given or how != before:
        clears = [Clear.of(each.color) for each in values]
        frame = core.RenderPass(area=area, layers=framebuffer.layers)
        passes = render_pass.passes(given or framebuffer.views, clears, frame)
        framebuffer.latest = (None, []) if given else (how, passes)
    _begin_subpass(buffer, passes)


@commands("vkCmdNextSubpass", "vkCmdNextSubpass2")
def cmd_next_subpass(buffer: CommandBuffer, *contents: object) -> None:
    buffer.items += buffer.current().finish(last=True)
    _begin_subpass(buffer, buffer.current().following)


@commands("vkCmdEndRenderPass", "vkCmdEndRenderPass2", "vkCmdEndRendering")
def cmd_end_render_pass(buffer: CommandBuffer, *info: object) -> None:
    buffer.items += buffer.current().finish(last=True)
    buffer.rendering = None


def _attachment(info: Struct | None, aspect: str) -> core.Attachment | None:
    if info is None or info.image_view is None:
        return None
    view, target = info.image_view.attachment, info.resolve_mode and info.resolve_image_view
    clear = Clear.of(info.clear_value.color) if info.load_op == core.LoadOp.CLEAR else NO_CLEAR
    return core.Attachment(
        view=view,
        load=load_op(info.load_op),
        store=store_op(info.store_op),
        clear=clear.values(view.format, aspect),
        resolve=target.attachment if target else None,
        resolve_mode=core.ResolveMode(info.resolve_mode) if target else None,
    )


@command
def cmd_begin_rendering(buffer: CommandBuffer, info: Struct) -> None:
    buffer.rendering = Rendering(
        core.RenderPass(
            colors=[_attachment(each, "color") for each in info.color_attachments],
            depth=_attachment(info.depth_attachment, "depth"),
            stencil=_attachment(info.stencil_attachment, "stencil"),
            area=rect(info.render_area),
            layers=1 if info.view_mask else info.layer_count,
            view_mask=info.view_mask,
        )
    )
    buffer.rendering.suspends = bool(info.flags & vk.RENDERING_SUSPENDING_BIT)
    if info.flags & vk.RENDERING_RESUMING_BIT:
        buffer.rendering.keep_contents()


def _clear(
    aspect: str, index: int, value: Clear, area: core.Rect, layers: range, buffer: CommandBuffer
) -> None:
    frame = buffer.current().frame
    attachment = frame.colors[index] if aspect == "color" else getattr(frame, aspect)
    if attachment is None:
        return
    buffer.barrier()
    view = attachment.view
    if layers.start:
        start = view.base_layer + layers.start
        view = view.image.view(view.format, view.base_level, 1, start, len(layers), type=view.type)
    cleared = core.Attachment(
        view=view, load=core.LoadOp.CLEAR, clear=value.values(view.format, aspect)
    )
    buffer.items.append(replace(frame, area=area, layers=len(layers), **alone(aspect, cleared)))


@command
def cmd_clear_attachments(
    buffer: CommandBuffer, attachments: Sequence[Struct], rects: Sequence[Struct]
) -> None:
    for attachment in attachments:
        value = Clear.of(attachment.clear_value.color)
        aspects = [
            a
            for bit, a in enumerate(("color", "depth", "stencil"))
            if attachment.aspect_mask >> bit & 1
        ]
        for aspect in aspects:
            for each in rects:
                layers = range(each.base_array_layer, each.base_array_layer + each.layer_count)
                clear = partial(
                    _clear, aspect, attachment.color_attachment, value, rect(each.rect), layers
                )
                if buffer.continues:
                    buffer.items.append(clear)
                else:
                    clear(buffer)
