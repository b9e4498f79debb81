"""Descriptor pools. Native code allocates sets in a pool's memory, and frees them.

Blocks are taken from the start of that memory on. A freed set keeps its block, for the next of
its size class, until the pool is reset or empty.
"""

import itertools

from kazanpy import device as core
from kazanpy.device.resources.handles import KIND_SHIFT, OBJECT_TABLE, Kind
from kazanpy.device.resources.sets import (
    INLINE_UNIFORM_BLOCK,
    NUMBER_BITS,
    POOL,
    POOL_SET,
    SERIAL_BITS,
    SET,
    SIZE_CLASSES,
    SLOT_BITS,
)
from kazanpy.errors import UsageError
from kazanpy.jit.graph.kinds import I32
from kazanpy.jit.graph.value import FALSE, TRUE, Value
from kazanpy.jit.language.control import Var, block, counting, when
from kazanpy.jit.language.memory import Array, Record
from kazanpy.jit.language.ops import clamp, leading_zeros, maximum, minimum_unsigned, resize, select
from kazanpy.jit.language.records import offset_of
from kazanpy.jit.native.system import wide
from kazanpy.shader.bindings import DESCRIPTOR, LARGEST_RANGE
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.handles import OBJECTS, Object
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.descriptors.layouts import PRESET, SET_LAYOUT
from kazanpy.vulkan.link import heap
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.registry import vk

_SIZE = DESCRIPTOR.itemsize
_SLACK, _SPARE_IN_SET = 16, 64
"""A pool has this many times what was asked for, and this many more descriptors for each set. Only
what is used takes memory, it hides fragmentation, and many programs ask for too little."""
_pools = itertools.count()
_RESET = offset_of(POOL, "set_count")


