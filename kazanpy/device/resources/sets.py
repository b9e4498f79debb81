"""Descriptor sets as native code sees them: the descriptors, and where each binding starts."""

import numpy as np

from kazanpy.device.stream.table import NUMBER, SIGNED, struct
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import Var, loop
from kazanpy.jit.language.memory import ADDRESS, Array, Record
from kazanpy.jit.language.ops import below, select
from kazanpy.jit.language.records import record

MAX_SETS = 32
"""That are bound at one bind point."""

INLINE_UNIFORM_BLOCK = 1000138000
"""Its VkDescriptorType. In a set it is a buffer's descriptor, and then the bytes that it names."""

LAYOUT_BINDING = struct(
    binding=NUMBER,
    type=NUMBER,
    count=NUMBER,  # of descriptors, or of an inline block's bytes
    first=NUMBER,  # its place among the set's descriptors
    first_offset=SIGNED,  # its place among the set's dynamic offsets, or -1
    varies=np.int16,  # each set chooses its own count
    has_samplers=np.int16,  # immutable ones, which updates leave alone
)
"""A layout is an array of these, in the order of their numbers."""

SET = record(
    bindings=ADDRESS,
    descriptors=ADDRESS,
    binding_count=np.int32,
    variable_count=np.int32,
    dynamic_count=np.int32,
)

SIZE_CLASSES = 28
"""A set's block of descriptors is a power of two long."""

POOL_SET = record(
    handle=np.int64,
    serial=np.int64,  # whole, where the handle has only its low bits
    set=SET,
    start=np.int32,  # of its block, which it keeps when it is freed
    size_class=np.int32,
    next_free=np.int32,
)

POOL = record(
    sets=ADDRESS,
    descriptors=ADDRESS,
    max_sets=np.int32,
    most_blocks=np.int32,
    capacity=np.int32,
    buffer=np.int32,  # the index by which inline blocks name the descriptors' memory
    serial=np.int64,
    touched=np.int32,  # from here on, the descriptors have never been anything but zeros
    # A reset clears the rest.
    set_count=np.int32,
    live_sets=np.int32,
    used=np.int32,
    first_free=(np.int32, SIZE_CLASSES),  # one more than a set's number; 0 if there is none
)

SLOT_BITS, NUMBER_BITS, SERIAL_BITS = 21, 24, 11
"""Native code makes sets, so they have no slots. From the lowest bit up, a set's handle has its
pool's slot, its own number there, a serial number and its kind."""


def first_binding_from(set: Record, number: Value) -> Value:
    """The place in a SET's layout of the first binding with this number or a higher one."""
    bindings, low, high = Array(set.bindings, LAYOUT_BINDING), Var(0), Var(set.binding_count)
    with loop() as search:
        search.leave(low.value >= high.value)
        middle = low.value + high.value >> 1
        is_before = below(bindings[middle].binding, number)
        low.value = select(is_before, middle + 1, low.value)
        high.value = select(is_before, high.value, middle)
    return low.value


def count_of(set: Record, binding: Record) -> Value:
    return select(binding.varies != 0, set.variable_count, binding.count)
