"""Descriptors are memory that a shader reads when it runs, however many and whatever they hold."""

import ctypes

import numpy as np
import pytest

from benchmarks.vulkan import PeerError
from benchmarks.vulkan.binding import VK, struct
from kazanpy.vulkan.abi.handles import OBJECTS
from tests.vulkan.gpu import COMPUTE, GENERAL, bits, descriptor_type, floats, only_kazanpy, whole

MILLION, COMBINED = 1_000_000, "COMBINED_IMAGE_SAMPLER"
LOOK_UP = """#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 16) in;
layout(binding = 0) buffer Slots { float slots[]; };
layout(binding = 1) %s;
void main() { int i = int(slots[gl_GlobalInvocationID.x]); slots[gl_GlobalInvocationID.x] = %s; }"""
TEXTURES = LOOK_UP % (
    "uniform sampler2D all[]",
    "textureLod(all[nonuniformEXT(i)], vec2(0.5), 0).r",
)
BUFFERS = LOOK_UP % ("buffer B { float x; } all[]", "all[nonuniformEXT(i)].x")


class Bindless:
    """A recorded dispatch that looks up 16 slots of a partially bound array."""

    def __init__(self, gpu, type=COMBINED, count=MILLION):
        self.gpu, self.type, self.slots = gpu, type, gpu.buffer(np.zeros(16, np.float32))
        flags = bits("DESCRIPTOR_BINDING", "UPDATE_AFTER_BIND PARTIALLY_BOUND")
        sets = gpu.set_layout(
            *((0, "STORAGE_BUFFER", 1), (1, type, count)),
            flags=VK.DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT,
            pNext=struct("VkDescriptorSetLayoutBindingFlagsCreateInfo", pBindingFlags=[0, flags]),
        )
        self.pool = gpu.create(
            "DescriptorPool",
            flags=VK.DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT,
            maxSets=1,
            pPoolSizes=[(descriptor_type(type), count), (descriptor_type("STORAGE_BUFFER"), 1)],
        )
        self.set, layout, self.sampler = (
            gpu.set(sets, self.pool),
            gpu.layout(sets),
            gpu.create("Sampler"),
        )
        gpu.update(self.set, 0, "STORAGE_BUFFER", pBufferInfo=whole(self.slots))
        with gpu.recorded() as self.commands:
            pipeline = gpu.compute(TEXTURES if type == COMBINED else BUFFERS, layout)
            self.commands.BindPipeline(COMPUTE, pipeline)
            self.commands.BindDescriptorSets(COMPUTE, layout, 0, 1, [self.set], 0, None)
            self.commands.Dispatch(1, 1, 1)

    def put(self, slot, value):
        gpu = self.gpu
        if self.type == COMBINED:
            view = gpu.write(gpu.image(extent=(1, 1, 1)), floats(value)).view
            gpu.update(self.set, 1, COMBINED, slot, pImageInfo=[(self.sampler, view, GENERAL)])
        else:
            gpu.update(self.set, 1, self.type, slot, pBufferInfo=whole(gpu.buffer(floats(value))))

    def read(self, *slots):
        self.slots.data[:] = np.resize(slots, 16)
        self.gpu.run(self.commands.handle)
        return self.slots.data[: len(slots)].tolist()


both_types = pytest.mark.parametrize("type", [COMBINED, "STORAGE_BUFFER"])


@both_types
def test_a_million_slots_are_updated_after_binding(gpu, type):
    array = Bindless(gpu, type)
    for slot, value in ((0, 3), (65_536, 5), (MILLION - 1, 7)):
        array.put(slot, value)
    assert array.read(MILLION - 1, 0, 65_536) == [7, 3, 5]
    array.put(0, 9)
    assert array.read(0, MILLION - 1) == [9, 7]


