"""The maintenance extensions, and Vulkan 1.4's local reads."""

import ctypes

import numpy as np
import pytest

from benchmarks.vulkan.binding import VK, struct
from tests.vulkan.gpu import (
    ALL_STAGES,
    CLEAR,
    COMPUTE,
    FLOAT,
    GENERAL,
    GRAPHICS,
    PAINT,
    PUSHED,
    filled,
    floats,
    only_kazanpy,
    spirv,
    whole,
    words,
)

needs = pytest.mark.extensions
DOT = "void main() { gl_PointSize = 1; gl_Position = vec4((vec2(%s, 0) + 0.5) / 4 - 1, 0, 1); }"
POINTS = {"pInputAssemblyState": {"topology": VK.PRIMITIVE_TOPOLOGY_POINT_LIST}}


@only_kazanpy
@needs("VK_KHR_maintenance5")
def test_indices_end_with_their_range_and_a_stage_needs_no_module(gpu):
    def stage(bit, code):
        module = struct("VkShaderModuleCreateInfo", codeSize=len(code), pCode=code)
        return {"stage": bit, "pName": "main", "pNext": module}

    stages = [stage(1, spirv(DOT % "gl_VertexIndex", "vert")), stage(16, spirv(PAINT, "frag"))]
    image = gpu.image()
    with gpu.commands() as commands, commands.rendering(image):
        commands.BindPipeline(GRAPHICS, gpu.graphics(pStages=stages, **POINTS))
        commands.BindIndexBuffer2KHR(gpu.buffer(words(1, 3, 5)).handle, 4, 4, VK.INDEX_TYPE_UINT32)
        commands.push(1, 0)
        commands.DrawIndexed(2, 1, 0, 0, 0)
    assert gpu.read(image)[0].nonzero()[0].tolist() == [0, 3]


@needs("VK_KHR_maintenance5")
def test_commands_beyond_the_version_that_was_asked_for_are_hidden(gpu):
    assert gpu.call("GetDeviceProcAddr", "vkCmdBeginRendering")
    assert not gpu.call("GetDeviceProcAddr", "vkCmdBindIndexBuffer2")


@needs("VK_KHR_maintenance6")
def test_sets_and_constants_are_bound_by_stage(gpu):
    source = f"{PUSHED} layout(binding = 0) buffer B {{ float x; }}; void main() {{ x += value; }}"
    sets, buffer = gpu.set_layout((0, "STORAGE_BUFFER", 1)), gpu.buffer(floats(1))
    set, layout = gpu.set(sets), gpu.layout(sets)
    gpu.update(set, 0, "STORAGE_BUFFER", pBufferInfo=whole(buffer))
    everywhere = {"layout": layout, "stageFlags": ALL_STAGES}
    with gpu.commands() as commands:
        commands.BindPipeline(COMPUTE, gpu.compute(source, layout))
        commands.BindDescriptorSets2KHR(everywhere | {"pDescriptorSets": [set]})
        commands.PushConstants2KHR(everywhere | {"size": 8, "pValues": floats(4, 0).tobytes()})
        commands.Dispatch(1, 1, 1)
    assert buffer.data[0] == 5


@needs("VK_KHR_maintenance7")
def test_the_driver_is_layered_on_nothing_and_leaves_the_programs_array(gpu):
    layers = struct("VkPhysicalDeviceLayeredApiPropertiesListKHR", pLayeredApis=[{}])
    address = ctypes.cast(layers.pLayeredApis, ctypes.c_void_p).value
    gpu.vk.GetPhysicalDeviceProperties2(gpu.physical, {"pNext": layers})
    assert layers.layeredApiCount == 0
    assert ctypes.cast(layers.pLayeredApis, ctypes.c_void_p).value == address


@needs("VK_KHR_maintenance8")
def test_depth_is_copied_to_colour(gpu):
    depth, color = gpu.image(VK.FORMAT_D32_SFLOAT_S8_UINT), gpu.image()
    region = {
        "srcSubresource": (2, 0, 0, 1),
        "dstSubresource": (1, 0, 0, 1),
        "extent": color.extent,
    }
    with gpu.commands() as commands:
        commands.ClearDepthStencilImage(depth.handle, GENERAL, {"depth": 0.25}, 1, [depth.range])
        commands.barrier()
        commands.CopyImage(depth.handle, GENERAL, color.handle, GENERAL, 1, [region])
    assert (gpu.read(color) == 0.25).all()


@needs("VK_KHR_maintenance9")
def test_an_input_with_no_attribute_reads_as_zero(gpu):
    vertex, image = "layout(location = 2) in vec3 lost;" + DOT % "lost.x + lost.z + 2", gpu.image()
    with gpu.commands() as commands, commands.rendering(image):
        commands.paint(1, pipeline=gpu.graphics(vertex=vertex, **POINTS))
    assert (gpu.read(image) == filled(0, (1, 2, 0, 1, 1))).all()


@needs("VK_EXT_pipeline_protected_access")
def test_a_pipeline_may_give_up_protected_access(gpu):
    flags, image = VK.PIPELINE_CREATE_NO_PROTECTED_ACCESS_BIT, gpu.image()
    with gpu.commands() as commands, commands.rendering(image):
        commands.paint(3, pipeline=gpu.graphics(flags=flags))
    assert (gpu.read(image) == 3).all()


@needs("VK_KHR_dynamic_rendering_local_read")
def test_a_draw_reads_one_attachment_and_writes_another_from_location_0(gpu):
    source = """layout(input_attachment_index = 0, binding = 0) uniform subpassInput first;
        layout(location = 0) out vec4 color; void main() { color = 10 * subpassLoad(first); }"""
    images, sets = [gpu.image(), gpu.image()], gpu.set_layout((0, "INPUT_ATTACHMENT", 1))
    set, layout = gpu.set(sets), gpu.layout(sets)
    gpu.update(set, 0, "INPUT_ATTACHMENT", pImageInfo=[(0, images[0].view, GENERAL)])
    blend = {"pAttachments": [{"colorWriteMask": 15}] * 2}
    attachments = [{"imageView": e.view, "imageLayout": GENERAL, "loadOp": CLEAR} for e in images]
    with gpu.commands() as commands, commands.rendering(pColorAttachments=attachments):
        commands.BindDescriptorSets(GRAPHICS, layout, 0, 1, [set], 0, None)
        for fragment, locations in ((PAINT, [0, 1]), (source, [VK.ATTACHMENT_UNUSED, 0])):
            moved = {"pColorAttachmentLocations": locations}
            chain = struct("VkRenderingAttachmentLocationInfo", **moved)
            chain = struct(
                "VkPipelineRenderingCreateInfo", pColorAttachmentFormats=[FLOAT] * 2, pNext=chain
            )
            commands.SetRenderingAttachmentLocationsKHR(moved)
            state = {"pNext": chain, "pColorBlendState": blend, "layout": layout}
            commands.paint(2, pipeline=gpu.graphics(fragment, **state))
            commands.barrier()
    assert [np.unique(gpu.read(image)).tolist() for image in images] == [[2], [20]]
