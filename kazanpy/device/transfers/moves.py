"""Moves and fills boxes of bytes."""

from enum import IntEnum
from typing import Any

import numpy as np

from kazanpy.device.executor.native import Executor
from kazanpy.device.executor.team import JOB
from kazanpy.device.transfers.sharing import WORK, shares, spread
from kazanpy.jit.graph.kinds import I8, I32, I64, LANES, PTR
from kazanpy.jit.graph.value import TRUE, Operand, Value
from kazanpy.jit.language.control import Var, counting, loop, return_if, when
from kazanpy.jit.language.memory import ADDRESS, Pointer, Record, stack
from kazanpy.jit.language.ops import bitcast, divide, minimum, select
from kazanpy.jit.language.records import record
from kazanpy.jit.native.routines import family
from kazanpy.jit.running.kernel import rarely_run

_NUMBERS = ("texel_size", "columns", "rows", "planes", "row_pitch", "plane_pitch")
BOX = record(start=ADDRESS, **dict.fromkeys(_NUMBERS, np.int64))
"""A block of a compressed image counts as a texel, and each sample as a plane."""
TWO_BOXES = record(work=WORK, source=BOX, target=BOX)

BYTES_PER_THREAD = 1 << 20
_ROW_COST = 64
"""Starting a row takes as long as moving this many bytes."""
_PATTERN_BYTES = 16384
"""A fill repeats about this much, which stays in the nearest cache."""


class How(IntEnum):
    COPY = 0
    COPY_DEPTH = 1
    """Of X8_D24, whose byte that is not depth may hold anything, and becomes zero."""
    FILL = 2
    """The source is one texel."""


def on_stack(dtype: np.dtype[Any]) -> Record:
    return Record(stack(dtype.itemsize), dtype)


def new_box(start: Pointer, texel_size: Operand, *numbers: Operand) -> Record:
    """Takes the fields in order. Without the last four, it is one row."""
    box = on_stack(BOX)
    box.start = start
    for name, number in zip(_NUMBERS, (texel_size, *numbers, 1, 1, 0, 0), strict=False):
        setattr(box, name, number)
    return box


def _copy_depth(target: Pointer, source: Pointer, size: Value) -> None:
    whole = size & -4 * LANES
    for first, end, lanes in ((0, whole, LANES), (whole, size, 1)):
        with counting(first, end, 4 * lanes) as at:
            (target + at).store((source + at).load(I32, lanes) & 0xFFFFFF)


def _is_one_byte(texel: Pointer, size: Value) -> Value:
    """Repeating one byte is twice as fast as repeating a pattern."""
    same = Var(TRUE)
    with counting(1, size) as at:
        same.value &= (texel + at).load(I8) == texel.load(I8)
    return same.value


def _fill(target: Pointer, texel: Pointer, size: Value, texel_size: Value) -> None:
    target.copy_from(texel, texel_size)
    done, pattern = Var(texel_size), Var(texel_size)
    with loop() as copies:
        copies.leave(done.value >= size)
        (target + done.value).copy_from(target, minimum(pattern.value, size - done.value))
        done.value += pattern.value
        pattern.value = select(pattern.value < _PATTERN_BYTES, done.value, pattern.value)


@family(JOB, How)
def move_texels(how: How, pointer: Pointer, _: Value) -> None:
    """Texels are numbered through all the rows and planes, so a long row is shared too."""
    job = Record(pointer.as_steady(), TWO_BOXES)
    shape, texel = job.target, Pointer(job.source.start.address)
    is_one_byte = _is_one_byte(texel, shape.texel_size) if how is How.FILL else TRUE
    with shares(job.work) as (first, end):
        row = divide(first, shape.columns)
        plane = divide(row, shape.rows)
        x, y, z = Var(first - row * shape.columns), Var(row - plane * shape.rows), Var(plane)
        left = Var(end - first)

        def place(box: Record) -> Pointer:
            offset = z.value * box.plane_pitch + y.value * box.row_pitch
            start: Pointer = Pointer(box.start.address) + offset + x.value * shape.texel_size
            return start

        with loop() as runs:
            count = minimum(left.value, shape.columns - x.value)
            target, size = place(job.target), count * shape.texel_size
            if how is How.FILL:
                with when(is_one_byte):
                    target.fill(texel.load(I8), size)
                with when(~is_one_byte):
                    _fill(target, texel, size, shape.texel_size)
            elif how is How.COPY_DEPTH:
                _copy_depth(target, place(job.source), size)
            else:
                target.copy_from(place(job.source), size)
            left.value, x.value, y.value = left.value - count, 0, y.value + 1
            runs.leave(left.value == 0)
            with when(y.value == shape.rows):
                y.value, z.value = 0, z.value + 1


def _overlap(source: Record, target: Record) -> Value:
    row, ends = target.columns * target.texel_size, []
    for box in (source, target):
        start = bitcast(box.start.address, I64)
        last_row = (target.planes - 1) * box.plane_pitch + (target.rows - 1) * box.row_pitch
        ends.append((start, start + last_row + row))
    overlap: Value = (ends[0][0] < ends[1][1]) & (ends[1][0] < ends[0][1])
    return overlap


@family((PTR, PTR, PTR, I32))
@rarely_run
def move(pointer: Pointer, old: Pointer, new: Pointer, how: Value) -> None:
    """Takes two BOX records. The target's shape is that of both."""
    queue, job = Executor(pointer), on_stack(TWO_BOXES)
    source, target = job.source, job.target
    source.pointer.copy_from(old, BOX.itemsize)
    target.pointer.copy_from(new, BOX.itemsize)
    row, is_fill = target.columns * target.texel_size, how == int(How.FILL)
    count = target.columns * target.rows * target.planes
    with when(~is_fill & _overlap(source, target)):
        shape = target.texel_size, target.columns, target.rows, target.planes
        spare = new_box(queue.scratch(count * target.texel_size), *shape, row, row * target.rows)
        queue.run(move, old, spare.pointer, int(How.COPY))
        queue.run(move, spare.pointer, new, how)
        queue.release_scratch()
        return_if(TRUE)
    with when((target.row_pitch == row) & (is_fill | (source.row_pitch == row))):
        target.columns, target.rows = target.columns * target.rows, 1
    cost = target.columns * target.texel_size + _ROW_COST
    worth = divide(BYTES_PER_THREAD * target.columns, cost)
    spread(queue, queue.routine(move_texels, how), job, count, worth)
