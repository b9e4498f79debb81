"""The commonest commands, as native code that appends to the log and never enters Python.

Each has a twin in Python, which it falls back on if the log is full or an argument is unusual.
Handles are only copied here. They are looked up, and all is checked, when the log is read.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kazanpy.jit.control import call, counting, return_if, when
from kazanpy.jit.kernel import Kernel, cached_kernel, rarely_run
from kazanpy.jit.kinds import F32, I32, I64, PTR, Kind
from kazanpy.jit.memory import ADDRESS, Array, Pointer, Record
from kazanpy.jit.ops import below, resize, to_bits
from kazanpy.jit.value import TRUE, Operand, Value, as_value
from kazanpy.shader.bindings import PUSH_CONSTANT_SIZE
from kazanpy.vulkan.command_log import CALL, CHANGE, IN_PYTHON, LOG, SLOTS, Call, Slot


class _Log:
    def __init__(self, command: int, handle: Pointer, arguments: Sequence[Any]) -> None:
        self.record, self._command, self._arguments = Record(handle, LOG), command, arguments

    def require(self, condition: Value) -> None:
        """Leaves the whole command to Python otherwise, so it comes before any append."""
        with when(~condition):
            twin = Array(self.record.in_python, ADDRESS)[self._command]
            call(twin, self.record.pointer, *self._arguments)
            return_if(TRUE)

    def require_repeat(self, *numbers: Value) -> None:
        """Leaves the command to Python, unless it was given these numbers the last time too."""
        latest, same = self.record.repeats[self._command], TRUE
        for place, number in enumerate([as_value(1), *map(to_bits, numbers)]):
            same &= latest[place] == number
            latest[place] = number
        self.require(same)

    def require_free_memory(self, changes: Operand) -> None:
        self.require(_fits(self.record.changes.count, changes, self.record.changes.capacity))

    def _append(self, entries: Record, dtype: np.dtype[Any]) -> Any:
        count = entries.count
        entries.count = count + 1
        return Array(entries.address, dtype)[resize(count, I64)]

    def change(self, slot: Operand, *values: Operand) -> Pointer:
        """Gives where the values are."""
        entry: Record = self._append(self.record.changes, CHANGE)
        entry.slot = resize(as_value(slot), I64)
        for place, value in enumerate(values):
            entry.values[place] = resize(value, I64) if isinstance(value, Value) else value
        return entry.at("values")

    def call(self, kind: Call, numbers: Sequence[Value], buffers: Sequence[Value] = ()) -> None:
        self.require(self.record.calls.count < self.record.calls.capacity)
        entry = self._append(self.record.calls, CALL)
        entry.pointer.fill(0, CALL.itemsize - PUSH_CONSTANT_SIZE)
        entry.kind, entry.changes = int(kind), self.record.changes.count
        for place, number in enumerate(numbers):
            entry.numbers[place] = number
        for place, number in enumerate(buffers):
            entry.buffers[0][place] = number
        entry.at("push_constants").copy_from(self.record.at("push_constants"), PUSH_CONSTANT_SIZE)


def _fits(start: Value, count: Operand, limit: Operand) -> Value:
    """Whether start + count <= limit, all unsigned."""
    return ~below(limit, start) & ~below(limit - start, count)


def _draw(log: _Log, *numbers: Value) -> None:
    log.call(Call.INDEXED if len(numbers) == 5 else Call.DRAW, [*numbers[:4], numbers[-1]])


def _draw_indirect(kind: Call, log: _Log, buffer: Value, offset: Value, *numbers: Value) -> None:
    log.require(buffer != 0)
    log.call(kind, numbers, [buffer, offset])


def _dispatch(log: _Log, *groups: Value) -> None:
    log.call(Call.DISPATCH, groups)


def _push(log: _Log, layout: Value, stages: Value, start: Value, size: Value, data: Any) -> None:
    log.require(_fits(start, size, PUSH_CONSTANT_SIZE))
    (log.record.at("push_constants") + start).copy_from(data, size)


def _bind_pipeline(log: _Log, point: Value, pipeline: Value) -> None:
    log.require(below(point, 2))
    log.require_free_memory(1)
    log.change(point + int(Slot.PIPELINE), pipeline)


def _bind_sets(log: _Log, point: Value, layout: Value, first: Value, *arrays: Any) -> None:
    count, sets, offset_count, offsets = arrays
    log.require(below(point, 2) & _fits(first, count, SLOTS) & (offset_count >= 0))
    log.require_free_memory(count + offset_count)
    with counting(0, offset_count) as i:
        log.change(int(Slot.OFFSET), Array(offsets, np.uint32)[i])
    with counting(0, count) as i:
        slot = point * SLOTS + first + i + int(Slot.SET)
        log.change(slot, Array(sets, np.int64)[i], i, offset_count)


def _bind_vertex_buffers(log: _Log, first: Value, count: Value, *arrays: Pointer) -> None:
    log.require(_fits(first, count, SLOTS))
    for sizes_or_strides in arrays[2:]:
        log.require(sizes_or_strides.is_null)
    log.require_free_memory(count)
    with counting(0, count) as i:
        buffer, offset = (Array(each, np.int64)[i] for each in arrays[:2])
        log.change(first + i + int(Slot.VERTEX_BUFFER), buffer, offset, -1)


def _bind_index_buffer(log: _Log, *values: Value) -> None:
    log.require_free_memory(1)
    log.change(int(Slot.INDEX_BUFFER), *values)


def _set_first(slot: Slot, size: int, log: _Log, first: Value, count: Value, data: Pointer) -> None:
    log.require((first == 0) & (count == 1))
    log.require_free_memory(1)
    log.change(int(slot)).copy_from(data, size)


def _set_with_count(slot: Slot, size: int, log: _Log, count: Value, data: Pointer) -> None:
    log.require_repeat(count)
    _set_first(slot, size, log, as_value(0), count, data)


def _barrier(log: _Log, *arguments: Any) -> None:
    """Outside a pass, commands already run one after another."""
    log.require(log.record.in_pass == 0)


_SETTERS = {
    **dict.fromkeys(
        [
            "CullMode",
            "FrontFace",
            "PrimitiveTopology",
            "DepthCompareOp",
            "DepthTestEnable",
            "DepthWriteEnable",
            "DepthBoundsTestEnable",
            "StencilTestEnable",
            "RasterizerDiscardEnable",
            "DepthBiasEnable",
            "PrimitiveRestartEnable",
        ],
        (I32,),
    ),
    **dict.fromkeys(("StencilCompareMask", "StencilWriteMask", "StencilReference"), (I32,) * 2),
    "StencilOp": (I32,) * 5,
    "LineWidth": (F32,),
    "DepthBounds": (F32,) * 2,
    "DepthBias": (F32,) * 3,
}
"""No other command changes what one of these sets, so a repeat does nothing."""

NATIVE_COMMANDS: dict[str, tuple[Callable[..., None], Sequence[Kind]]] = {
    "vkCmdDraw": (_draw, [I32] * 4),
    "vkCmdDrawIndexed": (_draw, [I32] * 5),
    "vkCmdDrawIndirect": (partial(_draw_indirect, Call.DRAW), [I64, I64, I32, I32]),
    "vkCmdDrawIndexedIndirect": (partial(_draw_indirect, Call.INDEXED), [I64, I64, I32, I32]),
    "vkCmdDispatch": (_dispatch, [I32] * 3),
    "vkCmdPushConstants": (_push, [I64, I32, I32, I32, PTR]),
    "vkCmdBindPipeline": (_bind_pipeline, [I32, I64]),
    "vkCmdBindDescriptorSets": (_bind_sets, [I32, I64, I32, I32, PTR, I32, PTR]),
    "vkCmdBindVertexBuffers": (_bind_vertex_buffers, [I32, I32, PTR, PTR]),
    "vkCmdBindVertexBuffers2": (_bind_vertex_buffers, [I32, I32] + [PTR] * 4),
    "vkCmdBindIndexBuffer": (_bind_index_buffer, [I64, I64, I32]),
    "vkCmdSetViewport": (partial(_set_first, Slot.VIEWPORT, 24), [I32, I32, PTR]),
    "vkCmdSetScissor": (partial(_set_first, Slot.SCISSOR, 16), [I32, I32, PTR]),
    "vkCmdSetViewportWithCount": (partial(_set_with_count, Slot.VIEWPORT, 24), [I32, PTR]),
    "vkCmdSetScissorWithCount": (partial(_set_with_count, Slot.SCISSOR, 16), [I32, PTR]),
    **{f"vkCmdSet{name}": (_Log.require_repeat, kinds) for name, kinds in _SETTERS.items()},
    "vkCmdPipelineBarrier": (_barrier, [I32] * 3 + [I32, PTR] * 3),
    "vkCmdPipelineBarrier2": (_barrier, [PTR]),
}
"""What emits each, and its parameters after the command buffer."""

_NAMES = list(NATIVE_COMMANDS)


@rarely_run
def _command(name: str, handle: Pointer, *arguments: Any) -> None:
    NATIVE_COMMANDS[name][0](_Log(_NAMES.index(name), handle, arguments), *arguments)


def native_entry_point(name: str, in_python: int) -> Kernel:
    IN_PYTHON[_NAMES.index(name)] = in_python
    return cached_kernel(_command, (PTR, *NATIVE_COMMANDS[name][1]), name)
