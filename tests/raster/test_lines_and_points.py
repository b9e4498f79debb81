"""Points, lines and polygon modes, against the specification's squares and rectangles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kazanpy import device as d
from tests.drawing import (
    ADD,
    FLAT,
    INTERPOLATIONS,
    SAMPLE_POSITIONS,
    along_line,
    attach,
    draw,
    draw_pixels,
    fragment,
    pipeline,
    random_triangles,
    render,
    signed_area,
    square,
    vertex,
)

SIZE = 80, 70
SIZED = vertex("gl_PointSize = value.x;")
POINTS = {"topology": d.Topology.POINT_LIST}
LINES = {"topology": d.Topology.LINE_LIST}
MARGIN = 0.01
"""Pixels nearer than this to a rectangle's edge may go either way, as corners are snapped."""


@pytest.mark.parametrize("samples", [1, 4])
def test_points_are_squares(samples):
    rng = np.random.default_rng(0)
    centres, sizes = rng.integers(-40, 720, (200, 2)) / 8, rng.integers(4, 80, 200) / 4
    state = pipeline(FLAT, SIZED, colors=ADD, cull_mode=d.CullMode.FRONT_AND_BACK, **POINTS)
    found = render([draw_pixels(state, centres, sizes[:, None])], *SIZE, samples=samples)
    for plane, at in zip(found.reshape(samples, 70, 80, 4), SAMPLE_POSITIONS[samples], strict=True):
        pairs = zip(centres + 0.5 - at, sizes, strict=True)
        assert_array_equal(plane[..., 0], sum(s * square(c, s, *SIZE) for c, s in pairs))


@pytest.mark.parametrize(("given", "size"), [(0.01, 1), (-3, 1), (1e9, 512), (np.inf, 512)])
def test_point_sizes_are_clamped(given, size):
    command = draw_pixels(pipeline(FLAT, SIZED, **POINTS), (300.25, 1.25), (given, 1, 1, 1))
    assert_array_equal(render([command], 600, 3)[..., 1], square((300.25, 1.25), size, 600, 3))


def test_what_a_points_fragments_read():
    shader = fragment("color = vec4(gl_PointCoord, perspective.y, gl_FrontFacing);")
    state = pipeline(shader, SIZED, front_face=d.FrontFace.CLOCKWISE, **POINTS)
    found = render([draw_pixels(state, (60.25, 30), (20, 0.1, 0, 0), w=4)], *SIZE)
    y, x = np.mgrid[:70, :80] + 0.5
    wanted = np.broadcast_arrays(0.5 + (x - 60.25) / 20, 0.5 + (y - 30) / 20, 0.1, 1)
    inside = square((60.25, 30), 20, *SIZE)
    assert_allclose(found, np.stack(wanted, -1) * inside[..., None], atol=1e-6)


def test_a_point_is_clipped_by_its_centre():
    state = pipeline(FLAT, SIZED, **POINTS)
    outside = [(1.01, 0, 0, 1), (0, -1.01, 0, 1), (0, 0, -0.1, 1), (0, 0, 1.1, 1), (0, 0, 0, -1)]
    outside += [(0, 0, 0, 0), (np.nan, 0, 0, 1), (0, 0, 0, np.inf)]
    assert not render([draw(state, outside, 8)]).any()
    assert_array_equal(
        render([draw(state, (3, 0, 3, 3), 8)])[..., 0] / 8, square((64, 32), 8, 64, 64)
    )


def check_lines(found, lines, width, weights):
    depths = np.array([along_line(*line, width, *SIZE)[1] for line in lines])
    sure = (abs(depths) > MARGIN).all(0)
    assert sure.mean() > 0.6
    assert_array_equal(found[sure], np.tensordot(weights, 1 * (depths > 0), 1)[sure])


@pytest.mark.parametrize("width", [1, 2.5, 17])
def test_lines_are_rectangles(width):
    rng = np.random.default_rng(1)
    lines, weights = random_triangles(rng, 50, *SIZE, 40)[:, :2], rng.integers(1, 999, (50, 2))
    state = pipeline(colors=ADD, cull_mode=d.CullMode.FRONT_AND_BACK, **LINES)
    command = draw_pixels(state, lines, weights.reshape(-1, 1), dynamic={"line_width": width})
    check_lines(render([command], *SIZE)[..., 0], lines, width, weights[:, 0])


@pytest.mark.parametrize("z", [(0.1, 0.9), (-0.5, 0.8), (1.7, -0.4), (1, 1)])
def test_a_lines_varyings_before_and_after_clipping(z):
    ends, w, values = [(5, 8), (75, 60)], np.array([1, 4]), np.array([10, 50])
    always = {"depth_test": True, "depth_write": True, "depth_compare": d.CompareOp.ALWAYS}
    state = pipeline(INTERPOLATIONS, **always, **LINES)
    command = draw_pixels(state, ends, values[:, None], z, w=w, dynamic={"line_width": 6})
    depth = d.Image("D32_SFLOAT", *SIZE)
    found = render([command], *SIZE, depth=attach(depth))
    t, inside = along_line(*ends, 6, *SIZE)
    b = np.stack([1 - t, t], -1)
    wanted = [10 + 0 * t, b @ (values / w) / (b @ (1 / w)), b @ values, b @ (1 / w)]
    room = np.minimum(b @ z, 1 - b @ z) if z[0] != z[1] else 1
    sure = (inside > MARGIN) & (room > 1e-3)
    assert sure.sum() > 200
    assert_allclose(found[sure], np.stack(wanted, -1)[sure], rtol=2e-3)
    assert_allclose(depth.texels()[sure], (b @ z)[sure], atol=1e-3)
    assert not found[(inside < -MARGIN) | (room < -1e-3)].any()