class DescriptorPool(Object):
    kind = Kind.DESCRIPTOR_POOL

    def __init__(self, info: Struct) -> None:
        max_sets, asked = min(info.max_sets, 1 << NUMBER_BITS), 0
        for each in info.pool_sizes:
            asked += each.descriptor_count // (4 if each.type == INLINE_UNIFORM_BLOCK else 1)
        capacity = min(_SLACK * asked + _SPARE_IN_SET * (max_sets + 1), LARGEST_RANGE // _SIZE)
        self._memory = core.Buffer(heap.zeros(capacity * _SIZE))
        most_blocks = min(SIZE_CLASSES * max_sets + 1, 1 << NUMBER_BITS)
        self.sets = heap.zeros(most_blocks * POOL_SET.itemsize)
        own = heap.zeros((), POOL)
        own["sets"], own["descriptors"] = self.sets.ctypes.data, self._memory.address
        own["max_sets"], own["capacity"], own["buffer"] = max_sets, capacity, self._memory.index
        own["most_blocks"], own["serial"] = most_blocks, next(_pools) << 32
        self.publish(own)

    def destroy(self) -> None:
        self._memory.withdraw()
        super().destroy()


@command
def create_descriptor_pool(device: Device, info: Struct) -> DescriptorPool:
    return DescriptorPool(info)


def _reset(pool: Record) -> None:
    pool.at("set_count").fill(0, POOL.itemsize - _RESET)


def _free(pool: Record, handle: Value, own: Record) -> None:
    number = resize(handle >> SLOT_BITS, I32) & (1 << NUMBER_BITS) - 1
    own.handle, own.next_free = 0, pool.first_free[own.size_class]
    pool.first_free[own.size_class] = number + 1
    pool.live_sets -= 1
    with when(pool.live_sets == 0):
        _reset(pool)


def _take(pool: Record, length: Value) -> Value:
    """The number of a set with a block of at least this length, or -1."""
    sets, size_class = Array(pool.sets, POOL_SET), 32 - leading_zeros(maximum(length, 1) - 1)
    number = Var(-1)
    with block() as taking:
        taking.leave((pool.live_sets == pool.max_sets) | (size_class >= SIZE_CLASSES))
        free: Value = pool.first_free[size_class] - 1
        number.value = free
        with when(free >= 0):
            pool.first_free[size_class] = sets[free].next_free
            taking.leave()
        size = 1 << size_class
        taking.leave((size > pool.capacity - pool.used) | (pool.set_count == pool.most_blocks))
        new: Value = pool.set_count
        number.value = new
        sets[new].start, sets[new].size_class = pool.used, size_class
        pool.set_count, pool.used = new + 1, pool.used + size
    return number.value


def _start(pool: Record, layout: Record, own: Record, length: Value) -> None:
    """Gives a new set its first contents."""
    descriptors = Array(pool.descriptors + wide(own.start) * _SIZE, DESCRIPTOR)
    own.set.descriptors = descriptors.pointer
    descriptors.pointer.fill(0, wide(clamp(pool.touched - own.start, 0, length)) * _SIZE)
    pool.touched = maximum(pool.touched, pool.used)
    with counting(0, layout.preset_count) as i:
        preset = Array(layout.presets, PRESET)[i]
        with when(preset.place < length):
            descriptor, size = descriptors[preset.place], preset.inline_bytes
            descriptor.sampler = preset.sampler
            with when(size != 0):
                descriptor.resource = pool.buffer
                descriptor.offset = (own.start + preset.place + 1) * _SIZE
                descriptor.range = select(size < 0, own.set.variable_count, size)


@native
def allocate_descriptor_sets(call: Call, info: Data, out: Data) -> Value:
    pool = call.resolve(info.descriptor_pool, Kind.DESCRIPTOR_POOL, POOL)
    count, failed = info.descriptor_set_count, Var(FALSE)
    counts = info.find("VkDescriptorSetVariableDescriptorCountAllocateInfo")
    out.pointer.fill(0, wide(count) * out.itemsize)
    with counting(0, count) as i, when(~failed.value):
        layout, variable = (
            call.resolve(info.set_layouts[i], Kind.DESCRIPTOR_SET_LAYOUT, SET_LAYOUT),
            Var(0),
        )
        with when(~counts.is_null), when(i < counts.descriptor_set_count):
            variable.value = minimum_unsigned(
                counts.descriptor_counts[i], layout.set.variable_count
            )
        length = layout.length + (variable.value * layout.variable_size + _SIZE - 1 >> 4)
        number = _take(pool, length)
        with when(number < 0):
            failed.value = TRUE
        with when(number >= 0):
            own = Array(pool.sets, POOL_SET)[number]
            own.at("set").copy_from(layout.at("set"), SET.itemsize)
            own.set.variable_count = variable.value
            _start(pool, layout, own, length)
            own.serial = pool.serial = pool.serial + 1
            pool.live_sets += 1
            above_slot = (own.serial & (1 << SERIAL_BITS) - 1) << NUMBER_BITS | wide(number)
            slot = info.descriptor_pool & (1 << SLOT_BITS) - 1
            out[i] = own.handle = above_slot << SLOT_BITS | slot | Kind.DESCRIPTOR_SET << KIND_SHIFT
    with when(failed.value), counting(0, count) as i, when(out[i] != 0):
        _free(pool, out[i], call.descriptor_set(out[i]))
        out[i] = 0
    return select(failed.value, vk.ERROR_OUT_OF_POOL_MEMORY, vk.SUCCESS)


@native
def free_descriptor_sets(call: Call, handle: Value, count: Value, sets: Data) -> None:
    pool = call.resolve(handle, Kind.DESCRIPTOR_POOL, POOL)
    with counting(0, count) as i, when(sets[i] != 0):
        is_own = (sets[i] ^ handle) & (1 << SLOT_BITS) - 1 == 0
        call.require(is_own, "a descriptor set is freed to a pool that it is not from.")
        _free(pool, sets[i], call.descriptor_set(sets[i]))


@native
def reset_descriptor_pool(call: Call, pool: Value, flags: Value) -> None:
    _reset(call.resolve(pool, Kind.DESCRIPTOR_POOL, POOL))


def serial_of(set: int) -> int:
    """With its place in its pool, this tells a set from every other that has had its handle."""
    pool = OBJECTS[int(OBJECT_TABLE.entries["handle"][set % (1 << SLOT_BITS)])]
    if not isinstance(pool, DescriptorPool):
        raise UsageError(f"{set:#x} is no descriptor set's handle. It may have been destroyed.")
    return int(pool.sets.view(POOL_SET)["serial"][(set >> SLOT_BITS) % (1 << NUMBER_BITS)])
