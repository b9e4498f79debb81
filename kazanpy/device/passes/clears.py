"""Clears inside a pass. Each is a part of its own, with one attachment and no draws."""

from kazanpy.device.executor.native import Executor
from kazanpy.device.executor.records import PASS
from kazanpy.device.passes.attachments import clear_to
from kazanpy.device.passes.parts import draw_part
from kazanpy.device.stream.appending import arrays_of
from kazanpy.device.stream.table import (
    ATTACHMENTS,
    CLEAR_ATTACHMENT,
    CLEAR_RECT,
    DEPTH,
    FIRST_COLOR,
    STENCIL,
)
from kazanpy.jit.graph.kinds import I32, I64
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import counting, when
from kazanpy.jit.language.memory import Array, Record, stack
from kazanpy.jit.language.ops import choose, clamp, resize
from kazanpy.jit.native.system import wide


def _clear(queue: Executor, whole: Record, place: Value, given: Record, region: Record) -> None:
    own = queue.render_pass
    for axis in range(2):
        start = resize(region.rect.offset[axis], I64, signed=True)
        bounds = wide(whole.low[axis]), wide(whole.end[axis])
        own.low[axis] = resize(clamp(start, *bounds), I32)
        own.end[axis] = resize(clamp(start + wide(region.rect.extent[axis]), *bounds), I32)
    first = wide(region.base_array_layer)
    queue.require(
        first + wide(region.layer_count) <= wide(whole.layers),
        "a clear has layers beyond the {} of its pass.",
        whole.layers,
    )
    own.layers = region.layer_count
    with counting(0, ATTACHMENTS) as other, when(other != place):
        own.targets[other].format = 0
    surface = own.targets[place].surface
    surface.address += first * surface.layer_pitch
    clear_to(queue, place, given.at("clear_value"))
    queue.run(draw_part, 0)
    own.pointer.copy_from(whole.pointer, PASS.itemsize)


def clear_attachments(queue: Executor, command: Record) -> None:
    attachments = Array(arrays_of(command), CLEAR_ATTACHMENT)
    regions = Array(attachments.at(command.attachment_count), CLEAR_RECT)
    queue.run(draw_part, 0)
    whole = Record(stack(PASS.itemsize), PASS)
    whole.pointer.copy_from(queue.render_pass.pointer, PASS.itemsize)
    with counting(0, command.attachment_count) as i, counting(0, 3) as bit:
        given = attachments[i]
        color = resize(clamp(wide(given.color_attachment) + FIRST_COLOR, 0, ATTACHMENTS), I32)
        place = choose(bit, [color, DEPTH], STENCIL)  # as VkImageAspectFlags has them
        with when((given.aspect_mask >> bit & 1 != 0) & (place < ATTACHMENTS)):
            with when(whole.targets[place].format != 0), counting(0, command.rect_count) as j:
                _clear(queue, whole, place, given, regions[j])