@pytest.mark.parametrize("far", [(1e6, 0, 0, 1), (1e30, 0, 0, 1), (1, 0, 0, 0), (3, 0, 0, -1)])
def test_a_line_to_far_away_or_behind_the_eye(far):
    for ends in ([(0, 0, 0, 1), far], [far, (0, 0, 0, 1)]):
        found = render([draw(pipeline(colors=ADD, **LINES), ends)], 8, 3)[..., 0]
        assert_array_equal(found, np.outer([0, 1, 0], np.arange(8) >= 4))


@pytest.mark.parametrize(
    "state", [POINTS, LINES, {"polygon_mode": d.PolygonMode.LINE}], ids=["points", "lines", "edges"]
)
def test_odd_positions_harm_no_other_primitive(state):
    odd = [np.nan, np.inf, -np.inf, 0, 3e38, -3e38, 1e-45, 1e-30, 1, -1, 0.5]
    positions = np.random.default_rng(2).choice(odd, (500, 6, 4))
    values = np.zeros((500, 6, 4))
    positions[::7], values[::7] = [(0, 0, 0, 1), (0.5, 0.2, 0, 1), (0, 1, 0, 1)] * 2, 1
    state = pipeline(colors=ADD, **state)
    alone = render([draw(state, positions[0])], 15, 15)
    assert alone.any()
    assert_array_equal(render([draw(state, positions, values.reshape(-1, 4))], 15, 15), 72 * alone)


FACES = fragment("color = vec4(constant.x, gl_FrontFacing, gl_PrimitiveID, 1);")


@pytest.mark.parametrize(
    ("cull", "front"),
    [
        (d.CullMode.NONE, d.FrontFace.COUNTER_CLOCKWISE),
        (d.CullMode.BACK, d.FrontFace.COUNTER_CLOCKWISE),
        (d.CullMode.FRONT, d.FrontFace.CLOCKWISE),
    ],
)
@pytest.mark.parametrize("mode", [d.PolygonMode.LINE, d.PolygonMode.POINT])
def test_polygon_modes(mode, cull, front):
    triangles = random_triangles(np.random.default_rng(3), 20, *SIZE, 25)
    triangles[0] = (8, 8.25), (16, 8.25), (32, 8.25)  # with no area, it faces backwards
    areas = np.array([signed_area(each) for each in triangles])
    faces = areas < 0 if front == d.FrontFace.CLOCKWISE else areas > 0
    kept = np.where(faces, cull != d.CullMode.FRONT, cull != d.CullMode.BACK)
    state = pipeline(FACES, colors=ADD, polygon_mode=mode, cull_mode=cull, front_face=front)
    found = render([draw_pixels(state, triangles, np.arange(60)[:, None])], *SIZE)
    edges = np.stack([triangles, np.roll(triangles, -1, 1)], 2).reshape(-1, 2, 2)
    for channel, values in enumerate([3 * np.arange(20), faces, np.arange(20), 1]):
        weights = np.repeat(1.0 * values * kept, 3)
        if mode == d.PolygonMode.LINE:
            check_lines(found[..., channel], edges, 1, weights)
        else:
            squares = [square(start, 1, *SIZE) for start, _ in edges]
            assert_array_equal(found[..., channel], np.tensordot(weights, squares, 1))


def test_a_wide_line_ends_at_the_viewport():
    dynamic = d.DynamicState(viewports=(d.Viewport(0, 16, 64, 8),), line_width=32)
    found = render([draw(pipeline(**LINES), [(-1, 0, 0, 1), (1, 0, 0, 1)], dynamic=dynamic)])
    assert np.flatnonzero(found.any(axis=(1, 2))).tolist() == list(range(16, 24))


def test_a_flipped_viewport_turns_outlines_round():
    state = pipeline(FACES, polygon_mode=d.PolygonMode.LINE)
    corners = [(-0.5, -0.5, 0, 1), (0, 0.5, 0, 1), (0.5, -0.4, 0, 1)]
    for viewport, front in [(d.Viewport(0, 0, 64, 64), 1), (d.Viewport(0, 64, 64, -64), 0)]:
        found = render([draw(state, corners, dynamic=d.DynamicState(viewports=(viewport,)))])
        assert set(found[found[..., 3] == 1, 1]) == {front}


@pytest.mark.parametrize(
    ("state", "bias"),
    [({"polygon_mode": mode}, 4 / 128) for mode in d.PolygonMode] + [(LINES, 0), (POINTS, 0)],
)
def test_only_polygons_are_biased_and_by_their_own_slope(state, bias):
    corners = np.array([(10.5, 10.5), (50.5, 10.5), (10.5, 60.5)])
    shader = fragment("color = vec4(gl_FragCoord.z, 1, 0, 0);")
    state = pipeline(shader, depth_test=True, depth_write=True, depth_bias=True, **state)
    dynamic, depth = {"depth_bias": d.DepthBias(slope=4)}, d.Image("D32_SFLOAT", *SIZE)
    command = draw_pixels(state, corners, z=corners[:, 0] / 128, dynamic=dynamic)
    found = render([command], *SIZE, depth=attach(depth, (1.0,)))[10]
    [x] = np.nonzero(found[:, 1])
    assert len(x) >= 2
    for each in (found[x, 0], depth.texels()[10, x]):
        assert_allclose(each, (x + 0.5) / 128 + bias, atol=1e-6)
