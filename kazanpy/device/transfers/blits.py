"""The handlers of the transfers that filter or convert texels: blits, resolves and mip levels."""

from kazanpy.device.executor.native import Executor
from kazanpy.device.physical.format_features import FormatFeature
from kazanpy.device.physical.limits import MAX_IMAGE_BYTES
from kazanpy.device.resources.layout import Aspect
from kazanpy.device.transfers.checks import Checker
from kazanpy.device.transfers.kernel import Purpose, decode_blocks
from kazanpy.device.transfers.moves import BOX, TWO_BOXES, How, move, on_stack
from kazanpy.device.transfers.regions import (
    LEVEL,
    PART,
    blocks,
    cut_both,
    has_blocks,
    level_of,
    narrow_box,
    paired_parts,
    part_of_range,
)
from kazanpy.device.transfers.sharing import spread
from kazanpy.device.transfers.taps import SPAN, filter_part, new_spans
from kazanpy.errors import LimitError, UnsupportedError
from kazanpy.jit.graph.kinds import I32, PTR
from kazanpy.jit.graph.value import TRUE, Operand, Value
from kazanpy.jit.language.control import counting, when
from kazanpy.jit.language.memory import Array, Pointer, Record
from kazanpy.jit.language.ops import (
    absolute,
    below,
    count_ones,
    divide,
    maximum,
    minimum,
    remainder,
    select,
)
from kazanpy.jit.native.routines import family
from kazanpy.jit.native.system import wide
from kazanpy.jit.running.kernel import rarely_run
from kazanpy.raster.state.pipeline import ResolveMode
from kazanpy.texel.descriptors.state import Filter
from kazanpy.texel.descriptors.views import OVERREAD

_BLOCKS_PER_THREAD = 1 << 11


def _filter(
    queue: Executor, purpose: Purpose, old: Record, new: Record, spans: Array, mode: Operand = 0
) -> None:
    queue.run(filter_part, old.pointer, new.pointer, spans.pointer, mode, words=[int(purpose)])


def _is_color(part: Record) -> Value:
    is_color: Value = part.format.aspect == int(Aspect.COLOR)
    return is_color


def _check_blit(queue: Checker, old: Record, new: Record, filter: Value) -> None:
    for part, end, needed in (
        (old, "from", FormatFeature.BLIT_SRC),
        (new, "to", FormatFeature.BLIT_DST),
    ):
        is_possible = part.format.features & int(needed) != 0
        message = f"kazanpy cannot blit {end} {{:format}}. Copy it instead."
        queue.require(is_possible, message, part.format.number, error=UnsupportedError)
        message = "{:image} is multisampled. Resolve or copy it instead."
        queue.require(part.samples == 1, message, part.image)
    source, target = old.format, new.format
    queue.require(
        _is_color(old) & _is_color(new) & (source.integer == target.integer)
        | (source.number == target.number),
        "{:format} does not convert to {:format}. Depth and stencil keep their format, "
        "and integers stay integers of the same sign.",
        *(source.number, target.number),
    )
    blends = (filter == int(Filter.LINEAR)) & _is_color(old) & (source.integer == 0)
    message = "{:format} cannot be filtered by VkFilter {:u}. Use Filter.NEAREST."
    queue.require((filter == int(Filter.NEAREST)) | blends, message, source.number, filter)
    message = "the source has {} layers, and the target {}."
    is_flat = old.is_3d | new.is_3d == 0
    queue.require(~is_flat | (old.layers == new.layers), message, old.layers, new.layers)


def _bounds(queue: Checker, part: Record, corners: Array) -> list[tuple[Value, Value]]:
    """For each axis. Along z they count planes, which may be layers."""
    bounds, inside = [(corners[0][axis], corners[1][axis]) for axis in range(3)], TRUE
    for axis, (first, last) in enumerate(bounds):
        inside &= below(first, part.size[axis] + 1) & below(last, part.size[axis] + 1)
    message = f"the corners {{:xyz}} and {{:xyz}} are outside {LEVEL}."
    queue.require(inside, message, corners.at(0), corners.at(1), *level_of(part))
    return [*bounds[:2], (bounds[2][0] * part.layers, bounds[2][1] * part.layers)]


