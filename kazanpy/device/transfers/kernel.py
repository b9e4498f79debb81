"""The one kernel behind blits, resolves and mip generation: a separable filter.

Each axis has tables that say, for each of the target's texels, where its taps lie in the source and
what they weigh. So scaling, flipping and clamping are worked out exactly, and once.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import product
from typing import NamedTuple

import numpy as np

from kazanpy.device.executor.team import JOB
from kazanpy.device.transfers import exact
from kazanpy.device.transfers.moves import BOX, TWO_BOXES
from kazanpy.device.transfers.sharing import WORK, shares
from kazanpy.jit.graph.kinds import F32, I8, I16, I32, INTEGERS, LANES
from kazanpy.jit.graph.value import TRUE, Value, broadcast, constant
from kazanpy.jit.language.control import counting
from kazanpy.jit.language.lanes import LANE, join, shuffle
from kazanpy.jit.language.memory import ADDRESS, Pointer, Record
from kazanpy.jit.language.ops import divide, fma, minimum, resize
from kazanpy.jit.language.records import record
from kazanpy.jit.native.routines import family
from kazanpy.jit.native.system import wide
from kazanpy.raster.state.pipeline import ResolveMode
from kazanpy.raster.tiles.resolve import combine
from kazanpy.texel.encoding.blocks import each_texel
from kazanpy.texel.encoding.codec import pack, unpack, with_defaults
from kazanpy.texel.encoding.formats import FORMATS_BY_NUMBER, Format

AXIS = record(
    offsets=ADDRESS, weights=ADDRESS, **dict.fromkeys(("count", "room", "taps", "step"), np.int32)
)
"""Each table has a row of `room` entries for each tap. Offsets count bytes. `step` is 1 or 2 if
every tap moves on by that many texels; else 0."""

FILTER = record(work=WORK, source=ADDRESS, target=BOX, axes=(AXIS, 3))

_VECTOR_SIZES = (1, 2, 4, 8, 16)
_FORMAT = FORMATS_BY_NUMBER.__getitem__


class Purpose(IntEnum):
    BLIT = 0
    RESOLVE = 1
    MIP = 2


class Plan(NamedTuple):
    """What the kernel is specialised on besides formats. In a word, each field has four bits."""

    x_taps: int
    y_taps: int
    z_taps: int
    stride: int
    """The `step` along x, unless the rows are narrow."""
    narrow: int
    """The rows are shorter than a vector."""
    mode: int
    """The ResolveMode that combines taps which weigh the same. 0 goes by the weights."""
    purpose: int


def _plan(word: int) -> Plan:
    return Plan(*(word >> 4 * place & 15 for place in range(len(Plan._fields))))


def _load(plan: Plan, size: int, row: Pointer, offsets: Pointer) -> list[Value]:
    """The words of a vector of texels. The image's padding covers what is read beyond them."""
    count, stride = -(-size // 4), plan.stride
    if not stride or size not in _VECTOR_SIZES:
        return [(row + 4 * word + offsets.load(I32, LANES)).load(I32) for word in range(count)]
    step = stride * count
    run = (row + offsets.load(I32)).load(INTEGERS[8 * min(size, 4)], LANES * step)
    return [resize(shuffle(run, range(word, run.lanes, step)), I32) for word in range(count)]


def _scatter(texels: Pointer, size: int, words: Sequence[Value], mask: Value = TRUE) -> None:
    at = 0
    for kind in (I32, I16, I8):
        while size - at >= kind.size:
            (texels + at).store(resize(words[at // 4] >> at % 4 * 8, kind), mask)
            at += kind.size


def _store(plan: Plan, size: int, start: Pointer, words: Sequence[Value], left: Value) -> None:
    words = [broadcast(word, LANES) for word in words]
    if not plan.narrow and size in _VECTOR_SIZES:
        order = [word * LANES + lane for lane in range(LANES) for word in range(len(words))]
        start.store(resize(shuffle(join(words), order), INTEGERS[8 * min(size, 4)]))
    else:
        _scatter(start + LANE * size, size, words, left > LANE if plan.narrow else TRUE)


def _filter(
    source: Format, target: Format, plan: Plan, texels: list[list[Value]], axes: list[list[Value]]
) -> list[Value]:
    if len(texels) == 1:
        return texels[0] if source == target else pack(target, unpack(source, texels[0]))
    if plan.purpose == Purpose.MIP:
        return exact.average(source, texels, axes)
    if plan.mode:
        to_even = plan.purpose == Purpose.BLIT  # it may be blitted again, and must gather no bias
        return combine(source, ResolveMode(plan.mode), texels, to_even=to_even)
    weights = [z * y * x for z, y, x in product(*axes)]
    first, *rest = (unpack(source, texel) for texel in texels)
    sums = {index: first[index] * weights[0] for index in source.components}
    for rgba, weight in zip(rest, weights[1:], strict=True):
        sums = {index: fma(rgba[index], weight, total) for index, total in sums.items()}
    return pack(target, with_defaults(source, sums))


def _taps(axis: Record, count: int, index: Value, lanes: int) -> list[tuple[Pointer, Value]]:
    """Where each tap's offset is, and its weight."""
    entries = [(axis.room * tap + index) * 4 for tap in range(count)]
    one = constant(F32, 1.0)
    return [
        (axis.offsets + at, (axis.weights + at).load(F32, lanes) if count > 1 else one)
        for at in entries
    ]


@family(JOB, _FORMAT, _FORMAT, _plan)
def resample(source: Format, target: Format, plan: Plan, pointer: Pointer, _: Value) -> None:
    """Rows are numbered through all the target's planes."""
    job = Record(pointer.as_steady(), FILTER)
    across, down, deep = (job.axes[axis] for axis in range(3))
    old, new = Pointer(job.source.address), Pointer(job.target.start.address)
    with shares(job.work) as (first, end), counting(resize(first, I32), resize(end, I32)) as row:
        z = divide(row, down.count)
        y = row - z * down.count
        planes, lines = _taps(deep, plan.z_taps, z, 1), _taps(down, plan.y_taps, y, 1)
        start = new + wide(z) * job.target.plane_pitch + wide(y) * job.target.row_pitch
        with counting(0, across.count, LANES, once=True) as reached:
            # The last vector of a row overlaps the one before, so that none needs a mask.
            x = reached if plan.narrow else minimum(reached, across.count - LANES)
            columns = _taps(across, plan.x_taps, x, LANES)
            texels = [
                _load(plan, source.size, old + (plane.load(I32) + line.load(I32)), offsets)
                for (plane, _), (line, _), (offsets, _) in product(planes, lines, columns)
            ]
            weights = [[weight for _, weight in taps] for taps in (planes, lines, columns)]
            words = _filter(source, target, plan, texels, weights)
            _store(plan, target.size, start + x * target.size, words, across.count - x)


@family(JOB, _FORMAT)
def decode_blocks(format: Format, pointer: Pointer, _: Value) -> None:
    """Each of the source's blocks becomes rows of texels. A lane is a texel."""
    job, size = Record(pointer.as_steady(), TWO_BOXES), format.decoded.size
    source, target, (across, down) = job.source, job.target, format.block
    with shares(job.work) as (first, end), counting(first, end) as row:
        z = divide(row, source.rows)
        y = row - z * source.rows
        blocks = Pointer(source.start.address) + z * source.plane_pitch + y * source.row_pitch
        texels = (
            Pointer(target.start.address) + z * target.plane_pitch + down * y * target.row_pitch
        )
        with counting(0, source.columns) as x, each_texel(format, blocks + x * format.size) as each:
            number, words = each
            line = divide(number, across, signed=False)
            within = line * resize(target.row_pitch, I32) + (number - line * across) * size
            _scatter(texels + across * size * x + within, size, words)
