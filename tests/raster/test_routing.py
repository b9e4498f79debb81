"""What follows the vertex shader: clip and cull distances, viewports, layers and views."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kazanpy import device as d
from tests.drawing import (
    ADD,
    FLAT,
    RGBA32,
    SCREEN,
    along_line,
    attach,
    covered,
    draw,
    draw_pixels,
    fragment,
    homogeneous_weights,
    per_triangle,
    pipeline,
    random_triangles,
    render,
    square,
    vertex,
    within,
)

LAYERS = "#extension GL_ARB_shader_viewport_layer_array : require\n"
VIEWS = "#extension GL_EXT_multiview : require\n"
DISTANCES = vertex(
    "for (int i = 0; i < 4; i++) gl_ClipDistance[i] = 1; gl_ClipDistance[1] = value.x;"
    "gl_ClipDistance[4] = value.y; gl_CullDistance[0] = value.z; gl_CullDistance[1] = value.w;",
    "out gl_PerVertex { vec4 gl_Position; float gl_ClipDistance[5], gl_CullDistance[2]; };",
)
SHOW_DISTANCES = fragment(
    "color = vec4(gl_ClipDistance[1], gl_ClipDistance[4], gl_CullDistance[1], 1);"
)


def is_culled(distances):
    return (distances[:, 2:] < 0).all(0).any()


def test_distances_clip_and_cull_triangles():
    rng, state = np.random.default_rng(0), pipeline(SHOW_DISTANCES, DISTANCES, colors=ADD)
    positions = np.multiply(SCREEN, [[1], [2], [0.5]])
    b = homogeneous_weights(positions, 32, 32)
    for distances in rng.uniform(-1, 1.3, (40, 3, 4)):
        found = render([draw(state, positions, distances)], 32, 32)
        values = b @ distances / b.sum(-1, keepdims=True)
        room = values[..., :2].min(-1)
        wanted = np.dstack([values[..., [0, 1, 3]], np.ones((32, 32))])
        wanted *= ((room > 0) & ~is_culled(distances))[..., None]
        assert_allclose(found[abs(room) > 2e-3], wanted[abs(room) > 2e-3], atol=2e-3)


def test_distances_clip_and_cull_lines():
    state = pipeline(SHOW_DISTANCES, DISTANCES, topology=d.Topology.LINE_LIST)
    ends, w = [(2, 3), (30, 25)], np.array([1, 2])
    t, inside = along_line(*ends, 3, 32, 32)
    b = np.stack([1 - t, t], -1) / w
    for distances in np.random.default_rng(1).uniform(-1, 1.5, (40, 2, 4)):
        command = draw_pixels(state, ends, distances, w=w, dynamic={"line_width": 3})
        values = b @ distances / b.sum(-1, keepdims=True)
        room = values[..., :2].min(-1)
        wanted = np.dstack([values[..., [0, 1, 3]], np.ones((32, 32))])
        wanted *= ((room > 0) & (inside > 0) & ~is_culled(distances))[..., None]
        sure = (abs(room) > 2e-3) & (abs(inside) > 0.01)
        assert_allclose(render([command], 32, 32)[sure], wanted[sure], atol=2e-3)


def test_distances_clip_and_cull_points():
    distances = np.random.default_rng(2).integers(-1, 5, (64, 4))
    state = pipeline(SHOW_DISTANCES, DISTANCES, topology=d.Topology.POINT_LIST)
    found = render([draw_pixels(state, [(x + 0.5, 0.5) for x in range(64)], distances)], 64, 1)
    assert_array_equal(found[0, :, 3], distances.min(1) >= 0)


@pytest.mark.parametrize(("near", "far"), [(0, 1), (0.75, 0.25)])
@pytest.mark.parametrize("writes", ["", "gl_FragDepth = gl_FragCoord.z;"])
def test_depth_clamp(writes, near, far):
    always = {"depth_test": True, "depth_write": True, "depth_compare": d.CompareOp.ALWAYS}
    state = pipeline(fragment(f"color = constant; {writes}"), depth_clamp=True, **always)
    positions, depth = np.array(SCREEN, float), d.Image("D32_SFLOAT", 64, 64)
    positions[:, 2] = 2 * positions[:, 0]
    dynamic = d.DynamicState(viewports=(d.Viewport(0, 0, 64, 64, near, far),))
    assert_array_equal(render([draw(state, positions, dynamic=dynamic)], depth=attach(depth)), 1)
    z = np.clip((np.arange(64) + 0.5) / 16 - 2, 0, 1)
    assert_allclose(depth.texels(), np.tile(near + (far - near) * z, (64, 1)), atol=1e-6)


VIEWPORTS = (
    d.Viewport(0, 0, 30, 20, 0, 0.5),
    d.Viewport(50, 60, 40, -30, 0.5, 1),
    d.Viewport(40, 0, 50, 25),
)
SCISSORS = d.Rect(0, 0, 99, 99), d.Rect(55, 0, 20, 55), d.Rect(0, 5, 70, 9)


@pytest.mark.parametrize("reach", [1, 1e5], ids=["whole", "clipped"])
def test_each_triangle_takes_its_provoking_vertexs_viewport(reach):
    shader = fragment("color = vec4(gl_ViewportIndex, gl_FragCoord.z, 1, 0);")
    state = pipeline(shader, vertex("gl_ViewportIndex = int(value.x);", LAYERS), colors=ADD)
    corners = [(-1, -1, 0.5, 1), (3 * reach, -1, 0.5, 1), (-1, 3 * reach, 0.5, 1)]
    dynamic = d.DynamicState(viewports=VIEWPORTS, scissors=SCISSORS)
    command = draw(state, corners * 3, per_triangle([2, 0, 1]), dynamic=dynamic)
    wanted = np.zeros((70, 100, 4))
    rects = [d.Rect(0, 0, 30, 20), d.Rect(55, 30, 20, 25), d.Rect(40, 5, 30, 9)]
    for index, (rect, z) in enumerate(zip(rects, [0.25, 0.75, 0.5], strict=True)):
        wanted[within(rect, 100, 70)] = index, z, 1, 0
    assert_array_equal(render([command], 100, 70), wanted)


def test_points_choose_viewports():
    source = vertex("gl_ViewportIndex = int(value.x); gl_PointSize = 4;", LAYERS)
    state = pipeline(FLAT, source, colors=ADD, topology=d.Topology.POINT_LIST)
    dynamic = d.DynamicState(viewports=VIEWPORTS)
    command = draw(state, [(0.5, 0.5, 0, 1)] * 3, [[0.5], [1.5], [2.5]], dynamic=dynamic)
    centres = {0.5: (22.5, 15), 1.5: (80, 37.5), 2.5: (77.5, 18.75)}
    wanted = sum(value * square(centre, 4, 100, 70) for value, centre in centres.items())
    assert_array_equal(render([command], 100, 70)[..., 0], wanted)


def test_layers():
    """Triangles for layers beyond the pass's are dropped."""
    rng, image = np.random.default_rng(3), d.Image(RGBA32, 70, 66, layers=4)
    triangles, layers = random_triangles(rng, 90, 70, 66, 30), rng.integers(-1, 5, 90)
    shader = fragment("color = vec4(gl_Layer + 1);")
    state = pipeline(shader, vertex("gl_Layer = int(value.x);", LAYERS), colors=ADD)
    command = draw_pixels(state, triangles, per_triangle(layers))
    d.submit([d.RenderPass(colors=[attach(image, (9,) * 4)], draws=[command], layers=3)])
    for layer in range(3):
        count = sum(covered(each, 70, 66) for each in triangles[layers == layer])
        assert_array_equal(image.texels(layer=layer)[..., 0], 9 + (layer + 1) * count)
    assert not image.texels(layer=3).any()


