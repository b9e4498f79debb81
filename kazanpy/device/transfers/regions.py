"""Checks the regions of images that transfers name, and finds their bytes.

Records hold 32-bit numbers. Any sum or product of unchecked ones is done in 64 bits.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kazanpy.device.resources.handles import Kind
from kazanpy.device.resources.layout import LAYOUT, PLANE_FORMAT, Aspect
from kazanpy.device.stream.table import RANGE, WHOLE
from kazanpy.device.transfers.checks import Checker
from kazanpy.device.transfers.moves import BOX, on_stack
from kazanpy.jit.graph.kinds import I32, I64, PTR
from kazanpy.jit.graph.value import TRUE, Operand, Value
from kazanpy.jit.language.control import Var, loop
from kazanpy.jit.language.memory import ADDRESS, Array, Pointer, Record, stack
from kazanpy.jit.language.ops import below, count_ones, divide, maximum, remainder, resize, select
from kazanpy.jit.language.records import record
from kazanpy.jit.native.routines import family
from kazanpy.jit.native.system import wide
from kazanpy.jit.running.kernel import rarely_run

PART = record(
    box=BOX,
    image=ADDRESS,
    format=PLANE_FORMAT,
    size=(np.int32, 3),  # the level's, in texels
    **dict.fromkeys(("level", "layers", "samples", "is_3d", "aspects", "parts"), np.int32),
)
"""Some layers of one level of one aspect. `aspects` and `parts` count those of its range."""

LEVEL = "level {} of {:image}, whose size is {:xyz}"


def level_of(part: Record) -> tuple[Value, Pointer, Pointer]:
    """What LEVEL takes in a message."""
    return part.level, part.image, part.at("size")


def blocks(part: Record, axis: int, texels: Value) -> Value:
    """As an I64, how many blocks cover some texels across or down."""
    block = wide(part.format.block[axis])
    return divide(wide(texels) + block - 1, block)


def has_blocks(part: Record) -> Value:
    several: Value = part.format.block[0] > 1
    return several


def is_on_block(part: Record, axis: int, texels: Value) -> Value:
    return remainder(texels, part.format.block[axis], signed=False) == 0


def narrow_box(box: Record, first: list[Value], counts: list[Value]) -> None:
    x, y, z = map(wide, first)
    box.start += x * box.texel_size + y * box.row_pitch + z * box.plane_pitch
    box.columns, box.rows, box.planes = map(wide, counts)


def _count(
    queue: Checker, unit: str, image: Record, first: Value, given: Value, available: Value
) -> Value:
    left = select(below(first, available), available - first, 0)
    count = select(given == WHOLE, left, given)
    message = f"it needs {{:u}} {unit} from number {{:u}} on, but {{:image}} has {{}}."
    queue.require(below(count - 1, left), message, count, first, image.pointer, available)
    return count


@family((PTR, I32, PTR, I64, PTR, I32))
@rarely_run
def describe_part(
    pointer: Pointer, command: Value, result: Pointer, handle: Value, given: Pointer, number: Value
) -> None:
    """A RANGE has a part for each aspect of each level. `number` must be 0, or one of those."""
    queue, part, chosen = Checker(pointer, command), Record(result, PART), Record(given, RANGE)
    image, wanted = queue.resolve(handle, Kind.IMAGE, LAYOUT), chosen.aspect_mask
    base_level, base_layer = chosen.base_mip_level, chosen.base_array_layer
    levels = _count(queue, "mip levels", image, base_level, chosen.level_count, image.levels)
    layers = _count(queue, "layers", image, base_layer, chosen.layer_count, image.layers)
    queue.require(
        (wanted != 0) & (wanted & ~image.aspects == 0),
        "{:image} has the aspects {:aspects}, not {:aspects}.",
        *(image.pointer, image.aspects, wanted),
    )
    part.aspects = aspects = count_ones(wanted)
    message = "the planes of {:image} are transferred one at a time."
    queue.require((aspects == 1) | (wanted < int(Aspect.PLANE_0)), message, image.pointer)
    aspect = count_ones(image.aspects & (wanted & -wanted) - 1) + (number & aspects - 1)
    part.level = level = base_level + (number >> aspects - 1)
    part.image, part.layers, part.samples = image.pointer, layers, image.samples
    part.is_3d, part.parts = resize(image.size[2] > 1, I32), levels * aspects
    part.format.pointer.copy_from(image.formats.at(aspect), PLANE_FORMAT.itemsize)
    for axis, halved in enumerate((part.format.halved[0], part.format.halved[1], 0)):
        part.size[axis] = maximum(image.size[axis] + halved >> level + halved, 1)
    box, place = part.box, image.places[aspect][level]
    box.start = image.address + place.offset + wide(base_layer * image.samples) * place.plane_pitch
    box.columns, box.rows = (blocks(part, axis, part.size[axis]) for axis in (0, 1))
    box.planes, box.texel_size = wide(layers * image.samples * part.size[2]), wide(part.format.size)
    box.row_pitch, box.plane_pitch = box.columns * box.texel_size, place.plane_pitch


def part_of_range(queue: Checker, image: Value, chosen: Record, number: Operand) -> Record:
    part = on_stack(PART)
    queue.check(describe_part, part.pointer, image, chosen.pointer, number)
    return part


def part_of_layers(queue: Checker, image: Value, layers: Record, number: Operand = 0) -> Record:
    chosen = on_stack(RANGE)
    chosen.aspect_mask, chosen.base_mip_level = layers.aspect_mask, layers.mip_level
    chosen.base_array_layer, chosen.layer_count = layers.base_array_layer, layers.layer_count
    chosen.level_count = 1
    return part_of_range(queue, image, chosen, number)


@family((PTR, I32, PTR, PTR, PTR))
@rarely_run
def cut(pointer: Pointer, command: Value, whole: Pointer, offset: Pointer, extent: Pointer) -> None:
    """Narrows a PART's box to some texels. Vulkan forbids an extent that ends within a block, short
    of the edge, but programs give them, and other drivers take the whole block."""
    queue, part = Checker(pointer, command), Record(whole, PART)
    first, counts = ([Array(xyz, np.int32)[axis] for axis in range(3)] for xyz in (offset, extent))
    inside = on_blocks = TRUE
    for axis, (start, count) in enumerate(zip(first, counts, strict=True)):
        limit = size = part.size[axis]
        if axis < 2:
            limit = resize(blocks(part, axis, size), I32) * part.format.block[axis]
            on_blocks &= is_on_block(part, axis, start)
        inside &= below(start, limit) & below(count - 1, limit - start)
    texels, where = "{:xyz} texels at {:xyz}", (extent, offset, *level_of(part))
    queue.require(inside, f"{texels} are empty or outside {LEVEL}.", *where)
    message = f"{texels} cut through the blocks of {LEVEL}. Start at a block's corner."
    queue.require(on_blocks, message, *where)
    x, y, columns, rows = (blocks(part, i, each[i]) for each in (first, counts) for i in (0, 1))
    planes = counts[2] * part.layers * part.samples
    narrow_box(part.box, [x, y, first[2]], [columns, rows, planes])


@contextmanager
def paired_parts(queue: Checker, command: Record) -> Iterator[tuple[Record, Record]]:
    """Loops over the aspects of a command that has a source and a target image."""
    number = Var(0)
    with loop() as aspects:
        old = part_of_layers(queue, command.src_image, command.src_subresource, number.value)
        new = part_of_layers(queue, command.dst_image, command.dst_subresource, number.value)
        message = "the source and the target differ in their aspects. Name one of each."
        queue.require(old.aspects == new.aspects, message)
        yield old, new
        number.value += 1
        aspects.leave(number.value >= old.aspects)


def cut_both(queue: Checker, command: Record, old: Record, new: Record) -> None:
    """For a copy or a resolve. The boxes then differ in nothing but their samples."""
    queue.require(
        old.format.size == new.format.size,
        "{:format} has {} bytes a texel or block, and {:format} has {}. "
        "Blit to convert between them.",
        *(old.format.number, old.format.size, new.format.number, new.format.size),
    )
    # Between a 3D image and an array, the extent's depth counts the array's layers.
    extent, depth = Array(stack(12), np.int32), command.extent[2]
    extent[0], extent[1] = command.extent[0], command.extent[1]
    extent[2] = select(old.is_3d >= new.is_3d, depth, 1)
    queue.check(cut, old.pointer, command.at("src_offset"), extent.pointer)
    for axis, count in enumerate((old.box.columns, old.box.rows)):
        extent[axis] = resize(count, I32) * new.format.block[axis]
    extent[2] = new_depth = select(new.is_3d >= old.is_3d, depth, 1)
    queue.check(cut, new.pointer, command.at("dst_offset"), extent.pointer)
    layers = select(old.is_3d != 0, depth, old.layers), new_depth * new.layers
    message = "the source has {} layers or slices, and the target {}. Give them the same number."
    queue.require(layers[0] == layers[1], message, *layers)
