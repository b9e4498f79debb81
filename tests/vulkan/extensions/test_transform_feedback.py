"""Capturing vertices, and counting the primitives of a stream."""

import numpy as np
import pytest

from benchmarks.vulkan.binding import VK, struct
from tests.vulkan.gpu import BUFFER_USAGE, GRAPHICS, PAINT, Buffer, filled

pytestmark = pytest.mark.extensions(
    "VK_EXT_transform_feedback", "VK_EXT_primitives_generated_query", "VK_EXT_provoking_vertex"
)
NUMBERED = """layout(location = 0, xfb_buffer = 0, xfb_offset = 0, xfb_stride = 4) out int number;
void main() { number = gl_VertexIndex; gl_PointSize = 1; }"""
THIRD_STREAM = """layout(points) in; layout(triangle_strip, max_vertices = 4) out;
layout(location = 0, stream = 2, xfb_buffer = 1, xfb_offset = 0, xfb_stride = 4) out int number;
void main() { for (int i = 0; i < 4; i++) {
    number = gl_PrimitiveIDIn * 10 + i; gl_Position = vec4(i % 2 * 2 - 1, i / 2 * 2 - 1, 0, 1);
    EmitStreamVertex(2); } }"""
CAPTURED, GENERATED = (
    VK.QUERY_TYPE_TRANSFORM_FEEDBACK_STREAM_EXT,
    VK.QUERY_TYPE_PRIMITIVES_GENERATED_EXT,
)


def target(gpu, count):
    usage = BUFFER_USAGE | VK.BUFFER_USAGE_TRANSFORM_FEEDBACK_BUFFER_BIT_EXT
    usage |= VK.BUFFER_USAGE_TRANSFORM_FEEDBACK_COUNTER_BUFFER_BIT_EXT
    handle, mapped = gpu.mapped_buffer(4 * count, usage)
    mapped[:] = 255
    return Buffer(handle, mapped.view(np.int32))


def discarding(gpu, topology, last=False):
    kind = "VkPipelineRasterizationProvokingVertexStateCreateInfoEXT"
    state = {"rasterizerDiscardEnable": 1, "lineWidth": 1}
    return gpu.graphics(
        vertex=NUMBERED,
        pInputAssemblyState={"topology": getattr(VK, f"PRIMITIVE_TOPOLOGY_{topology}")},
        pRasterizationState=state | {"pNext": struct(kind, provokingVertexMode=last)},
    )


def pool(gpu, type):
    handle = gpu.create("QueryPool", queryType=type, queryCount=1)
    gpu.call("ResetQueryPool", handle, 0, 1)
    return handle


def results(gpu, pool, count):
    out = np.zeros(count, np.uint32)
    gpu.call(
        "GetQueryPoolResults", pool, 0, 1, out.nbytes, np.ctypeslib.as_ctypes(out), out.nbytes, 0
    )
    return out.tolist()


@pytest.mark.parametrize(
    ("last", "expected"), [(False, [0, 1, 2, 1, 3, 2]), (True, [0, 1, 2, 2, 1, 3])]
)
def test_whole_triangles_are_captured_while_there_is_room(gpu, last, expected):
    buffer, captured, color = target(gpu, 8), pool(gpu, CAPTURED), gpu.image()
    with gpu.commands() as commands, commands.rendering(color):
        commands.BindPipeline(GRAPHICS, discarding(gpu, "TRIANGLE_STRIP", last))
        commands.BindTransformFeedbackBuffersEXT(0, 1, [buffer.handle], [0], None)
        commands.BeginQuery(captured, 0, 0)
        commands.BeginTransformFeedbackEXT(0, 0, None, None)
        commands.Draw(7, 1, 0, 0)
        commands.EndTransformFeedbackEXT(0, 0, None, None)
        commands.EndQuery(captured, 0)
    assert buffer.data.tolist() == [*expected, -1, -1]
    assert results(gpu, captured, 2) == [2, 5]


def test_a_counter_resumes_capturing_and_gives_a_draw_its_count(gpu):
    count, color = 5000, gpu.image()  # several batches
    buffer, counter = target(gpu, 2 * count), target(gpu, 1)
    counters = 0, 1, [counter.handle], None
    with gpu.commands() as commands:
        commands.BindPipeline(GRAPHICS, discarding(gpu, "POINT_LIST"))
        commands.BindTransformFeedbackBuffersEXT(0, 1, [buffer.handle], [0], None)
        with commands.rendering(color):
            commands.BeginTransformFeedbackEXT(0, 0, None, None)
            commands.Draw(count, 1, 0, 0)
            commands.EndTransformFeedbackEXT(*counters)
        commands.barrier()
        with commands.rendering(color):
            commands.BeginTransformFeedbackEXT(*counters)
            commands.DrawIndirectByteCountEXT(1, 0, counter.handle, 0, 8, 4)
            commands.EndTransformFeedbackEXT(*counters)
    assert buffer.data.tolist() == [*range(count), *range(count - 2), -1, -1]
    assert counter.data[0] == 4 * (2 * count - 2)


def test_a_vertex_shader_makes_only_stream_0(gpu):
    stream = struct("VkPipelineRasterizationStateStreamCreateInfoEXT", rasterizationStream=1)
    color = gpu.image()
    with gpu.commands() as commands, commands.rendering(color):
        commands.paint(1, 0, gpu.graphics(pRasterizationState={"lineWidth": 1, "pNext": stream}))
    assert not gpu.read(color).any()


@pytest.mark.parametrize("rasterized", [0, 2])
def test_a_stream_is_captured_counted_and_perhaps_drawn(gpu, rasterized):
    stages = [("void main() {}", "vert"), (THIRD_STREAM, "geom"), (PAINT, "frag")]
    kind = "VkPipelineRasterizationStateStreamCreateInfoEXT"
    pipeline = gpu.graphics(
        pStages=[gpu.stage(*each) for each in stages],
        pInputAssemblyState={"topology": VK.PRIMITIVE_TOPOLOGY_POINT_LIST},
        pRasterizationState={"lineWidth": 1, "pNext": struct(kind, rasterizationStream=rasterized)},
    )
    buffer, color = target(gpu, 12), gpu.image()
    pools = {stream: pool(gpu, GENERATED) for stream in (0, 2)}
    with gpu.commands() as commands, commands.rendering(color):
        commands.BindPipeline(GRAPHICS, pipeline)
        commands.push(1, 0)
        commands.BindTransformFeedbackBuffersEXT(1, 1, [buffer.handle], [0], [48])
        for stream, each in pools.items():
            commands.BeginQueryIndexedEXT(each, 0, 0, stream)
        commands.BeginTransformFeedbackEXT(0, 0, None, None)
        commands.Draw(2, 1, 0, 0)
        commands.EndTransformFeedbackEXT(0, 0, None, None)
        commands.Draw(1, 1, 0, 0)
        for stream, each in pools.items():
            commands.EndQueryIndexedEXT(each, 0, stream)
    assert buffer.data.tolist() == [first + i for first in (0, 10) for i in (0, 1, 2, 1, 3, 2)]
    assert [results(gpu, each, 1) for each in pools.values()] == [[0], [6]]
    np.testing.assert_array_equal(gpu.read(color), filled(rasterized == 2))
