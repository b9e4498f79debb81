"""Topologies, indices, instances and vertex fetch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kazanpy import device as d
from kazanpy.raster.state.records import BATCH, VERTEX_CACHE
from kazanpy.texel.encoding.formats import FORMATS
from tests.drawing import (
    ADD,
    ATTRIBUTES,
    SCREEN,
    covered,
    draw,
    draw_pixels,
    fragment,
    index_buffer,
    pipeline,
    render,
    signed_area,
    square,
)

T = d.Topology
CORNERS = {
    T.POINT_LIST: lambda n: [(i,) for i in range(n)],
    T.LINE_LIST: lambda n: [(i, i + 1) for i in range(0, n - 1, 2)],
    T.LINE_STRIP: lambda n: [(i, i + 1) for i in range(n - 1)],
    T.TRIANGLE_LIST: lambda n: [(i, i + 1, i + 2) for i in range(0, n - 2, 3)],
    T.TRIANGLE_STRIP: lambda n: [(i, i + 1 + i % 2, i + 2 - i % 2) for i in range(n - 2)],
    T.TRIANGLE_FAN: lambda n: [(i + 1, i + 2, 0) for i in range(n - 2)],
    T.LINE_LIST_WITH_ADJACENCY: lambda n: [(i + 1, i + 2) for i in range(0, n - 3, 4)],
    T.LINE_STRIP_WITH_ADJACENCY: lambda n: [(i + 1, i + 2) for i in range(n - 3)],
    T.TRIANGLE_LIST_WITH_ADJACENCY: lambda n: [(i, i + 2, i + 4) for i in range(0, n - 5, 6)],
    T.TRIANGLE_STRIP_WITH_ADJACENCY: lambda n: [
        (i, i + 2 + i % 4, i + 4 - i % 4) for i in range(0, n - 5, 2)
    ],
}
SIZE = 12, 12
NUMBERS = fragment("color = vec4(constant.x, gl_PrimitiveID % 251, 0, 0);")


def numbered(topology, points, restart=False, **options):
    """Each front face adds numbers that tell its provoking vertex and its id."""
    state = pipeline(
        NUMBERS, colors=ADD, topology=topology, cull_mode=d.CullMode.BACK, primitive_restart=restart
    )
    values = np.arange(len(points))[:, None] % 251 + 1
    command = draw_pixels(state, placed(topology, points), values, **options)
    return render([command], *SIZE)[..., :2]


def placed(topology, points):
    """Lines lie level, so that their pixels are exact."""
    return points * (1, 0) + (0, 5.25) if "LINE" in topology.name else points


def pixels_of(corners):
    if len(corners) == 3:
        return covered(corners, *SIZE) & (signed_area(corners) > 0)
    if len(corners) == 1:
        return square(corners[0], 1, *SIZE)
    (left, right), (y, x) = sorted(corners[:, 0]), np.ogrid[: SIZE[1], : SIZE[0]]
    return (left <= x + 0.5) & (x + 0.5 < right) & (y == 5)


def expected(topology, points, *runs):
    total, points = np.zeros((*SIZE, 2)), placed(topology, points)
    primitives = [run[list(corners)] for run in runs for corners in CORNERS[topology](len(run))]
    for number, corners in enumerate(primitives):
        total[pixels_of(points[corners])] += corners[0] % 251 + 1, number % 251
    return total


def random_points(count):
    return np.random.default_rng(count).integers(0, 12 * 256, (count, 2)) / 256


@pytest.mark.parametrize("count", [0, 2, 3, 5, 6, 51, 3 * BATCH + 10])
@pytest.mark.parametrize("topology", CORNERS)
def test_topologies(topology, count):
    points = random_points(count + 7)
    found = numbered(topology, points, count=count, first=7, vertex_offset=3)
    assert_array_equal(found, expected(topology, points, np.arange(count) + 7))


@pytest.mark.parametrize(("size", "offset"), [(1, 5), (2, 0), (4, -70000)])
@pytest.mark.parametrize("topology", [T.LINE_STRIP, T.TRIANGLE_LIST, T.TRIANGLE_FAN])
def test_indices(topology, size, offset):
    points, rng = random_points(70000), np.random.default_rng(size)
    indices = rng.choice(rng.integers(0, min(256**size, 70000), 200), 700) - min(offset, 0)
    options = {"index_buffer": index_buffer(indices, size), "vertex_offset": offset}
    found = numbered(topology, points, count=690, first=4, **options)
    assert_array_equal(found, expected(topology, points, indices[4:694] + offset))


@pytest.mark.parametrize("topology", CORNERS)
def test_primitive_restart(topology):
    """Runs are empty, too short, and longer than a batch. The offset is added after the test."""
    size = (1, 2, 4)[topology % 3]
    rng, points, restart = np.random.default_rng(size), random_points(300), 256**size - 1
    lengths = [0, 0, *rng.integers(0, 14, 150), 3 * BATCH // 2, *rng.integers(0, 14, 50), 9]
    runs = [rng.integers(0, 255, length) for length in lengths]
    indices = np.concatenate([[1, 2], *(np.append(run, restart) for run in runs)])
    indices[-1] = 7  # past the count
    options = {"index_buffer": index_buffer(indices, size), "first": 2, "vertex_offset": 3}
    found = numbered(topology, points, True, count=len(indices) - 3, instance_count=2, **options)
    assert_array_equal(found, 2 * expected(topology, points, *(run + 3 for run in runs)))


def test_the_restart_index_is_a_vertex_unless_restart_is_on():
    points, indices = random_points(256), np.array([1, 255, 2, 255, 9, 7, 255, 3])
    found = numbered(T.TRIANGLE_STRIP, points, count=8, index_buffer=index_buffer(indices, 1))
    assert_array_equal(found, expected(T.TRIANGLE_STRIP, points, indices))
    only = index_buffer([255] * 8, 1)
    assert not numbered(T.TRIANGLE_STRIP, points, True, count=8, index_buffer=only).any()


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


@pytest.mark.parametrize("divisor", [0, 3, 2**32 - 1])
def test_instance_divisors(divisor):
    each = d.VertexAttribute(
        location=1, binding=1, format=FORMATS["R32_SFLOAT"], per_instance=True, divisor=divisor
    )
    state = pipeline(PLAIN, INSTANCED, (ATTRIBUTES[0], each))
    corners = [(0, 0), (1.5, 0), (0, 1.5)]
    command = draw_pixels(state, corners, instance_count=64 * 40, first_instance=3)
    command.vertex_buffers[1] = d.VertexBuffer(d.Buffer(np.arange(999, dtype=np.float32)), 4)
    steps = np.arange(64 * 40) // divisor if divisor else 0
    assert_array_equal(render([command], 64, 40)[..., 0].ravel(), 3 + steps)


@pytest.mark.parametrize(
    ("format", "type", "stored", "shown"),
    [
        ("R64_SFLOAT", "double", [1], "wide, 2, 3, 4"),
        ("R64G64B64_SFLOAT", "dvec3", [1, 2, 3], "wide, 4"),
        ("R64G64B64A64_SFLOAT", "dvec4", [1, 2, 3, 4], "wide"),
        ("R64G64B64A64_SFLOAT", "dvec2", [1, 2, 3, 4], "wide, 3, 4"),
        ("R64G64B64_SINT", "i64vec3", [1, 2, 3], "wide, 4"),
    ],
)
def test_64_bit_attributes(format, type, stored, shown):
    source = f"""#extension GL_EXT_shader_explicit_arithmetic_types : require
    layout(location = 0) in vec4 position;
    layout(location = 1) in {type} given;
    layout(location = 0) flat out vec4 constant;
    void main() {{
        {type} wide = given - {type}(1L << 40);
        gl_Position = position;
        constant = vec4({shown});
    }}"""
    attribute = d.VertexAttribute(location=1, binding=1, format=FORMATS[format], offset=8)
    command = draw(pipeline(PLAIN, source, (ATTRIBUTES[0], attribute)), SCREEN)
    data = np.array([0, *stored], "i8" if "INT" in format else "f8") + (1 << 40)
    command.vertex_buffers[1] = d.VertexBuffer(d.Buffer(data), 0)
    assert_array_equal(render([command], 1, 1)[0, 0], (1, 2, 3, 4))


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
        ("R8_SNORM", np.int8([-127]), (-1, 0, 0, 1)),
        ("B8G8R8_UNORM", np.uint8([255, 51, 102]), (0.4, 0.2, 1, 1)),
        ("R16G16B16_SFLOAT", np.float16([1.5, -2, 7]), (1.5, -2, 7, 1)),
        ("R32G32B32_SFLOAT", np.float32([1.5, -2, 7]), (1.5, -2, 7, 1)),
        ("A2B10G10R10_UNORM_PACK32", np.uint32([1 << 30 | 1023 << 10]), (0, 1, 0, 1 / 3)),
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
