"""Limits that the device advertises hold at their edges."""

import numpy as np

from benchmarks.vulkan.binding import VK, struct
from tests.vulkan.gpu import ALL_STAGES, AREA, COMPUTE, SIZE, bits, only_kazanpy, words

USAGE = bits("BUFFER_USAGE", "SHADER_DEVICE_ADDRESS STORAGE_BUFFER")
INCREMENT = """#extension GL_EXT_buffer_reference : require
layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
layout(push_constant) uniform Pushed { Word word; };
void main() { word.value += 1; }"""


def limits_of(gpu):
    later = struct("VkPhysicalDeviceVulkan13Properties")
    whole = struct("VkPhysicalDeviceProperties2", pNext=later)
    gpu.instance.vk.GetPhysicalDeviceProperties2(gpu.instance.physical, whole)
    return whole.properties.limits, later


def addressed_memory(gpu, size):
    flags = struct("VkMemoryAllocateFlagsInfo", flags=VK.MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
    return gpu.allocate(size, pNext=flags)


def address_of_new_buffer(gpu, memory, size):
    buffer = gpu.create("Buffer", size=size, usage=USAGE)
    gpu.call("BindBufferMemory", buffer, memory, 0)
    return gpu.call("GetBufferDeviceAddress", {"buffer": buffer})


def increment(gpu, address):
    with gpu.commands() as commands:
        commands.BindPipeline(COMPUTE, gpu.compute(INCREMENT, gpu.plain_layout))
        commands.PushConstants(gpu.plain_layout, ALL_STAGES, 0, 8, address.to_bytes(8, "little"))
        commands.Dispatch(1, 1, 1)


@only_kazanpy
def test_an_address_reaches_the_last_word_of_the_largest_buffer(gpu):
    size = limits_of(gpu)[1].maxBufferSize
    memory, last = addressed_memory(gpu, size + 1), size // 4 * 4 - 4
    word = gpu.map(memory, 4, last).view(np.uint32)
    word[0] = 41
    increment(gpu, address_of_new_buffer(gpu, memory, size) + last)
    assert word[0] == 42


@only_kazanpy
def test_the_largest_pass_needs_no_attachments(gpu):
    limits = limits_of(gpu)[0]
    side, pool = 2048, gpu.create("QueryPool", queryType=VK.QUERY_TYPE_OCCLUSION, queryCount=1)
    result = gpu.buffer(words(0))
    pipeline = gpu.graphics(pNext=struct("VkPipelineRenderingCreateInfo"), pColorBlendState=None)
    shape = {"renderArea": (AREA[0], (side, side)), "layerCount": limits.maxFramebufferLayers}
    with gpu.commands() as commands:
        commands.ResetQueryPool(pool, 0, 1)
        with commands.rendering(**shape):
            commands.BeginQuery(pool, 0, 0)
            commands.paint(1, pipeline=pipeline)
            commands.EndQuery(pool, 0)
        commands.CopyQueryPoolResults(pool, 0, 1, result.handle, 0, 4, VK.QUERY_RESULT_WAIT_BIT)
    assert result.data[0] == SIZE * SIZE
