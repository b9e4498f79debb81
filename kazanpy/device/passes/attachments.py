"""Begins a pass: checks its attachments, and describes them to the rasterizer."""

from kazanpy.device.executor.native import Executor
from kazanpy.device.executor.records import PASS, Changed
from kazanpy.device.instruments.observing import pass_begins
from kazanpy.device.physical.limits import MAX_IMAGE_LAYERS, MAX_IMAGE_SIZE
from kazanpy.device.resources.handles import Kind
from kazanpy.device.resources.images import ATTACHABLE
from kazanpy.device.stream.state import DEFAULTS
from kazanpy.device.stream.table import ATTACHMENTS, FIRST_COLOR, RESUMING, STENCIL, SUSPENDING
from kazanpy.errors import UnsupportedError
from kazanpy.jit.graph.kinds import I32
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import Var, call, counting, when
from kazanpy.jit.language.memory import Pointer, Record, stack, table
from kazanpy.jit.language.ops import below, leading_zeros, maximum, minimum, select
from kazanpy.jit.native.system import wide
from kazanpy.raster.state.pipeline import LoadOp, StoreOp
from kazanpy.texel.encoding.clears import encode_clear

_ROLES = ("depth", "stencil", "colour")


def clear_to(queue: Executor, place: Value, value: Pointer) -> None:
    """Has the next part clear an attachment, to a CLEAR_VALUE."""
    target, own = queue.render_pass.targets[place], stack(16)
    own.copy_from(value, 16)
    with when(place == STENCIL):
        own.store((value + 4).load(I32) & 0xFF)
    call(queue.routine(encode_clear, target.format), own, target.surface.at("clear"))
    target.surface.cleared_words = target.texel_size + 3 >> 2


def _attach(queue: Executor, handle: Value, place: Value, surface: Record) -> tuple[Record, Record]:
    """Gives the view, and its aspect for this place."""
    own, view = queue.render_pass, queue.resolve(handle, Kind.IMAGE_VIEW, ATTACHABLE)
    role = minimum(place, FIRST_COLOR)
    aspect = view.aspects[role]
    with when(aspect.format == 0):
        for number, name in enumerate(_ROLES):
            message = f"a {{:format}} image cannot be a {name} attachment."
            queue.require(role != number, message, view.format)
    queue.require(
        view.is_renderable != 0,
        "kazanpy cannot draw to {:format}. Use a format with four channels.",
        view.format,
        error=UnsupportedError,
    )
    queue.require(
        (own.end[0] <= view.width) & (own.end[1] <= view.height),
        "the render area ends at ({}, {}), outside its {}x{} attachment.",
        *(own.end[0], own.end[1], view.width, view.height),
    )
    planes = maximum(own.layers, 32 - leading_zeros(own.view_mask))
    message = "a pass has layers or views beyond the {} of its attachments."
    queue.require(planes <= view.layers, message, view.layers)
    for name in ("address", "row_pitch", "layer_pitch", "sample_pitch"):
        setattr(surface, name, getattr(aspect, name))
    surface.samples = view.samples
    return view, aspect


def _read_area(queue: Executor, command: Record) -> None:
    own, area = queue.render_pass, command.render_area
    for axis in range(2):
        start, length = area.offset[axis], area.extent[axis]
        fits = wide(start) + wide(length) <= MAX_IMAGE_SIZE
        queue.require(
            fits, "a render area of {:u} pixels from {} is outside any image.", length, start
        )
        own.low[axis], own.end[axis] = start, start + length
    own.view_mask, own.layers = (
        command.view_mask,
        select(command.view_mask != 0, 1, command.layer_count),
    )
    message = f"a pass has {{:u}} layers or views. Give from 1 to {MAX_IMAGE_LAYERS}."
    queue.require(below(own.layers - 1, MAX_IMAGE_LAYERS), message, own.layers)


def begin_pass(queue: Executor, command: Record) -> None:
    own, words = queue.render_pass, Var(1)  # the first plane of a tile is for pending triangles
    own.pointer.fill(0, PASS.itemsize)
    _read_area(queue, command)
    with counting(0, ATTACHMENTS) as place, when(command.attachments[place].image_view != 0):
        given, target = command.attachments[place], own.targets[place]
        view, aspect = _attach(queue, given.image_view, place, target.surface)
        queue.require(
            (own.has_attachments == 0) | (view.samples == own.samples),
            "a pass needs one sample count, not {} and {}.",
            *(own.samples, view.samples),
        )
        own.has_attachments, own.samples = 1, view.samples
        target.format, target.texel_size = aspect.format, aspect.texel_size
        target.stores = select(given.store_op == int(StoreOp.DONT_CARE), 0, 1)
        target.surface.first_plane = target.resolved.first_plane = words.value * view.samples
        words.value += aspect.texel_size + 3 >> 2
        with when(command.flags & RESUMING == 0):
            with when(given.load_op == int(LoadOp.CLEAR)):
                clear_to(queue, place, given.at("clear_value"))
            with when(given.load_op == int(LoadOp.DONT_CARE)):
                # Zeros are quicker than loading, and the same every time.
                target.surface.cleared_words = aspect.texel_size + 3 >> 2
        with when((given.resolve_image_view != 0) & (given.resolve_mode != 0)):
            other, same = _attach(queue, given.resolve_image_view, place, target.resolved)
            queue.require(
                (other.samples == 1) & (same.format == aspect.format),
                "a {:format} attachment resolves to an image of its own format with one sample.",
                view.format,
            )
            target.resolve_mode = given.resolve_mode
    own.samples = maximum(own.samples, 1)
    own.is_open, own.suspends = 1, command.flags & SUSPENDING
    pixels = wide(own.end[0] - own.low[0]) * wide(own.end[1] - own.low[1])
    planes = maximum(own.layers, 32 - leading_zeros(own.view_mask))
    queue.own.work += pixels * wide(own.samples * planes)
    queue.own.position = queue.own.draws.size = 0
    queue.own.next_draw.first_batch = 0
    locations = DEFAULTS["color_locations"].tobytes()
    queue.bound.state.at("color_locations").copy_from(table(locations), len(locations))
    queue.change(Changed.ALL)
    with when(queue.own.observed != 0):
        queue.ask(pass_begins, command.label)
