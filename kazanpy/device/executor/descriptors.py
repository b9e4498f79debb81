"""Binds descriptor sets, and tells a pipeline's shaders where their descriptors are."""

import numpy as np

from kazanpy.device.executor.binding import require_bind_point
from kazanpy.device.executor.native import Executor
from kazanpy.device.executor.records import BOUND_SET, Changed
from kazanpy.device.pipeline import PIPELINE, RESOURCE
from kazanpy.device.resources.sets import (
    INLINE_UNIFORM_BLOCK,
    LAYOUT_BINDING,
    MAX_SETS,
    SET,
    count_of,
    first_binding_from,
)
from kazanpy.device.stream.appending import aligned, arrays_of
from kazanpy.jit.graph.kinds import I32, LANES, PTR
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.control import Var, block, counting, when
from kazanpy.jit.language.memory import Array, Pointer, Record, table
from kazanpy.jit.language.ops import add_saturating, select
from kazanpy.jit.native.routines import family
from kazanpy.jit.native.system import wide
from kazanpy.shader.bindings import BINDING, DESCRIPTOR, TABLES, states_of

MOST_EXPECTED = LANES
"""Of a pipeline's images and samplers, code may be specialised on this many."""


def _require_sets(queue: Executor, point: Value, first: Value, count: Value | int) -> None:
    require_bind_point(queue, point)
    last = wide(first) + wide(count) - 1
    message = f"there is no descriptor set {{}}. The last is {MAX_SETS - 1}."
    queue.require(last < MAX_SETS, message, last)
    queue.change(Changed.DESCRIPTORS)


def bind_descriptor_sets(queue: Executor, command: Record) -> None:
    """Dynamic offsets stay in the stream, which outlasts the draws."""
    point, count = command.pipeline_bind_point, command.descriptor_set_count
    _require_sets(queue, point, command.first_set, count)
    handles, taken = Array(arrays_of(command), np.int64), Var(0)
    offsets = Array(handles.at(count), np.uint32)
    with counting(0, count) as i:
        bound = queue.bound.sets[point][command.first_set + i]
        bound.pointer.fill(0, BOUND_SET.itemsize)
        with when(handles[i] != 0):
            bound.at("set").copy_from(queue.descriptor_set(handles[i]).at("set"), SET.itemsize)
            bound.dynamic_offsets = offsets.at(taken.value)
            taken.value += bound.set.dynamic_count
    enough = taken.value <= command.dynamic_offset_count
    queue.require(enough, "descriptor sets are bound with too few dynamic offsets.")


def push_descriptor_set(queue: Executor, command: Record) -> None:
    """The set lies in the stream."""
    _require_sets(queue, command.pipeline_bind_point, command.set, 1)
    own = queue.bound.sets[command.pipeline_bind_point][command.set].set
    own.bindings, own.binding_count = arrays_of(command), command.binding_count
    own.descriptors = own.bindings + aligned(command.binding_count * LAYOUT_BINDING.itemsize)


def _moved(queue: Executor, descriptors: Pointer, offsets: Array, count: Value) -> Pointer:
    """Copies of dynamic buffers' descriptors, with their offsets added."""
    size = wide(count) * DESCRIPTOR.itemsize
    copies = Array(queue.scratch(size), DESCRIPTOR)
    copies.pointer.copy_from(descriptors, size)
    with counting(0, count) as i:
        copies[i].offset = add_saturating(copies[i].offset, offsets[i], signed=False)
    return copies.pointer


def _find(queue: Executor, bound: Record, number: Value, entry: Record) -> None:
    """What is not in the set has no descriptors, and so reads as zero."""
    entry.descriptors, entry.count = table(bytes(DESCRIPTOR.itemsize)), 0
    with block() as finding:
        place = first_binding_from(bound.set, number)
        finding.leave(place == bound.set.binding_count)
        binding = Array(bound.set.bindings, LAYOUT_BINDING)[place]
        count = count_of(bound.set, binding)
        finding.leave((binding.binding != number) | (count == 0))
        entry.descriptors = Array(bound.set.descriptors, DESCRIPTOR).at(binding.first)
        entry.count = select(binding.type == INLINE_UNIFORM_BLOCK, 1, count)
        with when(binding.first_offset >= 0):
            offsets = Array(bound.dynamic_offsets + 4 * binding.first_offset, np.uint32)
            entry.descriptors = _moved(queue, entry.descriptors, offsets, count)


@family((PTR, PTR))
def gather_bindings(pointer: Pointer, pipeline_pointer: Pointer) -> None:
    """Leaves a BINDING for each of a pipeline's resources at the queue's `bindings`. In `expected`
    it leaves the states of the view and the sampler that each image resource starts with."""
    queue, pipeline = Executor(pointer), Record(pipeline_pointer, PIPELINE)
    own, count, images = queue.own, pipeline.resource_count, Var(0)
    entries = Array(queue.scratch(count * BINDING.itemsize), BINDING)
    own.bindings = entries.pointer
    own.at("expected").store(constant(I32, 0, 2 * MOST_EXPECTED))
    with counting(0, count) as i:
        resource, entry = Array(pipeline.resources, RESOURCE)[i], entries[i]
        _find(queue, queue.bound.sets[pipeline.bind_point][resource.set], resource.binding, entry)
        with when((resource.is_image != 0) & (images.value < MOST_EXPECTED)):
            first = Record(entry.descriptors, DESCRIPTOR)
            for half, state in enumerate(states_of(Record(queue.device.tables, TABLES), first)):
                own.expected[2 * images.value + half] = state
            images.value += 1
