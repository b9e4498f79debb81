"""Multisampling: coverage, interpolation, masks and resolves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kazanpy import device as d
from tests.drawing import (
    ADD,
    FLAT,
    RGBA32,
    SAMPLE_POSITIONS,
    SCREEN,
    VERTEX,
    attach,
    covered_samples,
    draw,
    draw_pixels,
    fragment,
    per_triangle,
    pipeline,
    random_triangles,
    render,
    shrink_arena,
)

COUNTS = [2, 4, 8]
SIZE = 70, 21
TRIANGLE = np.array([(1.25, 0.5), (69, 7.75), (20.5, 20)])
Y, X = np.mgrid[: SIZE[1], : SIZE[0]]
PIXEL = np.stack([X, Y], -1)


def located(state, samples, **options):
    """Draws TRIANGLE with each corner's own position as its value."""
    command = draw_pixels(state, TRIANGLE, np.tile(TRIANGLE, 2), **options)
    return render([command], *SIZE, samples=samples).reshape(samples, *X.shape, 4)


def bits(inside):
    return np.tensordot(1 << np.arange(len(inside)), inside, 1)


@pytest.mark.parametrize("samples", COUNTS)
def test_coverage_is_exact(samples):
    rng = np.random.default_rng(samples)
    for reach, grid in [(0.8, 256), (4, 16), (40, 256), (3000, 16)]:
        triangles = random_triangles(rng, 150, *SIZE, reach, grid)
        total, last = np.zeros((2, samples, *X.shape))
        for number, triangle in enumerate(triangles):
            inside = covered_samples(triangle, *SIZE, samples)
            total[inside] += number
            last[inside] = number
        for state, wanted in [(pipeline(colors=ADD), total), (pipeline(), last)]:
            command = draw_pixels(state, triangles, per_triangle(np.arange(150)))
            assert_array_equal(render([command], *SIZE, samples=samples)[..., 0], wanted)


@pytest.mark.parametrize("discard", ["", "if (constant.x < 0) discard;"], ids=["early", "late"])
def test_each_sample_has_its_own_depth(discard):
    depth = d.Image("D32_SFLOAT", *SIZE, samples=8)
    state = pipeline(fragment(f"color = constant; {discard}"), depth_test=True, depth_write=True)
    slopes = np.array([1 / 128, 1 / 64])
    command = draw_pixels(state, TRIANGLE, z=TRIANGLE @ slopes)
    render([command], *SIZE, samples=8, depth=attach(depth, (1.0,)))
    z = np.array([(PIXEL + at) @ slopes for at in SAMPLE_POSITIONS[8]])
    assert_allclose(depth.texels(), np.where(covered_samples(TRIANGLE, *SIZE, 8), z, 1), atol=1e-6)


def qualified(qualifier, body):
    shader = fragment(body).replace("1) in vec4", f"1) {qualifier} in vec4")
    return pipeline(shader, VERTEX.replace("1) out vec4", f"1) {qualifier} out vec4"))


@pytest.mark.parametrize("samples", COUNTS)
def test_a_centroid_is_in_both_the_pixel_and_the_triangle(samples):
    found = located(qualified("centroid", "color = vec4(perspective.xy, linear.xy);"), samples)
    inside = covered_samples(TRIANGLE, *SIZE, samples)
    offsets = (found - np.tile(PIXEL, 2))[inside]
    assert_allclose(offsets[:, 2:], 0.5, atol=1e-4)
    assert (abs(offsets[:, :2] - 0.5) < 0.5).all()
    points = np.insert(found[inside][:, :2], 2, 1, axis=1)
    assert (points @ np.linalg.inv(np.insert(TRIANGLE, 2, 1, axis=1))).min() > -1e-5


@pytest.mark.parametrize("samples", [1, *COUNTS])
def test_sample_shading(samples):
    inside, at = covered_samples(TRIANGLE, *SIZE, samples), np.array(SAMPLE_POSITIONS[samples])
    points, numbers = PIXEL + at[:, None, None], np.arange(samples)
    found = located(qualified("sample", "color = vec4(perspective.xy, gl_FragCoord.xy);"), samples)
    assert_allclose(found[inside], np.tile(points, 2)[inside], atol=1e-4)
    body = "color = vec4(gl_SamplePosition, gl_SampleID, gl_SampleMaskIn[0] * dFdx(linear.x));"
    wanted = np.column_stack([at, numbers, 1 << numbers])[:, None, None] * inside[..., None]
    assert_allclose(located(pipeline(fragment(body)), samples), wanted, rtol=1e-4)


@pytest.mark.parametrize(("share", "least"), [(0.0, 1), (0.5, 2), (1.0, 4)])
def test_the_least_share_of_samples_to_shade(share, least):
    shader = fragment("atomicAdd(count, 1);", "layout(binding = 0) buffer B { int count; };")
    count = np.zeros(1, np.int32)
    command = draw(
        pipeline(shader, sample_shading=share), SCREEN, bindings={(0, 0): [d.Buffer(count)]}
    )
    render([command], 5, 5, samples=4)
    assert 25 * least <= count[0] <= (100 if share else 25)


