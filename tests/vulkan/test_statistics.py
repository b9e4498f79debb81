"""Pipeline statistics queries."""

import numpy as np
import pytest

from benchmarks.vulkan.binding import VK
from tests.vulkan.gpu import COMPUTE, GRAPHICS, PAINT, SCREEN, SIZE, only_kazanpy, peer_fault, words
from tests.vulkan.test_synchronization import AVAILABILITY, WAIT, WIDE, query_pool, results

NAMES = [
    *("vertices", "primitives", "vertex", "geometry", "emitted", "to_clip", "clipped"),
    *("fragment", "patches", "evaluation", "compute"),
]
"""In the order of VkQueryPipelineStatisticFlagBits."""
PIXELS = SIZE * SIZE

CONTROL = """layout(vertices = 3) out; void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    gl_TessLevelOuter = float[](2, 2, 2, 2); gl_TessLevelInner = float[](2, 2); }"""
EVALUATION = """layout(quads) in;
    void main() { gl_Position = vec4(gl_TessCoord.xy * 2 - 1, 0, 1); }"""
"""With those levels: nine points, and eight triangles that cover the viewport."""
GEOMETRY = """layout(triangles, invocations = 3) in; layout(triangle_strip, max_vertices = 4) out;
    void main() { for (int i = 0; i < 4; i++) { gl_Position = vec4(0, 0, 0, 1); EmitVertex(); } }"""
"""Six triangles for each, with no area."""


def statistics_pool(gpu, names=NAMES, count=1):
    flags = sum(1 << NAMES.index(name) for name in names)
    type = VK.QUERY_TYPE_PIPELINE_STATISTICS
    pool = gpu.create("QueryPool", queryType=type, queryCount=count, pipelineStatistics=flags)
    gpu.call("ResetQueryPool", pool, 0, count)
    return pool


def counted(gpu, pipeline, draw, view_mask=0):
    """The statistics that are not zero. The same draw comes before the query and after it."""
    slots = max(view_mask.bit_count(), 1)
    image, pool = gpu.image(layers=3), statistics_pool(gpu, count=slots)
    with gpu.commands() as commands, commands.rendering(image, viewMask=view_mask):
        commands.BindPipeline(GRAPHICS, pipeline)
        commands.push(1, 0)
        draw(commands)
        commands.BeginQuery(pool, 0, 0)
        draw(commands)
        commands.EndQuery(pool, 0)
        draw(commands)
    status, rows = results(gpu, pool, (slots, len(NAMES)), WIDE)
    assert status == VK.SUCCESS
    return {name: int(n) for name, n in zip(NAMES, np.sum(rows, axis=0), strict=True) if n}


def blending(gpu, **options):
    """So that no fragment can be skipped."""
    blend = {"blendEnable": 1, "srcColorBlendFactor": 1, "dstColorBlendFactor": 1}
    return gpu.graphics(blend=blend, **options)


@pytest.mark.parametrize(("instances", "view_mask"), [(1, 0), (5000, 0), (2, 0b101)])
def test_a_triangle_is_counted_for_each_instance_and_view(gpu, instances, view_mask):
    pipeline = blending(gpu, view_mask=view_mask)
    found = counted(gpu, pipeline, lambda commands: commands.Draw(3, instances, 0, 0), view_mask)
    each = {"vertices": 3, "primitives": 1, "vertex": 3, "to_clip": 1, "fragment": PIXELS}
    times = instances * max(view_mask.bit_count(), 1)
    assert found.pop("clipped") >= times  # clipping may cut a triangle into several
    assert found == {name: n * times for name, n in each.items()}


