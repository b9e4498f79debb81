"""Other ways to give shaders their descriptors, and what they read without any."""

import ctypes

import numpy as np
import pytest

from benchmarks.vulkan.binding import VK, struct
from tests.vulkan.gpu import (
    BUFFER_USAGE,
    COMPUTE,
    FLOAT,
    GENERAL,
    GRAPHICS,
    bits,
    descriptor_type,
    filled,
    floats,
    whole,
)

needs = pytest.mark.extensions
STORAGE = "STORAGE_BUFFER"
ACCUMULATE = """layout(binding = 0) buffer Sum { float sum; };
layout(binding = 1) buffer Term { float term; };
void main() { sum += term; }"""


def write(binding, buffer):
    type = descriptor_type(STORAGE)
    return {"dstBinding": binding, "descriptorType": type, "pBufferInfo": whole(buffer)}


@needs("VK_KHR_push_descriptor")
def test_a_push_keeps_the_descriptors_that_it_does_not_name(gpu):
    flags = VK.DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT
    layout = gpu.layout(gpu.set_layout((0, STORAGE, 1), (1, STORAGE, 1), flags=flags))
    template = gpu.create(
        "DescriptorUpdateTemplate",
        pDescriptorUpdateEntries=[(1, 0, 1, descriptor_type(STORAGE), 0, 0)],
        templateType=VK.DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS,
        pipelineBindPoint=COMPUTE,
        pipelineLayout=layout,
    )
    total, *terms = (gpu.buffer(floats(value)) for value in (0, 1, 10, 100))
    with gpu.commands() as commands:
        commands.BindPipeline(COMPUTE, gpu.compute(ACCUMULATE, layout))
        commands.PushDescriptorSetKHR(COMPUTE, layout, 0, 1, [write(0, total)])
        commands.PushDescriptorSetKHR(GRAPHICS, layout, 0, 1, [write(0, terms[0])])
        for term in terms:
            if term is terms[1]:
                data = np.uint64(whole(term)).tobytes()
                commands.PushDescriptorSetWithTemplateKHR(template, layout, 0, data)
            else:
                commands.PushDescriptorSetKHR(COMPUTE, layout, 0, 1, [write(1, term)])
            commands.Dispatch(1, 1, 1)
            commands.barrier()
    assert total.data[0] == 111


