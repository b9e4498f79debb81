"""Topologies, indices, instances and vertex fetch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kazanpy import device as d
from kazanpy.raster.records import BATCH, VERTEX_CACHE
from kazanpy.texel.formats import FORMATS
from tests.drawing import (
    ADD,
    ATTRIBUTES,
    SCREEN,
    covered,
    draw,
    draw_pixels,
    pipeline,
    render,
    signed_area,
)

CORNERS = {
    d.Topology.TRIANGLE_LIST: lambda n: [(i, i + 1, i + 2) for i in range(0, n - 2, 3)],
    d.Topology.TRIANGLE_STRIP: lambda n: [(i, i + 1 + i % 2, i + 2 - i % 2) for i in range(n - 2)],
    d.Topology.TRIANGLE_FAN: lambda n: [(i + 1, i + 2, 0) for i in range(n - 2)],
}
SIZE = 12, 12


def index_buffer(indices, size=4):
    return d.IndexBuffer(d.Buffer(np.array(indices, f"u{size}")), size)


def numbered(topology, points, **options):
    """Each front face adds a number that tells its provoking vertex."""
    state = pipeline(colors=ADD, topology=topology, cull_mode=d.CullMode.BACK)
    values = np.arange(len(points))[:, None] % 251 + 1
    return render([draw_pixels(state, points, values, **options)], *SIZE)[..., 0]


def expected(topology, points, stream):
    total = np.zeros(SIZE)
    for corners in CORNERS[topology](len(stream)):
        triangle = points[stream[list(corners)]]
        if signed_area(triangle) > 0:
            total += covered(triangle, *SIZE) * (stream[corners[0]] % 251 + 1)
    return total


def random_points(count):
    return np.random.default_rng(count).integers(0, 12 * 256, (count, 2)) / 256


@pytest.mark.parametrize("count", [0, 2, 3, 5, 50, 3 * BATCH + 10])
@pytest.mark.parametrize("topology", d.Topology)
def test_topologies(topology, count):
    points = random_points(count + 7)
    found = numbered(topology, points, count=count, first=7, vertex_offset=3)
    assert_array_equal(found, expected(topology, points, np.arange(count) + 7))


@pytest.mark.parametrize(("size", "offset"), [(1, 5), (2, 0), (4, -70000)])
@pytest.mark.parametrize("topology", d.Topology)
def test_indices(topology, size, offset):
    points, rng = random_points(70000), np.random.default_rng(size)
    indices = rng.choice(rng.integers(0, min(256**size, 70000), 200), 700) - min(offset, 0)
    options = {"index_buffer": index_buffer(indices, size), "vertex_offset": offset}
    found = numbered(topology, points, count=690, first=4, **options)
    assert_array_equal(found, expected(topology, points, indices[4:694] + offset))


def test_indices_that_collide_in_the_vertex_cache():
    points, topology = random_points(5 * VERTEX_CACHE), d.Topology.TRIANGLE_STRIP
    indices = np.random.default_rng(1).integers(0, 5, BATCH + 50) * VERTEX_CACHE
    found = numbered(topology, points, count=len(indices), index_buffer=index_buffer(indices))
    assert_array_equal(found, expected(topology, points, indices))


INSTANCED = """
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 value;
layout(location = 0) flat out vec4 constant;
void main() {
    int pixel = gl_InstanceIndex - 3;
    gl_Position = position + vec4(pixel % 64, pixel / 64, 0, 0) / 16384;
    constant = vec4(value.x, gl_InstanceIndex, gl_VertexIndex, 1);
}"""
PLAIN = """layout(location = 0) flat in vec4 constant;
layout(location = 0) out vec4 color;
void main() { color = constant; }"""


@pytest.mark.parametrize(("triangles", "instances"), [(1, 4000), (7, 700), (BATCH + 1, 3), (2, 0)])
def test_instances(triangles, instances):
    each = d.VertexAttribute(location=1, binding=1, format=FORMATS["R32_SFLOAT"], per_instance=True)
    state = pipeline(PLAIN, INSTANCED, (ATTRIBUTES[0], each), colors=ADD)
    points = np.tile([(0, 0), (1.5, 0), (0, 1.5)], (triangles, 1))
    command = draw_pixels(state, points, instance_count=instances, first_instance=3)
    values = np.arange(5000, dtype=np.float32) % 97
    command.vertex_buffers[1] = d.VertexBuffer(d.Buffer(values), 4)
    wanted, numbers = np.zeros((64 * 64, 4)), np.arange(instances) + 3
    columns = np.broadcast_arrays(values[numbers], numbers, 1.5 * (triangles - 1), 1)
    wanted[:instances] = triangles * np.stack(columns, -1)
    assert_array_equal(render([command]).reshape(-1, 4), wanted)


def fetched(format, data, stride, offset=0, **options):
    """The attribute of the first vertex."""
    attribute = d.VertexAttribute(location=1, binding=1, format=FORMATS[format], offset=offset)
    command = draw(pipeline(attributes=(ATTRIBUTES[0], attribute)), SCREEN, **options)
    command.vertex_buffers[1] = d.VertexBuffer(data, stride)
    return render([command], 1, 1, clear=(9, 9, 9, 9))[0, 0]


@pytest.mark.parametrize(
    ("format", "stored", "wanted"),
    [
        ("R8G8B8_UNORM", np.uint8([255, 51, 102]), (1, 0.2, 0.4, 1)),
        ("B8G8R8A8_UNORM", np.uint8([255, 51, 102, 0]), (0.4, 0.2, 1, 0)),
        ("R16G16B16_SNORM", np.int16([-32768, 32767, 0]), (-1, 1, 0, 1)),
        ("R16_SFLOAT", np.float16([-2.5]), (-2.5, 0, 0, 1)),
    ],
)
def test_attributes_are_read_unaligned_and_up_to_the_last_byte(format, stored, wanted):
    data = d.Buffer(b"\xff" * 5 + stored.tobytes())
    for stride in (0, 64):
        assert_allclose(fetched(format, data, stride, 5), wanted, rtol=1e-6)
        assert not fetched(format, data.slice(0, data.size - 1), stride, 5)[:3].any()


@pytest.mark.parametrize("index", [3, 1 << 27, (1 << 31) - 1, 1 << 31, (1 << 32) - 1])
def test_a_vertex_past_its_buffer_reads_as_zero(index):
    vertex = """layout(location = 0) in vec4 position;
    layout(location = 1) in vec4 value;
    layout(location = 0) flat out vec4 constant;
    void main() { gl_Position = position + vec4(-1, -1, 0, 1); constant = value + 1; }"""
    corners = [(9, 9, 0, 0), (4, 0, 0, 0), (0, 4, 0, 0)]
    indices = index_buffer([index, 1, 2])
    assert_array_equal(render([draw(pipeline(PLAIN, vertex), corners, 5, index_buffer=indices)]), 1)


def test_indices_past_their_buffer_are_zero():
    indices = d.IndexBuffer(d.Buffer(np.uint32([1, 2, 1, 1, 1, 1])).slice(0, 11), 4)
    command = draw(pipeline(colors=ADD), SCREEN, count=30000, index_buffer=indices)
    assert_array_equal(render([command]), 1)
    for first in (2, (1 << 31) - 1, 1 << 31):
        command.first = first
        assert not render([command]).any()


def test_empty_buffers_draw_nothing():
    command = draw(pipeline(), np.zeros((0, 4)), count=300, index_buffer=index_buffer([]))
    assert not render([command]).any()