@family((PTR, I32, PTR, PTR))
@rarely_run
def decode_part(pointer: Pointer, command: Value, compressed: Pointer, spans: Pointer) -> None:
    """Decodes each block that a blit's taps can reach, and turns the PART and the spans to that."""
    queue, part, job = Checker(pointer, command), Record(compressed, PART), on_stack(TWO_BOXES)
    box, format, first, counts = part.box, part.format, [], []
    for axis, block in enumerate((format.block[0], format.block[1], 1)):
        span = Array(spans, SPAN)[axis]
        reach = span.taps - 1
        least = minimum(minimum(span.first, span.last), span.size - 1)
        low = maximum(least - reach, 0)
        low -= remainder(low, block)
        high = maximum(maximum(span.first, span.last), least + 1) + reach
        span.size = minimum(high, span.size) - low
        span.first, span.last = span.first - low, span.last - low
        first.append(blocks(part, axis, low) if axis < 2 else low)
        counts.append(blocks(part, axis, span.size) if axis < 2 else span.size)
    narrow_box(box, first, counts)
    job.source.pointer.copy_from(box.pointer, BOX.itemsize)
    box.texel_size = wide(format.decoded_size)
    box.row_pitch = wide(format.block[0]) * box.columns * box.texel_size
    box.plane_pitch = wide(format.block[1]) * box.rows * box.row_pitch
    size = box.planes * box.plane_pitch
    message = "its source decodes to {:,} bytes; the limit is {:,}. Blit less at a time."
    queue.require(size <= MAX_IMAGE_BYTES, message, size, MAX_IMAGE_BYTES, error=LimitError)
    box.start = queue.scratch(size + OVERREAD)
    job.target.pointer.copy_from(box.pointer, BOX.itemsize)
    kernel, worth = (
        queue.routine(decode_blocks, format.number),
        divide(_BLOCKS_PER_THREAD, box.columns),
    )
    spread(queue, kernel, job, box.rows * box.planes, worth)
    format.number = format.decoded


def blit_image(queue: Executor, command: Record) -> None:
    queue, spans = Checker(queue.pointer, command.command), new_spans()
    with paired_parts(queue, command) as (old, new):
        _check_blit(queue, old, new, command.filter)
        source = _bounds(queue, old, command.src_offsets)
        target = _bounds(queue, new, command.dst_offsets)
        for axis, ((first, last), (start, end)) in enumerate(zip(source, target, strict=True)):
            span = spans[axis]
            span.first, span.last = (
                select(start < end, first, last),
                select(start < end, last, first),
            )
            span.size, span.taps = old.size[axis], 1 + command.filter
        spans[2].size, spans[2].taps = old.size[2] * old.layers, 1 + command.filter * old.is_3d
        x, y, z = counts = [absolute(end - start) for start, end in target]
        with when((x > 0) & (y > 0) & (z > 0)):
            narrow_box(new.box, [minimum(*ends) for ends in target], counts)
            with when(has_blocks(old)):
                queue.check(decode_part, old.pointer, spans.pointer)
            _filter(queue, Purpose.BLIT, old, new, spans)


def _gathering(span: Record, size: Operand, taps: Operand, step: Operand) -> None:
    span.size, span.taps, span.step = size, taps, step


def resolve_image(queue: Executor, command: Record) -> None:
    queue, spans = Checker(queue.pointer, command.command), new_spans()
    zero, average = int(ResolveMode.SAMPLE_ZERO), int(ResolveMode.AVERAGE)
    with paired_parts(queue, command) as (old, new):
        cut_both(queue, command, old, new)
        queue.require(
            (old.samples > 1) & (new.samples == 1) & (old.format.number == new.format.number),
            "{:image} has {} samples and {:image} has {}, "
            "but a resolve goes from several to one in one format.",
            *(old.image, old.samples, new.image, new.samples),
        )
        averages = old.format.integer == 0
        usual = select(averages & _is_color(old), average, zero)
        mode = select(command.mode == 0, usual, command.mode)
        is_known = (count_ones(mode) == 1) & ~below(int(max(ResolveMode)), mode)
        message = "{:format} cannot be resolved by VkResolveModeFlagBits {:u}. Take sample zero."
        queue.require(is_known & (averages | (mode != average)), message, old.format.number, mode)
        with when(mode == zero):
            old.box.plane_pitch *= wide(old.samples)
            queue.run(move, old.box.pointer, new.box.pointer, int(How.COPY))
        with when(mode != zero):
            for axis, taps in enumerate((1, 1, old.samples)):
                _gathering(spans[axis], 1, taps, taps)
            _filter(queue, Purpose.RESOLVE, old, new, spans, mode)


def generate_mipmaps(queue: Executor, command: Record) -> None:
    queue, spans = Checker(queue.pointer, command.command), new_spans()
    top = part_of_range(queue, command.image, command.range, 0)
    with counting(top.aspects, top.parts) as number:
        old = part_of_range(queue, command.image, command.range, number - top.aspects)
        new = part_of_range(queue, command.image, command.range, number)
        message = "kazanpy cannot compress to {:format}. Store each level."
        queue.require(~has_blocks(old), message, old.format.number)
        for axis in range(3):
            size = old.size[axis]
            taps = select((size > 1) & (old.format.integer == 0), 2 + (size & 1), 1)
            _gathering(spans[axis], size, taps, minimum(size, 2))  # layers are not halved
        _filter(queue, Purpose.MIP, old, new, spans)