def addressed(gpu, values, usage=BUFFER_USAGE):
    flags = struct("VkMemoryAllocateFlagsInfo", flags=VK.MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
    usage |= VK.BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
    handle, data = gpu.mapped_buffer(values.nbytes, usage, flags)
    data[:] = values.view(np.uint8)
    return gpu.call("GetBufferDeviceAddress", {"buffer": handle}), data


@needs("VK_EXT_descriptor_buffer")
def test_a_descriptor_buffer_holds_buffers_texels_images_and_inline_blocks(gpu):
    source = """layout(binding = 0) buffer Out { float sum; };
        layout(binding = 1) uniform samplerBuffer texels;
        layout(binding = 2) uniform Inline { float number; };
        layout(binding = 3) uniform sampler2D picture;
        void main() {
            sum = texelFetch(texels, 1).r + number + textureLod(picture, vec2(0), 0).r; }"""
    types = STORAGE, "UNIFORM_TEXEL_BUFFER", "INLINE_UNIFORM_BLOCK", "COMBINED_IMAGE_SAMPLER"
    sets = gpu.set_layout(
        *((number, type, 4 if "INLINE" in type else 1) for number, type in enumerate(types)),
        flags=VK.DESCRIPTOR_SET_LAYOUT_CREATE_DESCRIPTOR_BUFFER_BIT_EXT,
    )
    (out, result), (texels, _) = addressed(gpu, floats(0)), addressed(gpu, floats(*range(8)))
    view, layout = gpu.write(gpu.image(extent=(1, 1, 1)), floats(300)).view, gpu.layout(sets)
    usage = bits("BUFFER_USAGE", "STORAGE_BUFFER") | 0x600000  # resources and samplers
    size = 256 + gpu.get("GetDescriptorSetLayoutSizeEXT", sets)
    address, memory = addressed(gpu, np.zeros(size, np.uint8), usage)
    own = struct("VkPhysicalDeviceDescriptorBufferPropertiesEXT")
    gpu.vk.GetPhysicalDeviceProperties2(gpu.physical, {"pNext": own})
    descriptors = {
        0: ("StorageBuffer", {"address": out, "range": 4}),
        1: ("UniformTexelBuffer", {"address": texels + 16, "range": 16, "format": FLOAT}),
        3: ("CombinedImageSampler", {"sampler": gpu.create("Sampler"), "imageView": view}),
    }
    places = [256 + gpu.get("GetDescriptorSetLayoutBindingOffsetEXT", sets, n) for n in range(4)]
    for number, (name, data) in descriptors.items():
        info = {"type": descriptor_type(types[number]), "data": {f"p{name}": data}}
        size = getattr(own, f"{name[0].lower()}{name[1:]}DescriptorSize")
        target = (ctypes.c_uint8 * size).from_buffer(memory, places[number])
        gpu.call("GetDescriptorEXT", info, size, target)
    memory[places[2] :][:4] = floats(20).view(np.uint8)
    pipeline = gpu.compute(source, layout, flags=VK.PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT)
    with gpu.commands() as commands:
        commands.BindPipeline(COMPUTE, pipeline)
        commands.BindDescriptorBuffersEXT(1, [{"address": address, "usage": usage}])
        commands.SetDescriptorBufferOffsetsEXT(COMPUTE, layout, 0, 1, [0], [256])
        commands.Dispatch(1, 1, 1)
    assert result.view(np.float32)[0] == 325


@needs("VK_EXT_mutable_descriptor_type")
def test_a_mutable_binding_holds_one_type_and_then_another(gpu):
    types = [descriptor_type(each) for each in ("UNIFORM_BUFFER", "STORAGE_IMAGE", STORAGE)]
    lists = [{"pDescriptorTypes": []}, {"pDescriptorTypes": types}]
    mutable = struct("VkMutableDescriptorTypeCreateInfoEXT", pMutableDescriptorTypeLists=lists)
    sets = gpu.set_layout((0, STORAGE, 1), (1, "MUTABLE_EXT", 1), pNext=mutable)
    sizes = [(descriptor_type(each), 1) for each in (STORAGE, "MUTABLE_EXT")]
    set = gpu.set(sets, gpu.create("DescriptorPool", maxSets=1, pPoolSizes=sizes))
    total, layout = gpu.buffer(floats(0)), gpu.layout(sets)
    gpu.update(set, 0, STORAGE, pBufferInfo=whole(total))
    image = gpu.image(extent=(1, 1, 1), usage=bits("IMAGE_USAGE", "STORAGE TRANSFER_DST"))
    gpu.update(set, 1, "STORAGE_IMAGE", pImageInfo=[(0, gpu.write(image, floats(5)).view, GENERAL)])
    from_image = ACCUMULATE.replace(") buffer Term { float term; }", ", r32f) uniform image2D term")
    gpu.dispatch(from_image.replace("+= term", "+= imageLoad(term, ivec2(0)).r"), layout, set)
    gpu.update(set, 1, STORAGE, pBufferInfo=whole(gpu.buffer(floats(30))))
    gpu.dispatch(ACCUMULATE, layout, set)
    assert total.data[0] == 35


@pytest.mark.parametrize(
    "_", [pytest.param(0, marks=needs(f"VK_{tag}_robustness2")) for tag in ("EXT", "KHR")]
)
def test_null_descriptors_and_vertex_buffers_read_as_zero(gpu, _):
    vertex = """layout(location = 0) in float given;
        layout(binding = 0) readonly buffer B { float more[]; };
        void main() { gl_PointSize = 1;
            gl_Position = vec4(vec2(given + more[0] + more.length() + 0.125), 0, 1); }"""
    sets, image = gpu.set_layout((0, STORAGE, 1)), gpu.image()
    set, layout = gpu.set(sets), gpu.layout(sets)
    gpu.update(set, 0, STORAGE, pBufferInfo=[(0, 0, VK.WHOLE_SIZE)])
    inputs = {
        "pVertexBindingDescriptions": [(0, 4, 0)],
        "pVertexAttributeDescriptions": [(0, 0, FLOAT, 0)],
    }
    state = {"pVertexInputState": inputs, "pInputAssemblyState": {}, "layout": layout}
    with gpu.commands() as commands, commands.rendering(image):
        commands.BindDescriptorSets(GRAPHICS, layout, 0, 1, [set], 0, None)
        commands.BindVertexBuffers(0, 1, [0], [0])
        commands.paint(2, pipeline=gpu.graphics(vertex=vertex, **state))
    assert (gpu.read(image) == filled(0, (2, 4, 4, 1, 1))).all()


@needs("VK_EXT_pipeline_robustness")
def test_a_robust_pipeline_reads_zero_past_a_range(gpu):
    source = """layout(binding = 0) buffer B { float values[]; };
        void main() { values[0] = values[1] + values[uint(values[0])]; }"""
    sets, buffer = gpu.set_layout((0, STORAGE, 1)), gpu.buffer(floats(64, 1, *[9] * 100))
    set, layout = gpu.set(sets), gpu.layout(sets)
    gpu.update(set, 0, STORAGE, pBufferInfo=[(buffer.handle, 0, 256)])
    strict = VK.PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_ROBUST_BUFFER_ACCESS_2
    robust = struct("VkPipelineRobustnessCreateInfo", storageBuffers=strict)
    with gpu.commands() as commands:
        commands.BindPipeline(COMPUTE, gpu.compute(source, layout, pNext=robust))
        commands.BindDescriptorSets(COMPUTE, layout, 0, 1, [set], 0, None)
        commands.Dispatch(1, 1, 1)
    assert buffer.data[0] == 1
