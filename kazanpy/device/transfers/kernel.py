"""The one kernel behind blits, resolves and mip generation: a separable filter.

Each axis has tables that say, for each of the target's texels, where its taps lie in the source and
what they weigh. So scaling, flipping and clamping are worked out exactly, once, when recording.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from kazanpy.device.transfers import exact
from kazanpy.jit.control import counting
from kazanpy.jit.kinds import F32, I8, I16, I32, INTEGERS, LANES, PTR
from kazanpy.jit.lanes import LANE, join, shuffle
from kazanpy.jit.memory import ADDRESS, Pointer, Record
from kazanpy.jit.ops import divide, fma, minimum, resize
from kazanpy.jit.value import TRUE, Value, broadcast, constant
from kazanpy.raster.resolve import combine
from kazanpy.raster.state import ResolveMode
from kazanpy.texel.codec import pack, unpack, with_defaults
from kazanpy.texel.descriptor import IMAGE, ViewState, ViewType
from kazanpy.texel.fetch import fetch
from kazanpy.texel.formats import Format

_AXIS = np.dtype(
    [("offsets", ADDRESS), ("weights", ADDRESS), ("count", np.int32), ("room", np.int32)]
)
"""Each table has a row of `room` entries for each tap. Offsets count bytes."""

JOB = np.dtype(
    [
        ("source", ADDRESS),
        ("target", ADDRESS),
        ("srgb_tables", ADDRESS),
        ("row_pitch", np.int32),  # of the target
        ("plane_pitch", np.int32),
        ("axes", _AXIS, 3),
    ]
)
"""A compressed source is the IMAGE record of a 2D array, and its offsets count texels."""

RESAMPLE = (PTR, I32, I32)

_VECTOR_SIZES = (1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Plan:
    source: Format
    target: Format
    taps: tuple[int, ...]
    """Along x, y and z."""
    stride: int
    """1 or 2 if each tap moves on by that many texels along x; else 0."""
    narrow: bool
    """The rows are shorter than a vector."""
    mode: ResolveMode | None
    """How to combine taps that weigh the same. None goes by the weights."""
    to_even: bool
    """The result may be filtered again, as a mip level is, so its rounding must have no bias."""
    is_mip: bool


def _load(plan: Plan, row: Pointer, offsets: Pointer) -> list[Value]:
    """The words of a vector of texels. The image's padding covers what is read beyond them."""
    size, stride = plan.source.size, plan.stride
    count = -(-size // 4)
    if not stride or size not in _VECTOR_SIZES:
        return [(row + 4 * word + offsets.load(I32, LANES)).load(I32) for word in range(count)]
    step = stride * count
    run = (row + offsets.load(I32)).load(INTEGERS[8 * min(size, 4)], LANES * step)
    return [resize(shuffle(run, range(word, run.lanes, step)), I32) for word in range(count)]


def _store(plan: Plan, start: Pointer, words: Sequence[Value], left: Value) -> None:
    size, words = plan.target.size, [broadcast(word, LANES) for word in words]
    if not plan.narrow and size in _VECTOR_SIZES:
        order = [word * LANES + lane for lane in range(LANES) for word in range(len(words))]
        start.store(resize(shuffle(join(words), order), INTEGERS[8 * min(size, 4)]))
        return
    at, mask = 0, left > LANE if plan.narrow else TRUE
    for kind in (I32, I16, I8):
        while size - at >= kind.size:
            (start + at + LANE * size).store(resize(words[at // 4] >> at % 4 * 8, kind), mask)
            at += kind.size


def _filter(
    plan: Plan, texels: list[list[Value]], axes: list[list[Value]], tables: Pointer
) -> list[Value]:
    if len(texels) == 1:
        same = plan.source == plan.target
        return texels[0] if same else pack(plan.target, unpack(plan.source, texels[0]))
    if plan.is_mip:
        return exact.average(plan.source, texels, axes, tables)
    if plan.mode is not None:
        return combine(plan.source, plan.mode, texels, to_even=plan.to_even)
    weights = [z * y * x for z, y, x in product(*axes)]
    first, *rest = (unpack(plan.source, texel) for texel in texels)
    sums = {index: first[index] * weights[0] for index in plan.source.components}
    for rgba, weight in zip(rest, weights[1:], strict=True):
        sums = {index: fma(rgba[index], weight, total) for index, total in sums.items()}
    return pack(plan.target, with_defaults(plan.source, sums))


def _taps(axis: Record, count: int, index: Value, lanes: int) -> list[tuple[Pointer, Value]]:
    """Where each tap's offset is, and its weight."""
    entries = [(axis.room * tap + index) * 4 for tap in range(count)]
    one = constant(F32, 1.0)
    return [
        (axis.offsets + at, (axis.weights + at).load(F32, lanes) if count > 1 else one)
        for at in entries
    ]


def resample(plan: Plan, job_pointer: Pointer, first_row: Value, end_row: Value) -> None:
    """A kernel. Rows are numbered through all the target's planes."""
    job = Record(job_pointer.as_steady(), JOB)
    across, down, deep = (job.axes[axis] for axis in range(3))
    source, target = Pointer(job.source.address), Pointer(job.target.address)
    with counting(first_row, end_row) as row:
        z = divide(row, down.count)
        y = row - z * down.count
        planes, lines = _taps(deep, plan.taps[2], z, 1), _taps(down, plan.taps[1], y, 1)
        start = target + z * job.plane_pitch + y * job.row_pitch
        with counting(0, across.count, LANES, once=True) as reached:
            # The last vector of a row overlaps the one before, so that none needs a mask.
            x = reached if plan.narrow else minimum(reached, across.count - LANES)
            columns = _taps(across, plan.taps[0], x, LANES)
            if plan.source.is_compressed:
                (plane, _), (line, _) = planes[0], lines[0]
                where = [columns[0][0].load(I32, LANES), line.load(I32), plane.load(I32)]
                view = ViewState(plan.source, ViewType.D2_ARRAY)
                words = pack(plan.target, fetch(Record(job.source, IMAGE), view, where))
            else:
                texels = [
                    _load(plan, source + (plane.load(I32) + line.load(I32)), offsets)
                    for (plane, _), (line, _), (offsets, _) in product(planes, lines, columns)
                ]
                weights = [[weight for _, weight in taps] for taps in (planes, lines, columns)]
                words = _filter(plan, texels, weights, Pointer(job.srgb_tables.address))
            _store(plan, start + x * plan.target.size, words, across.count - x)
