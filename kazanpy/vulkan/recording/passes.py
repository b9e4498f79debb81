"""The commands that begin passes. Each is recorded as the device's BEGIN_PASS."""

import numpy as np

from kazanpy.device.resources.handles import Kind
from kazanpy.device.stream.table import (
    ATTACHMENT,
    ATTACHMENTS,
    BEGIN_PASS,
    DEPTH,
    END_PASS,
    FIRST_COLOR,
    RECT,
    STENCIL,
)
from kazanpy.errors import LimitError
from kazanpy.jit.graph.kinds import I32
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import Var, counting, loop, when
from kazanpy.jit.language.memory import Array, Pointer, Record
from kazanpy.jit.language.ops import below, resize
from kazanpy.jit.native.system import wide
from kazanpy.raster.state.records import MAX_ATTACHMENTS
from kazanpy.vulkan.abi.native import Call, Data, native, natives
from kazanpy.vulkan.objects.command_buffers import buffer_of, stream_of
from kazanpy.vulkan.objects.render_passes import FRAMEBUFFER, ONLY_CLEARS, RENDER_PASS
from kazanpy.vulkan.registry import vk

_STEP = BEGIN_PASS.dtype
_CLEAR_SIZE = ATTACHMENT["clear_value"].itemsize


def _copy_attachment(given: Data, attachment: Record) -> None:
    for name in ("image_view", "resolve_image_view", "resolve_mode", "load_op", "store_op"):
        setattr(attachment, name, getattr(given, name))
    attachment.at("clear_value").copy_from(given.clear_value.pointer, _CLEAR_SIZE)


@native
def cmd_begin_rendering(call: Call, info: Data) -> None:
    count = info.color_attachment_count
    message = f"a pass has {{:u}} colour attachments; the limit is {MAX_ATTACHMENTS}."
    call.require(below(count, MAX_ATTACHMENTS + 1), message, count, error=LimitError)
    own = stream_of(call).command(BEGIN_PASS)
    own.at("render_area").copy_from(info.render_area.pointer, RECT.itemsize)
    own.layer_count, own.view_mask, own.flags = info.layer_count, info.view_mask, info.flags
    for place, given in ((DEPTH, info.depth_attachment), (STENCIL, info.stencil_attachment)):
        with when(~given.is_null):
            _copy_attachment(given, own.attachments[place])
    with counting(0, count) as i:
        _copy_attachment(info.color_attachments[i], own.attachments[FIRST_COLOR + i])


def _begin_subpass(call: Call) -> None:
    """Moves the next steps from the buffer's list of them to its stream."""
    buffer, stream = buffer_of(call), stream_of(call)
    with loop() as steps:
        call.require(buffer.next_subpass < buffer.subpasses.size, "there is no next subpass.")
        step = Record(buffer.subpasses.address + buffer.next_subpass, _STEP)
        buffer.next_subpass += _STEP.itemsize
        stream.extend(_STEP.itemsize).copy_from(step.pointer, _STEP.itemsize)
        steps.leave(step.label != ONLY_CLEARS)
        stream.command(END_PASS)


@natives("vkCmdBeginRenderPass", "vkCmdBeginRenderPass2")
def cmd_begin_render_pass(call: Call, info: Data, contents: object) -> None:
    """Fills in all the render pass's steps now, while the views and clear values are at hand."""
    render_pass = call.resolve(info.render_pass, Kind.RENDER_PASS, RENDER_PASS)
    framebuffer = call.resolve(info.framebuffer, Kind.FRAMEBUFFER, FRAMEBUFFER)
    views, count = Var(framebuffer.views.address), Var(framebuffer.count)
    imageless = info.find("VkRenderPassAttachmentBeginInfo")
    with when(~imageless.is_null), when(imageless.attachment_count != 0):
        views.value, count.value = imageless.attachments.pointer.address, imageless.attachment_count
    message = "the render pass has {} attachments, but the framebuffer has {}."
    call.require(render_pass.count <= count.value, message, render_pass.count, count.value)
    buffer = buffer_of(call)
    buffer.subpasses.size = buffer.next_subpass = 0
    size = wide(render_pass.step_count) * _STEP.itemsize
    steps = Array(call.growing(buffer.subpasses).extend(size), _STEP)
    steps.pointer.copy_from(render_pass.steps, size)

    def look_up(attachment: Record, field: str) -> None:
        number = getattr(attachment, field)
        with when(number != 0):
            setattr(attachment, field, Array(Pointer(views.value), np.int64)[number - 1])

    with counting(0, render_pass.step_count) as i:
        steps[i].at("render_area").copy_from(info.render_area.pointer, RECT.itemsize)
        steps[i].layer_count = framebuffer.layers
        with counting(0, ATTACHMENTS) as place:
            attachment = steps[i].attachments[place]
            number: Value = resize(attachment.image_view, I32) - 1
            # The array may be garbage if nothing is cleared.
            with when(
                (attachment.load_op == vk.ATTACHMENT_LOAD_OP_CLEAR)
                & below(number, info.clear_value_count)
            ):
                attachment.at("clear_value").copy_from(info.clear_values.at(number), _CLEAR_SIZE)
            look_up(attachment, "image_view")
            look_up(attachment, "resolve_image_view")
    _begin_subpass(call)


@natives("vkCmdNextSubpass", "vkCmdNextSubpass2")
def cmd_next_subpass(call: Call, *contents: object) -> None:
    stream_of(call).command(END_PASS)
    _begin_subpass(call)