@only_kazanpy
@both_types
def test_empty_slots_and_destroyed_objects_read_as_zero(gpu, type):
    array = Bindless(gpu, type)
    array.put(1, 4)
    with gpu.scope():
        array.put(0, 3)
        assert array.read(0, 1) == [3, 4]
    assert array.read(0, 1, 2, MILLION, -1) == [0, 4, 0, 0, 0]


def address_of(pool):
    return OBJECTS[pool]._memory.address


@only_kazanpy
@both_types
def test_random_bytes_read_as_zero_or_as_something_live(watched, type):
    gpu, in_server = watched
    array, random = Bindless(gpu, type, 4096), np.random.default_rng(5)
    array.put(0, 4)
    start = in_server(address_of, array.pool) + 16
    words = np.ctypeslib.as_array((ctypes.c_uint32 * (4 * 4096)).from_address(start)).reshape(-1, 4)
    live = words[0].copy()
    for most in (1 << 32, 2 * int(live.max()) + 1):
        words[1:] = random.integers(0, most, (4095, 4))
        for first in range(0, 4096, 16):
            found = array.read(*range(first, first + 16))
            assert most < 1 << 32 or found == [4 * (first == 0)] + [0] * 15
    assert array.read(0) == [4]


def test_a_pool_takes_back_sets_of_any_size_and_refuses_one_too_many(gpu):
    freeing = VK.DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT
    pool, random = gpu.descriptor_pool(4, flags=freeing), np.random.default_rng(1)
    layouts = [gpu.set_layout((0, "STORAGE_BUFFER", count)) for count in (1, 7, 30, 60)]
    live = [gpu.set(layout, pool) for layout in layouts]
    for _ in range(3000):
        gpu.call("FreeDescriptorSets", pool, 1, [live.pop(random.integers(4))])
        live.append(gpu.set(layouts[random.integers(4)], pool))
    assert len(set(live)) == 4
    if not only_kazanpy.args[0]:
        with pytest.raises(PeerError, match="OUT_OF_POOL_MEMORY"):
            gpu.set(layouts[0], pool)


@only_kazanpy
def test_a_freed_set_is_refused_with_one_line(gpu, capfd):
    layout, pool = gpu.set_layout((0, "STORAGE_BUFFER", 1)), gpu.descriptor_pool()
    stale = gpu.set(layout, pool)
    gpu.call("ResetDescriptorPool", pool, 0)
    assert gpu.set(layout, pool) != stale
    gpu.update(stale, 0, "STORAGE_BUFFER", pBufferInfo=whole(gpu.buffer(floats(1))))
    [line] = capfd.readouterr().err.splitlines()
    assert "vkUpdateDescriptorSets" in line and "no descriptor set's handle" in line


def test_small_sets_do_not_use_up_the_blocks_of_large_ones(gpu):
    flags, sizes = VK.DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT, [(7, 1100)]
    pool = gpu.create("DescriptorPool", flags=flags, maxSets=20, pPoolSizes=sizes)
    small, large = (gpu.set_layout((0, "STORAGE_BUFFER", count)) for count in (1, 1000))
    live = [gpu.set(small, pool) for _ in range(10)]
    for _ in range(200):
        gpu.call("FreeDescriptorSets", pool, 2, [live.pop(0), gpu.set(large, pool)])
        live.append(gpu.set(small, pool))
    assert len(set(live)) == 10


def test_a_new_set_has_no_private_data_though_its_handle_has_been_used(gpu):
    layout, pool = gpu.set_layout((0, "STORAGE_BUFFER", 1)), gpu.descriptor_pool()
    slot, kind = gpu.create("PrivateDataSlot"), VK.OBJECT_TYPE_DESCRIPTOR_SET
    gpu.call("SetPrivateData", kind, first := gpu.set(layout, pool), slot, 77)
    assert gpu.get("GetPrivateData", kind, first, slot) == 77
    for _ in range(2100):
        gpu.call("ResetDescriptorPool", pool, 0)
        assert gpu.get("GetPrivateData", kind, gpu.set(layout, pool), slot) == 0
