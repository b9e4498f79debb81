"""Flags, sizes and members that most programs leave at their usual values."""

import ctypes

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.vulkan.binding import VK
from tests.vulkan.gpu import GRAPHICS, PAINT, SIZE, filled, floats, only_kazanpy

PLACED = f"""layout(location = 0) in float x; layout(location = 1) in float y;
void main() {{
    gl_Position = vec4((vec2(x, y) + 0.5) / {SIZE / 2} - 1, 0, 1);
    gl_PointSize = 1;
}}"""


def points(gpu, dynamic=""):
    """A point's x comes from binding 0, and its y from binding 1."""
    vertices = {
        "pVertexBindingDescriptions": [(binding, 4, 0) for binding in (0, 1)],
        "pVertexAttributeDescriptions": [(i, i, VK.FORMAT_R32_SFLOAT, 0) for i in (0, 1)],
    }
    assembly = {"topology": VK.PRIMITIVE_TOPOLOGY_POINT_LIST}
    return gpu.graphics(
        PAINT, PLACED, dynamic=dynamic, pVertexInputState=vertices, pInputAssemblyState=assembly
    )


def test_each_vertex_buffer_keeps_the_stride_that_it_was_bound_with(gpu):
    image, numbers = gpu.image(), gpu.buffer(np.arange(SIZE, dtype=np.float32))
    with gpu.commands() as commands, commands.rendering(image):
        commands.BindPipeline(GRAPHICS, points(gpu, "VERTEX_INPUT_BINDING_STRIDE"))
        for binding, stride in enumerate([8, 12]):
            commands.BindVertexBuffers2(binding, 1, [numbers.handle], [0], None, [stride])
        commands.paint(1)
    assert_array_equal(gpu.read(image), filled(0, *((1, 2 * i, 3 * i, 1, 1) for i in range(3))))


@only_kazanpy
@pytest.mark.parametrize("strides", [None, [4, 4]])
def test_a_vertex_past_the_size_that_was_bound_reads_zero(gpu, strides):
    image, numbers = gpu.image(), gpu.buffer(floats(1, 2, 3))
    pipeline = points(gpu, "VERTEX_INPUT_BINDING_STRIDE" if strides else "")
    with gpu.commands() as commands, commands.rendering(image):
        commands.BindPipeline(GRAPHICS, pipeline)
        commands.BindVertexBuffers2(0, 2, [numbers.handle] * 2, [0, 0], [12, 8], strides)
        commands.paint(1)
    assert_array_equal(
        gpu.read(image), filled(0, (1, 1, 1, 1, 1), (1, 2, 2, 1, 1), (1, 3, 0, 1, 1))
    )


@pytest.mark.parametrize(("enable", "samples_per_invocation"), [(0, 4), (1, 1)])
def test_min_sample_shading_counts_only_when_it_is_enabled(gpu, enable, samples_per_invocation):
    fragment = """layout(location = 0) out vec4 color;
    void main() { color = vec4(bitCount(gl_SampleMaskIn[0])); }"""
    state = {"rasterizationSamples": 4, "sampleShadingEnable": enable, "minSampleShading": 1}
    samples, image = gpu.image(samples=4), gpu.image()
    with gpu.commands() as commands, commands.rendering(samples, resolve=image):
        commands.paint(0, pipeline=gpu.graphics(fragment, pMultisampleState=state))
    assert_array_equal(gpu.read(image), filled(samples_per_invocation))


def test_a_partial_result_is_written_for_a_query_that_is_not_available(gpu):
    pool = gpu.create("QueryPool", queryType=VK.QUERY_TYPE_OCCLUSION, queryCount=1)
    gpu.call("ResetQueryPool", pool, 0, 1)
    out = np.array([99, 99], np.uint32)
    flags = VK.QUERY_RESULT_PARTIAL_BIT | VK.QUERY_RESULT_WITH_AVAILABILITY_BIT
    data = (ctypes.c_char * out.nbytes).from_buffer(out)
    assert gpu.call("GetQueryPoolResults", pool, 0, 1, out.nbytes, data, 8, flags) == VK.NOT_READY
    assert out.tolist() == [0, 0]