@pytest.mark.parametrize("samples", [1, 4])
def test_interpolation_functions(samples):
    inside, at = covered_samples(TRIANGLE, *SIZE, samples), np.array(SAMPLE_POSITIONS[samples])
    body = f"""color.xy = interpolateAtSample(perspective, int(gl_FragCoord.x) % {samples}).xy;
        color.z = interpolateAtOffset(linear.y, vec2(0.25, -0.125 * (int(gl_FragCoord.x) % 3)));
        color.w = interpolateAtCentroid(perspective).x;"""
    # Not from the cache, since the test of every instruction watches pipelines being made.
    found = located(pipeline.__wrapped__(fragment(body)), samples)
    centroids = located(qualified("centroid", "color = vec4(perspective.xy, linear.xy);"), samples)
    wanted = np.dstack([PIXEL + at[X % samples], Y + 0.5 - X % 3 / 8])
    assert_allclose((found[..., :3] - wanted)[inside], 0, atol=1e-4)
    assert_array_equal(found[..., 3], centroids[..., 0])


@pytest.mark.parametrize("mask", [0xFFFFFFFF, 0b10110101, 0])
def test_sample_masks(mask):
    body = "color = vec4(gl_SampleMaskIn[0]); gl_SampleMask[0] = 37 * int(gl_FragCoord.x);"
    numbers = np.arange(8)[:, None, None]
    inside = covered_samples(TRIANGLE, *SIZE, 8) & (mask >> numbers & 1 == 1)
    found = located(pipeline(fragment(body), sample_mask=mask), 8)
    assert_array_equal(found[..., 0], bits(inside) * inside * (37 * X >> numbers & 1))


def test_a_sample_obeys_only_its_own_bit_of_the_mask():
    body = "color = vec4(1); gl_SampleMask[0] = gl_SampleID == 2 ? 11 : 15;"
    found = render([draw(pipeline(fragment(body)), SCREEN)], 5, 5, samples=4)
    assert (found.T == [1, 1, 0, 1]).all()


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("first", [False, True], ids=["hidden before", "hidden after"])
def test_the_mask_that_a_shader_reads_has_hidden_samples(first, early):
    head = "layout(early_fragment_tests) in;" * early
    tested = {"depth_test": True, "depth_write": True}
    reading = pipeline(fragment("color = vec4(gl_SampleMaskIn[0]);", head), **tested)
    draws = [draw_pixels(pipeline(**tested), TRIANGLE, 0, 0.25)]
    draws.insert(first, draw(reading, np.add(SCREEN, (0, 0, 0.5, 0))))
    depth = attach(d.Image("D32_SFLOAT", *SIZE, samples=4), (1.0,))
    seen = ~covered_samples(TRIANGLE, *SIZE, 4)
    wanted = seen * 15
    assert_array_equal(render(draws, *SIZE, samples=4, depth=depth)[..., 0], wanted)


@pytest.mark.parametrize("value", ["perspective", "interpolateAtCentroid(linear)"])
def test_a_centroid_does_not_depend_on_what_is_drawn_later(value):
    """If it did, it would depend on where rounds end, and so on the number of threads."""
    state = qualified("centroid", f"color = {value};")
    under = draw_pixels(state, TRIANGLE, np.tile(TRIANGLE, 2))
    over = TRIANGLE[::-1] * (-1, 1) + (70, 0)
    alone = render([under], *SIZE, samples=4)
    both = render([under, draw_pixels(pipeline(), over, 0)], *SIZE, samples=4)
    assert_array_equal(both, alone * ~covered_samples(over, *SIZE, 4)[..., None])


@pytest.mark.parametrize("samples", [1, 4, 8])
def test_alpha_to_coverage_and_to_one(samples):
    shader = fragment("color = vec4(1, 1, 1, (gl_FragCoord.x - 8.5) / 16);")
    tested = {"depth_test": True, "depth_write": True}
    state = pipeline(shader, alpha_to_coverage=True, alpha_to_one=True, **tested)
    depth = d.Image("D32_SFLOAT", 32, 1, samples=samples)
    found = render([draw(state, SCREEN)], 32, 1, samples=samples, depth=attach(depth, (1.0,)))
    found = found.reshape(samples, 32, 4)
    share, alpha = found[..., 0].mean(0), np.clip((np.arange(32) - 8) / 16, 0, 1)
    assert abs(share - alpha).max() <= 0.5 / samples
    assert_array_equal(found[..., 3], found[..., 0])
    assert_array_equal(1 - depth.texels().reshape(samples, 32), found[..., 0])


def test_alpha_to_one_is_for_the_first_output_only():
    shader = fragment("color = other = constant;", "layout(location = 1) out vec4 other;")
    images = [d.Image(RGBA32, 2, 2, samples=2) for _ in range(2)]
    command = draw(pipeline(shader, alpha_to_one=True), SCREEN, 0.25)
    d.submit([d.RenderPass(colors=[attach(each) for each in images], draws=[command])])
    assert [set(each.texels()[..., 3].flat) for each in images] == [{1}, {0.25}]


