"""Coverage, against exact integer arithmetic; and clipping, against homogeneous rasterization."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kazanpy import device as d
from kazanpy.raster.state.screen import GUARD_BAND
from tests.drawing import (
    ADD,
    INTERPOLATIONS,
    RGBA32,
    SCREEN,
    SMOOTH,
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
    signed_area,
    within,
)


def slivers(rng, count, width, height):
    triangles = random_triangles(rng, count, width, height, 150, grid=2)
    triangles[:, 2] = triangles[:, 1] + rng.integers(-40, 41, (count, 2)) / 256
    return triangles


def guard_band(rng, count, width, height):
    """One edge crosses the target, from far away on both sides."""
    through = rng.uniform(0, (width, height), (count, 2))
    along = rng.uniform(GUARD_BAND[0], -GUARD_BAND[0], (count, 2)) * 0.98
    third = rng.uniform(*GUARD_BAND, (count, 2))
    return np.round(np.stack([through - along, through + along, third], 1) * 256) / 256


KINDS = {
    "tiny": lambda *a: random_triangles(*a, 1.2),
    "on centres": lambda *a: random_triangles(*a, 5, grid=2),
    "medium": lambda *a: random_triangles(*a, 40),
    "huge": lambda *a: random_triangles(*a, 3000),
    "sliver": slivers,
    "guard band": guard_band,
}


def summed(triangles, weights, width, height):
    return sum(w * covered(t, width, height) for t, w in zip(triangles, weights, strict=True))


@pytest.mark.parametrize("size", [(1, 1), (3, 70), (64, 64), (131, 67)], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_coverage_is_exact(kind, size):
    rng = np.random.default_rng([*size, len(kind)])
    triangles, weights = KINDS[kind](rng, 400, *size), rng.integers(1, 1 << 14, 400)
    found = render([draw_pixels(pipeline(colors=ADD), triangles, per_triangle(weights))], *size)
    assert_array_equal(found[..., 0], summed(triangles, weights, *size))

    last = np.zeros(size[::-1])
    for triangle, weight in zip(triangles, weights, strict=True):
        last[covered(triangle, *size)] = weight
    found = render([draw_pixels(pipeline(), triangles, per_triangle(weights))], *size)
    assert_array_equal(found[..., 0], last)


@pytest.mark.parametrize("size", [(16384, 3), (3, 16384)], ids=str)
def test_coverage_is_exact_across_the_whole_guard_band(size):
    rng = np.random.default_rng(3)
    triangles = rng.integers(GUARD_BAND[0] * 256, GUARD_BAND[1] * 256, (60, 3, 2)) / 256
    found = render([draw_pixels(pipeline(colors=ADD), triangles)], *size)
    assert_array_equal(found[..., 0], summed(triangles, [1] * 60, *size))


def test_positions_snap_to_the_nearest_subpixel():
    rng = np.random.default_rng(4)
    triangles = random_triangles(rng, 300, 40, 40, 5, grid=2)
    moved = triangles + rng.uniform(-0.45, 0.45, triangles.shape) / 256
    found = render([draw_pixels(pipeline(colors=ADD), moved)], 40, 40)
    assert_array_equal(found[..., 0], summed(triangles, [1] * 300, 40, 40))


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("clears", [False, True])
def test_scissor_and_render_area(seed, clears):
    rng, size = np.random.default_rng(seed), (270, 150)

    def rect():
        (x, right), (y, bottom) = (sorted(rng.integers(0, n + 1, 2).tolist()) for n in size)
        return d.Rect(x, y, right - x, bottom - y)

    area, image = rect(), d.Image(RGBA32, *size)
    image.texels()[...] = 100
    expected, draws = np.where(within(area, *size) & clears, 50, 100), []
    for scissor in (rect(), rect(), d.Rect(0, 0, 2**31 - 1, 2**31 - 1), d.Rect(500, 9, 9, 9)):
        triangles = random_triangles(rng, 10, *size, 200)
        draws.append(draw_pixels(pipeline(colors=ADD), triangles, scissor=scissor))
        allowed = within(area, *size) & within(scissor, *size)
        expected += summed(triangles, [1] * 10, *size) * allowed
    color = attach(image, (50,) * 4 if clears else None)
    d.submit([d.RenderPass(colors=[color], draws=draws, area=area)])
    assert_array_equal(image.texels()[..., 0], expected)


@pytest.mark.parametrize("front", d.FrontFace)
@pytest.mark.parametrize("mode", d.CullMode)
def test_culling_and_front_facing(mode, front):
    triangles = random_triangles(np.random.default_rng(5), 100, 64, 64, 20)
    shader = fragment("color = vec4(gl_FrontFacing, !gl_FrontFacing, 0, 0);")
    state = pipeline(shader, colors=ADD, cull_mode=mode, front_face=front)
    found = render([draw_pixels(state, triangles)])
    faces = np.array([(signed_area(t) > 0) != (front == d.FrontFace.CLOCKWISE) for t in triangles])
    for channel, (facing, bit) in enumerate([(faces, d.CullMode.FRONT), (~faces, d.CullMode.BACK)]):
        assert_array_equal(
            found[..., channel], summed(triangles, facing * (not mode & bit), 64, 64)
        )


def test_a_negative_viewport_height_flips_the_picture_and_the_winding():
    corners = np.array([(-0.9, -0.8, 0, 1), (-0.3, 0.7, 0, 1), (0.8, 0.1, 0, 1)])
    flipped = d.DynamicState(viewports=(d.Viewport(0, 64, 64, -64),))
    state = pipeline(cull_mode=d.CullMode.BACK)
    upright = render([draw(state, corners)])
    assert_array_equal(upright[..., 0], covered(32 * corners[:, :2] + 32, 64, 64))
    assert not render([draw(state, corners, dynamic=flipped)]).any()
    assert_array_equal(render([draw(state, corners[::-1], dynamic=flipped)]), upright[::-1])


def test_nothing_is_drawn_outside_the_viewport():
    dynamic = d.DynamicState(viewports=(d.Viewport(10.25, 20.75, 30.5, 7, 0.75, 0.25),))
    corners = [(-9, -9, 0.25, 1), (30, -9, 0.25, 1), (-9, 30, 0.25, 1)]
    found = render([draw(pipeline(fragment("color = gl_FragCoord;")), corners, dynamic=dynamic)])
    y, x = np.mgrid[:64, :64] + 0.5
    expected = np.stack(np.broadcast_arrays(x, y, 0.625, 1), -1)
    assert_array_equal(found, expected * within(d.Rect(10, 21, 31, 7), 64, 64)[..., None])


@pytest.mark.parametrize("seed", range(12))
def test_a_closed_mesh_round_the_eye_is_watertight(seed):
    """Its triangles go behind the eye and out of the guard band, and each ray meets just one."""
    rng = np.random.default_rng(seed)
    faces = np.array([np.diag([x, y, z]) for x in (1, -1) for y in (1, -1) for z in (1, -1)], float)
    for _ in range(seed % 3):
        a, b, c = faces.transpose(1, 0, 2)
        ab, bc, ca = (a + b) / 2, (b + c) / 2, (c + a) / 2
        parts = [(a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca)]
        faces = np.concatenate([np.stack(part, 1) for part in parts])
    rotation, zoom = np.linalg.qr(rng.normal(size=(3, 3)))[0], (1, 300)[seed % 2]
    x, y, w = ((faces[..., None] * rotation).sum(-2) + rng.uniform(-0.2, 0.2, 3)).reshape(-1, 3).T
    positions = np.stack([zoom * x, zoom * y, w - 0.01, w], -1)
    assert_array_equal(render([draw(pipeline(colors=ADD), positions)], 301, 203), 1)


@pytest.mark.parametrize("seed", range(10))
def test_clipped_triangles_match_homogeneous_rasterization(seed):
    rng, checked = np.random.default_rng(seed), 0
    for _ in range(60):
        positions = rng.uniform((-2, -2, -0.5, -1), (2, 2, 1.5, 2), (3, 4)).astype(np.float32)
        values = rng.uniform(1, 2, 3)
        state = pipeline(INTERPOLATIONS, cull_mode=d.CullMode.BACK)
        front = np.linalg.det(positions[:, [0, 1, 3]]) < 0
        found = render([draw(state, positions, values[:, None])])
        b = homogeneous_weights(positions, 64, 64)
        depth = b @ positions[:, 2]
        bounds = np.dstack([b, depth, 1 - depth])
        # Each is linear on the screen, so this is a distance in pixels.
        margin = (bounds / np.hypot(*np.gradient(bounds, axis=(0, 1)))).min(-1)
        inside = (margin > 0.02) & front
        assert not found[(margin < -0.02) | ~front].any()
        assert_allclose(found[inside][:, 0], values[0], rtol=1e-6)
        # Both are linear on the screen too, and snapping moves them by about a subpixel.
        over_w = [found[..., 3], found[..., 1] * found[..., 3]]
        for value, wanted in zip(over_w, [b.sum(-1), b @ values], strict=True):
            error = 1e-4 * wanted + np.hypot(*np.gradient(wanted)) / 128
            assert (abs(value - wanted) <= error)[inside].all()
        checked += inside.sum()
    assert checked > 1000


@pytest.mark.parametrize("colors", [(), ADD], ids=["opaque", "blended"])
def test_derivatives_on_tiny_triangles_are_their_own(colors):
    rng = np.random.default_rng(6)
    triangles = random_triangles(rng, 1500, 70, 40, 1.5, grid=4)
    slopes = rng.integers(-8, 9, (1500, 2))
    values = ((triangles - triangles[:, :1]) * slopes[:, None]).sum(-1).reshape(-1, 1)
    shader = fragment("color = vec4(dFdx(linear.x), dFdy(linear.x), dFdx(gl_FragCoord.x), 1);")
    found = render([draw_pixels(pipeline(shader, colors=colors), triangles, values)], 70, 40)
    expected = np.zeros((40, 70, 4))
    for triangle, slope in zip(triangles, slopes, strict=True):
        mask = covered(triangle, 70, 40)
        expected[mask] = expected[mask] * bool(colors) + (*slope, 1, 1)
    assert_allclose(found, expected, atol=2e-3)


def test_a_value_that_all_corners_share_is_exact():
    corners = np.array(SCREEN) * np.array([[1], [7], [0.3]])
    assert_array_equal(render([draw(pipeline(SMOOTH), corners, 0.1)]), np.float32(0.1))


def test_depth_keeps_its_slope_in_the_helpers_outside_a_triangle():
    triangle = [(4.25, 4.25), (5.25, 4.25), (4.25, 5.25)]
    shader = fragment("color = vec4(dFdx(gl_FragCoord.z), dFdy(gl_FragCoord.z), 0, 1);")
    found = render([draw_pixels(pipeline(shader), triangle, z=[0.5, 0.625, 0.25])], 8, 8)
    assert_allclose(found[4, 4], (0.125, -0.25, 0, 1), atol=1e-6)