def test_a_restart_is_no_vertex(gpu):
    strip = {"topology": VK.PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP, "primitiveRestartEnable": 1}
    indices = gpu.buffer(words(0, 1, 2, 3, 0xFFFFFFFF, 0, 1, 2))

    def draw(commands):
        commands.BindIndexBuffer(indices.handle, 0, VK.INDEX_TYPE_UINT32)
        commands.DrawIndexed(8, 2, 0, 0, 0)

    found = counted(gpu, blending(gpu, pInputAssemblyState=strip), draw)
    assert (found["vertices"], found["primitives"]) == (2 * 7, 2 * 3)


@only_kazanpy  # others may shade a point once for each triangle that has it
@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ({"geom": GEOMETRY}, {"geometry": 3, "emitted": 6, "to_clip": 6, "clipped": 6}),
        (
            {"tesc": CONTROL, "tese": EVALUATION},
            {"patches": 1, "evaluation": 9, "to_clip": 8, "clipped": 8, "fragment": PIXELS},
        ),
        (
            {"tesc": CONTROL, "tese": EVALUATION, "geom": GEOMETRY},
            {"patches": 1, "evaluation": 9, "geometry": 24}
            | {"emitted": 48, "to_clip": 48, "clipped": 48},
        ),
    ],
)
def test_optional_stages_are_counted_and_only_the_last_feeds_clipping(gpu, sources, expected):
    stages = {"vert": SCREEN, **sources, "frag": PAINT}
    options = {"pStages": [gpu.stage(source, kind) for kind, source in stages.items()]}
    if "tesc" in sources:
        options["pInputAssemblyState"] = {"topology": VK.PRIMITIVE_TOPOLOGY_PATCH_LIST}
        options["pTessellationState"] = {"patchControlPoints": 3}
    found = counted(gpu, blending(gpu, **options), lambda commands: commands.Draw(3, 700, 0, 0))
    each = {"vertices": 3, "primitives": 1, "vertex": 3} | expected
    assert found == {name: 700 * n for name, n in each.items()}


@peer_fault("an unavailable query's availability is written in the place of its second result")
def test_results_are_the_chosen_statistics_in_order_and_then_availability(gpu):
    image, pool = gpu.image(), statistics_pool(gpu, ["primitives", "compute"], 2)
    shader = "layout(local_size_x = 5, local_size_y = 2) in; void main() {}"
    copied = gpu.buffer(np.full(4, 99, np.uint32))
    with gpu.commands() as commands:
        commands.BeginQuery(pool, 0, 0)
        commands.BindPipeline(COMPUTE, gpu.compute(shader, gpu.plain_layout))
        commands.Dispatch(2, 3, 4)
        with commands.rendering(image):
            commands.paint(1, pipeline=gpu.graphics())
        commands.EndQuery(pool, 0)
        commands.Dispatch(1, 1, 1)
        commands.CopyQueryPoolResults(pool, 0, 1, copied.handle, 0, 12, WAIT | AVAILABILITY)
    assert copied.data.tolist() == [1, 240, 1, 99]
    expected = [[1, 240, 1], [99, 99, 0]]
    assert results(gpu, pool, (2, 3), WIDE | AVAILABILITY) == (VK.NOT_READY, expected)


def test_an_occlusion_query_and_a_statistics_query_end_separately(gpu):
    image, pipeline = gpu.image(), gpu.graphics()
    samples, primitives = query_pool(gpu, "OCCLUSION", 1), statistics_pool(gpu, ["primitives"])
    with gpu.commands() as commands, commands.rendering(image):
        commands.BeginQuery(primitives, 0, 0)
        commands.paint(1, pipeline=pipeline)
        commands.BeginQuery(samples, 0, VK.QUERY_CONTROL_PRECISE_BIT)
        commands.paint(1)
        commands.EndQuery(primitives, 0)
        commands.paint(1)
        commands.paint(1)
        commands.EndQuery(samples, 0)
    assert results(gpu, primitives, (1, 1), 0) == (VK.SUCCESS, [[2]])
    assert results(gpu, samples, (1, 1), 0) == (VK.SUCCESS, [[3 * PIXELS]])