@pytest.mark.parametrize(
    ("format", "samples", "tolerance"),
    [
        ("R8G8B8A8_UNORM", 2, 0.501 / 255),
        ("B8G8R8A8_UNORM", 8, 0.501 / 255),
        ("R8_UNORM", 4, 0.501 / 255),
        ("R8G8B8A8_SNORM", 4, 0.501 / 127),
        ("R8G8B8A8_SRGB", 4, 0.005),
        ("A2B10G10R10_UNORM_PACK32", 4, 0.501 / 3),
        ("R16G16B16A16_SFLOAT", 8, 2**-11),
        (RGBA32, 4, 2e-7),
    ],
)
def test_colours_resolve_to_their_linear_average(format, samples, tolerance):
    image, resolved = d.Image(format, *SIZE, samples=samples), d.Image(format, *SIZE)
    image.write(np.random.default_rng(0).uniform(-0.5, 1.2, (samples, *X.shape, 4)).clip(-1, 1))
    before, area = image.read(), d.Rect(3, 2, 65, 17)
    d.submit([d.RenderPass(colors=[attach(image, resolve=resolved.view())], area=area)])
    assert_array_equal(image.read(), before)
    assert_allclose(resolved.read()[2:19, 3:68], before.mean(0)[2:19, 3:68], atol=tolerance)
    resolved.texels()[2:19, 3:68] = 0
    assert not resolved.texels().any()


REDUCTIONS = {
    None: lambda values: values[0],
    d.ResolveMode.SAMPLE_ZERO: lambda values: values[0],
    d.ResolveMode.MIN: lambda values: values.min(0),
    d.ResolveMode.MAX: lambda values: values.max(0),
    d.ResolveMode.AVERAGE: lambda values: values.mean(0),
}


@pytest.mark.parametrize("mode", [None, d.ResolveMode.MIN, d.ResolveMode.MAX])
@pytest.mark.parametrize("format", ["R32_UINT", "R16G16_SINT"])
def test_integers_resolve(format, mode):
    image, resolved = d.Image(format, *SIZE, samples=4), d.Image(format, *SIZE)
    image.texels()[...] = np.random.default_rng(1).integers(0, 1 << 32, image.texels().shape)
    d.submit([d.RenderPass(colors=[attach(image, resolve=resolved.view(), resolve_mode=mode)])])
    assert_array_equal(resolved.texels(), REDUCTIONS[mode](image.texels()))


@pytest.mark.parametrize("mode", REDUCTIONS)
@pytest.mark.parametrize("format", ["D24_UNORM_S8_UINT", "D32_SFLOAT_S8_UINT"])
def test_depth_and_stencil_resolve(format, mode):
    image, resolved = d.Image(format, *SIZE, samples=4), d.Image(format, *SIZE)
    rng, other = np.random.default_rng(2), None if mode == d.ResolveMode.AVERAGE else mode
    image.write(rng.random((4, *X.shape)))
    image.texels(stencil=True)[...] = rng.integers(0, 256, (4, *X.shape))
    depth, stencil = (attach(image, resolve=resolved.view(), resolve_mode=m) for m in (mode, other))
    d.submit([d.RenderPass(depth=depth, stencil=stencil)])
    assert_allclose(resolved.read()[..., 0], REDUCTIONS[mode](image.read()[..., 0]), atol=2e-7)
    assert_array_equal(resolved.texels(stencil=True), REDUCTIONS[other](image.texels(stencil=True)))


def test_samples_stencil_and_queries_last_through_several_rounds(monkeypatch):
    rounds = shrink_arena(monkeypatch, 1 << 22, 1 << 12)
    triangles = random_triangles(np.random.default_rng(3), 40, 60, 21, 15)
    count, query = d.StencilOps(pass_op=d.StencilOp.INCREMENT_AND_WRAP), np.zeros(1, np.uint64)
    state = pipeline(FLAT, colors=ADD, stencil_test=True, stencil_front=count, stencil_back=count)
    draws = [draw_pixels(state, each, query=d.Buffer(query)) for each in triangles]
    resolved = [d.Image(format, 200, 21) for format in (RGBA32, "S8_UINT")]
    color, stencil = (
        attach(
            d.Image(each.format, 200, 21, samples=4),
            (1, 1, 1, 1),
            store=d.StoreOp.DONT_CARE,
            resolve=each.view(),
        )
        for each in resolved
    )
    d.submit([d.RenderPass(colors=[color], stencil=stencil, draws=draws)])
    total = sum(covered_samples(each, 200, 21, 4) for each in triangles)
    assert len(rounds) > 2
    assert_array_equal(resolved[0].texels()[..., 0], 1 + total.mean(0))
    assert_array_equal(resolved[1].texels(), 1 + total[0])
    assert query[0] == total.sum()
