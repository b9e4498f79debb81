"""Works out the tables of the filter in `kernel`, chooses its specialisation, and runs it."""

import numpy as np

from kazanpy.device.executor.native import Executor
from kazanpy.device.transfers.kernel import FILTER, Purpose, resample
from kazanpy.device.transfers.moves import BOX, How, move, on_stack
from kazanpy.device.transfers.regions import PART
from kazanpy.device.transfers.sharing import spread
from kazanpy.jit.graph.kinds import F32, F64, I32, LANES, PTR
from kazanpy.jit.graph.value import TRUE, Operand, Value, as_value
from kazanpy.jit.language.control import Var, block, counting, when
from kazanpy.jit.language.memory import Array, Pointer, Record, stack
from kazanpy.jit.language.ops import clamp, divide, maximum, resize, select, to_float
from kazanpy.jit.language.records import record
from kazanpy.jit.native.routines import family
from kazanpy.jit.native.system import wide
from kazanpy.jit.running.kernel import rarely_run
from kazanpy.raster.state.pipeline import ResolveMode

SPAN = record(**dict.fromkeys(("size", "taps", "first", "last", "step"), np.int32))
"""Where an axis reads. A blit scales from `first` to `last`, and has two taps if it is linear.
Otherwise each texel takes `taps` neighbours, and the next starts `step` further on."""

TAPS_PER_THREAD = 1 << 17


def new_spans() -> Array:
    """For x, y and z. Along z they count planes."""
    return Array(stack(3 * SPAN.itemsize), SPAN)


def _set_tap(axis: Record, tap: Operand, index: Value, offset: Value, weight: Value) -> None:
    at = (axis.room * tap + index) * 4
    (axis.offsets + at).store(offset)
    (axis.weights + at).store(to_float(weight, F32))


def _ratio(part: Value, whole: Value) -> Value:
    return to_float(part, F64) / to_float(whole, F64)


def _scale(axis: Record, span: Record, pitch: Value, even: Var) -> None:
    """The specification's u is an exact fraction of `one`. Its numerator is under 2^30."""
    count, is_linear = axis.count, (span.taps == 2) & (span.size > 1)
    one, origin = 2 * count, 2 * count * span.first
    blends, step, starts = Var(~TRUE), Var(1), [Var(0), Var(0)]
    with counting(0, count) as i:
        # Half a texel back if it is linear, and then one on, to stay above zero.
        u = origin + (2 * i + 1) * (span.last - span.first) + select(is_linear, count, one)
        right = divide(u, one)
        share = select(is_linear, u - right * one, 0)
        # A tap never weighs nothing, since that would turn an infinite texel into NaN.
        weight = select(share > 0, _ratio(share, one), 0.5)
        texels = [clamp(x, 0, span.size - 1) for x in (right - 1, right - resize(share == 0, I32))]
        for tap, texel in enumerate(texels):
            _set_tap(axis, tap, i, texel * pitch, weight if tap else 1.0 - weight)
            starts[tap].value = select(i == 0, texel, starts[tap].value)
        step.value = select(i == 1, texels[0] - starts[0].value, step.value)
        for texel, start in zip(texels, starts, strict=True):
            step.value = select(texel == start.value + i * step.value, step.value, 0)
        blends.value |= share > 0
        even.value &= weight == 0.5
    axis.taps = select(blends.value, 2, 1)
    axis.step = select((step.value == 1) | (step.value == 2), step.value, 0)


def _gather(axis: Record, span: Record, pitch: Value) -> None:
    """The weights are those of halving. With an odd size, each texel covers parts of three."""
    half = axis.count
    with counting(0, span.taps) as tap, counting(0, half) as i:
        share = select((span.taps != 3) | (tap == 1), half, select(tap == 0, half - i, i + 1))
        _set_tap(axis, tap, i, (i * span.step + tap) * pitch, _ratio(share, span.size))
    axis.taps, axis.step = span.taps, span.step


def _plan(purpose: Purpose, axes: list[Record], mode: Value) -> Value:
    """The word of a Plan."""
    narrow = axes[0].count < LANES
    stride = select(narrow, 0, axes[0].step)
    fields = *(axis.taps for axis in axes), stride, resize(narrow, I32), mode, int(purpose)
    return as_value(sum(field << 4 * place for place, field in enumerate(fields)))


@family((PTR, PTR, PTR, PTR, I32), Purpose)
@rarely_run
def filter_part(
    purpose: Purpose,
    pointer: Pointer,
    source: Pointer,
    target: Pointer,
    spans: Pointer,
    mode: Value,
) -> None:
    """Fills the box of one PART from that of another, and releases the queue's scratch memory."""
    queue, job, even = Executor(pointer), on_stack(FILTER), Var(TRUE)
    old, new = Record(source, PART), Record(target, PART)
    job.source = old.box.start
    job.target.pointer.copy_from(new.box.pointer, BOX.itemsize)
    counts, pitches = Array(new.box.at("columns"), np.int64), Array(stack(24), np.int64)
    pitches[0], pitches[1], pitches[2] = old.box.texel_size, old.box.row_pitch, old.box.plane_pitch
    with counting(0, 3) as index:
        axis, span = job.axes[index], Array(spans, SPAN)[index]
        axis.count = count = resize(counts[index], I32)
        axis.room = room = maximum(count, LANES)
        size = 4 * room * maximum(span.taps, 2)
        axis.offsets = tables = queue.scratch(2 * size)
        axis.weights = tables + size
        tables.fill(0, 2 * size)
        pitch = resize(pitches[index], I32)  # 2^31 belongs to a lone plane, and is never stepped
        if purpose is Purpose.BLIT:
            _scale(axis, span, pitch, even)
        else:
            _gather(axis, span, pitch)
    x, y, z = axes = [job.axes[index] for index in range(3)]
    taps, formats = x.taps * y.taps * z.taps, (old.format.number, new.format.number)
    with block() as ways:
        if purpose is Purpose.BLIT:
            is_same = formats[0] == formats[1]
            mode = select(is_same & even.value, int(ResolveMode.AVERAGE), 0)
            with when(is_same & (taps == 1) & (x.step & y.step & z.step == 1)):
                old.box.start += x.offsets.load(I32) + y.offsets.load(I32) + z.offsets.load(I32)
                queue.run(move, old.box.pointer, new.box.pointer, int(How.COPY))
                ways.leave()
        kernel = queue.routine(resample, *formats, _plan(purpose, axes, mode))
        worth = wide(divide(TAPS_PER_THREAD, x.count * taps))
        spread(queue, kernel, job, wide(y.count * z.count), worth)
    queue.release_scratch()
