"""The handlers of the transfers that only move bytes: copies, fills and clears."""

from kazanpy.device.executor.native import Executor
from kazanpy.device.resources.layout import Aspect
from kazanpy.device.stream.table import ALIGNMENT, WHOLE
from kazanpy.device.transfers.checks import Checker
from kazanpy.device.transfers.moves import BYTES_PER_THREAD, How, move, new_box
from kazanpy.device.transfers.regions import (
    blocks,
    cut,
    cut_both,
    has_blocks,
    is_on_block,
    paired_parts,
    part_of_layers,
    part_of_range,
)
from kazanpy.errors import UnsupportedError
from kazanpy.jit.graph.value import TRUE, Value
from kazanpy.jit.language.control import Var, block, call, loop, return_if, when
from kazanpy.jit.language.memory import Pointer, Record, stack
from kazanpy.jit.language.ops import below, minimum_unsigned, select
from kazanpy.jit.native.system import wide
from kazanpy.texel.encoding.clears import encode_clear
from kazanpy.texel.encoding.formats import FORMATS

_PAST_ANY_BUFFER = 1 << 32


def _following(command: Record) -> tuple[Pointer, Value]:
    """The bytes between a record and the next, and their number."""
    size = command.dtype.itemsize + -command.dtype.itemsize % ALIGNMENT
    return command.pointer + size, wide(command.length) - size


def _copy_bytes(queue: Executor, source: Pointer, target: Pointer, size: Value) -> None:
    with when(size < BYTES_PER_THREAD):
        target.copy_from(source, size)
        return_if(TRUE)
    boxes = [new_box(start, 1, size).pointer for start in (source, target)]
    queue.run(move, *boxes, int(How.COPY))


def _fill(queue: Executor, texel: Pointer, target: Record) -> None:
    queue.run(move, new_box(texel, target.texel_size, 1).pointer, target.pointer, int(How.FILL))


def _copy_into(queue: Executor, source: Record, part: Record) -> None:
    is_masked = part.format.number == FORMATS["X8_D24_UNORM_PACK32"].number
    how = select(is_masked, int(How.COPY_DEPTH), int(How.COPY))
    queue.run(move, source.pointer, part.box.pointer, how)


def copy_buffer(queue: Executor, command: Record) -> None:
    queue = Checker(queue.pointer, command.command)
    source, size = queue.buffer_range(command.src_buffer, command.src_offset, command.size)
    target, _ = queue.buffer_range(command.dst_buffer, command.dst_offset, size)
    _copy_bytes(queue, source, target, size)


def update_buffer(queue: Executor, command: Record) -> None:
    queue, (data, given) = Checker(queue.pointer, command.command), _following(command)
    target, size = queue.buffer_range(command.dst_buffer, command.dst_offset, command.data_size)
    queue.require(size <= given, "it needs {} bytes of data, but has {}.", size, given)
    _copy_bytes(queue, data, target, size)


def fill_buffer(queue: Executor, command: Record) -> None:
    queue = Checker(queue.pointer, command.command)
    target, size = queue.buffer_range(command.dst_buffer, command.dst_offset, command.size)
    given = command.dst_offset | select(command.size == WHOLE, 0, size)
    queue.require(given & 3 == 0, "its offset and size must be multiples of 4.")
    _fill(queue, command.at("data"), new_box(target, 4, size >> 2))


def _both_ends(queue: Checker, command: Record, buffer: Value, image: Value) -> list[Record]:
    """The region's BOX in the buffer, and its PART of the image."""
    part = part_of_layers(queue, image, command.image_subresource)
    message = "a buffer holds one aspect of {:image} at a time. Name one."
    queue.require(part.aspects == 1, message, part.image)
    message = "{:image} is multisampled. Resolve it, or copy it to another image."
    queue.require(part.samples == 1, message, part.image)
    queue.check(cut, part.pointer, command.at("image_offset"), command.at("image_extent"))
    box, pitch, pitches = part.box, part.box.texel_size, []
    for axis, name in enumerate(("row_length", "image_height")):
        given, least = getattr(command, f"buffer_{name}"), command.image_extent[axis]
        queue.require(
            (given == 0) | ~below(given, least) & is_on_block(part, axis, given),
            f"`{name}` is {{:u}}, but must be 0 or at least {{}}, and a multiple of {{}}.",
            *(given, least, part.format.block[axis]),
        )
        # Neither factor is over 2^32, and one is under it.
        pitch *= blocks(part, axis, select(given == 0, least, given))
        pitches.append(pitch := minimum_unsigned(pitch, _PAST_ANY_BUFFER))
    last_row = (box.planes - 1) * pitches[1] + (box.rows - 1) * pitches[0]
    size = last_row + box.columns * box.texel_size
    start, _ = queue.buffer_range(buffer, command.buffer_offset, size)
    return [new_box(start, box.texel_size, box.columns, box.rows, box.planes, *pitches), part]


def copy_buffer_to_image(queue: Executor, command: Record) -> None:
    queue = Checker(queue.pointer, command.command)
    _copy_into(queue, *_both_ends(queue, command, command.src_buffer, command.dst_image))


def copy_image_to_buffer(queue: Executor, command: Record) -> None:
    queue = Checker(queue.pointer, command.command)
    box, part = _both_ends(queue, command, command.dst_buffer, command.src_image)
    queue.run(move, part.box.pointer, box.pointer, int(How.COPY))


def copy_image(queue: Executor, command: Record) -> None:
    queue = Checker(queue.pointer, command.command)
    with paired_parts(queue, command) as (old, new):
        cut_both(queue, command, old, new)
        message = "the source has {} samples, and the target {}. Resolve to go from several to one."
        queue.require(old.samples == new.samples, message, old.samples, new.samples)
        _copy_into(queue, old.box, new)


def _clear_texel(queue: Executor, command: Record, format: Record) -> Pointer:
    texel, (ready, size) = stack(max(each.size for each in FORMATS.values())), _following(command)
    with block() as cases:
        with when(format.aspect == int(Aspect.STENCIL)):
            texel.store(command.value[1])
            cases.leave()
        with when(size >= wide(format.size)):
            texel.copy_from(ready, format.size)
            cases.leave()
        call(queue.routine(encode_clear, format.number), command.at("value"), texel)
    return texel


def clear_image(queue: Executor, command: Record) -> None:
    queue, number = Checker(queue.pointer, command.command), Var(0)
    with loop() as parts:
        part = part_of_range(queue, command.image, command.ranges, number.value)
        is_color, wants_color = part.format.aspect == int(Aspect.COLOR), command.is_color != 0
        message = "it cannot clear {:image}. Use Clear"
        queue.require(is_color | ~wants_color, f"{message}DepthStencilImage.", part.image)
        queue.require(wants_color | ~is_color, f"{message}ColorImage.", part.image)
        message = "kazanpy decodes {:format} but does not compress to it. Copy blocks to it."
        queue.require(~has_blocks(part), message, part.format.number, error=UnsupportedError)
        _fill(queue, _clear_texel(queue, command, part.format), part.box)
        number.value += 1
        parts.leave(number.value >= part.parts)