def test_multiview():
    image, resolved = (d.Image(RGBA32, 70, 3, layers=4, samples=n) for n in (2, 1))
    shader = VIEWS + fragment("color = vec4(constant.x, gl_ViewIndex, 1, 1);")
    state = pipeline(shader, vertex("constant.x = 10 + gl_ViewIndex;", VIEWS))
    color = attach(image, resolve=resolved.view())
    d.submit([d.RenderPass(colors=[color], draws=[draw(state, SCREEN)], view_mask=0b1010)])
    for layer, wanted in enumerate([0, (11, 1, 1, 1), 0, (13, 3, 1, 1)]):
        assert (image.texels(layer=layer) == wanted).all()
        assert (resolved.texels(layer=layer) == wanted).all()


@pytest.mark.parametrize("discard", [False, True])
def test_vertex_stores_happen_with_or_without_rasterization(discard):
    block = "layout(binding = 0) buffer Marks { int highest; int marks[]; };"
    body = "marks[gl_VertexIndex] = gl_VertexIndex; atomicMax(highest, gl_VertexIndex);"
    state = pipeline(FLAT, vertex(body, block), rasterizer_discard=discard)
    words, query = np.zeros(9000, np.int32), np.zeros(1, np.uint64)
    options = {"bindings": {(0, 0): [d.Buffer(words)]}, "query": d.Buffer(query)}
    found = render([draw(state, SCREEN * 2333, **options)], 2, 2, clear=(5, 5, 5, 5))
    assert_array_equal(found, 5 if discard else 1)
    assert_array_equal(words, np.pad([6998, *range(6999)], (0, 2000)))
    assert query[0] == (0 if discard else 4 * 2333)
