"""Depth tests, blending, write masks and attachment formats."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kazanpy import device as d
from tests.drawing import (
    FLAT,
    RGBA32,
    SCREEN,
    attach,
    covered,
    draw,
    draw_pixels,
    fragment,
    pipeline,
    random_triangles,
    render,
)

WIDTH, HEIGHT = 70, 9
TRIANGLE = [(-3, -2), (90, 1), (2, 13)]
INSIDE = covered(TRIANGLE, WIDTH, HEIGHT)

COMPARISONS = [
    lambda new, old: old < 0,
    *(operator.lt, operator.eq, operator.le, operator.gt, operator.ne, operator.ge),
    lambda new, old: old >= 0,
]
DEPTH_STEPS = {"D32_SFLOAT": 1, "D16_UNORM": 2**16 - 1, "X8_D24_UNORM_PACK32": 2**24 - 1}
DEPTH_CASES = [("D32_SFLOAT", op) for op in d.CompareOp] + [
    (format, op)
    for format in ("D16_UNORM", "X8_D24_UNORM_PACK32")
    for op in (d.CompareOp.LESS, d.CompareOp.EQUAL)
]


@pytest.mark.parametrize(("format", "op"), DEPTH_CASES)
def test_depth_comparisons(format, op):
    depth, steps = d.Image(format, WIDTH, HEIGHT), DEPTH_STEPS[format]
    new, step = (np.float32(0.25), 2.0**-25) if steps == 1 else (round(0.25 * steps), 1)
    depth.texels()[...] = new + step * np.random.default_rng(0).integers(-1, 2, (HEIGHT, WIDTH))
    old = depth.texels().copy()
    state = pipeline(depth_test=True, depth_write=True, depth_compare=op)
    found = render([draw_pixels(state, TRIANGLE, z=0.25)], WIDTH, HEIGHT, depth=attach(depth))
    passes = COMPARISONS[op](new, old) & INSIDE
    assert_array_equal(found[..., 0], passes)
    assert_array_equal(depth.texels(), np.where(passes, new, old))


@pytest.mark.parametrize(("test", "write"), [(False, True), (True, False)])
def test_depth_is_written_only_with_both_switches(test, write):
    depth = d.Image("D32_SFLOAT", 64, 64)
    command = draw(pipeline(depth_test=test, depth_write=write), SCREEN)
    assert_array_equal(render([command], depth=attach(depth, (0.5,))), 1)
    assert_array_equal(depth.texels(), 0.5)


@pytest.mark.parametrize("format", ["D24_UNORM_S8_UINT", "D32_SFLOAT_S8_UINT"])
def test_a_depth_only_pass_leaves_stencil_alone(format):
    depth = d.Image(format, WIDTH, HEIGHT)
    depth.texels(stencil=True)[...] = 77
    depth.write(1.0 + np.zeros((HEIGHT, WIDTH)))
    z = (np.array(TRIANGLE)[:, 0] + 10) / 128
    command = draw_pixels(pipeline(None, depth_test=True, depth_write=True), TRIANGLE, z=z)
    d.submit([d.RenderPass(depth=attach(depth), draws=[command])])
    wanted = np.where(INSIDE, (np.arange(WIDTH) + 10.5) / 128, 1)
    assert_allclose(depth.read()[..., 0], wanted, atol=3e-7)
    assert_array_equal(depth.texels(stencil=True), 77)


def test_depth_is_the_same_before_and_after_the_shader():
    rng = np.random.default_rng(1)
    triangles, z = random_triangles(rng, 60, 130, 70, 50), rng.uniform(-0.2, 1.2, 180)
    copying = fragment("color = constant; gl_FragDepth = gl_FragCoord.z;")
    draws = [
        draw_pixels(pipeline(None, depth_test=True, depth_write=True), triangles, z=z),
        draw_pixels(
            pipeline(copying, depth_test=True, depth_compare=d.CompareOp.EQUAL), triangles, z=z
        ),
    ]
    depth = d.Image("D32_SFLOAT", 130, 70)
    found = render(draws, 130, 70, depth=attach(depth, (1.0,)))
    assert_array_equal(found[..., 0], depth.texels() < 1)


def eight_outputs(types):
    """Each output is the pixel's vec4 in a buffer."""
    outputs = "".join(f"layout(location = {i}) out {t} out{i};" for i, t in enumerate(types))
    writes = "".join(f"out{i} = {t}(value);" for i, t in enumerate(types))
    return f"""{outputs}
    layout(binding = 0) readonly buffer Source {{ vec4 source[]; }};
    void main() {{
        vec4 value = source[int(gl_FragCoord.y) * {WIDTH} + int(gl_FragCoord.x)];
        {writes}
    }}"""


CONSTANTS = (0.25, 1.5, -0.5, 0.625)


def write_all(images, source, colors=(), types=("vec4",) * 8):
    state = pipeline(eight_outputs(types), colors=tuple(colors))
    command = draw_pixels(state, TRIANGLE, bindings={(0, 0): [d.Buffer(np.float32(source))]})
    command.dynamic = d.DynamicState(viewports=command.dynamic.viewports, blend_constants=CONSTANTS)
    d.submit([d.RenderPass(colors=[each and attach(each) for each in images], draws=[command])])


def blended(blend, s, t, limits):
    """The specification's tables, for source s and destination t."""
    s, k = np.clip(s, *limits), np.broadcast_to(np.clip(CONSTANTS, *limits), s.shape)
    saturate = np.where([1, 1, 1, 0], np.minimum(s[..., 3:], 1 - t[..., 3:]), 1)
    plain = [0 * s, s, t, s[..., 3:], t[..., 3:], k, k[..., 3:]]
    factors = [np.clip(f, *limits) for f in (*(g for f in plain for g in (f, 1 - f)), saturate)]

    def apply(op, ours, theirs):
        a, b = s * factors[ours], t * factors[theirs]
        return [a + b, a - b, b - a, np.minimum(s, t), np.maximum(s, t)][op]

    color = apply(blend.color_op, blend.src_color, blend.dst_color)
    alpha = apply(blend.alpha_op, blend.src_alpha, blend.dst_alpha)
    return np.clip(np.where([1, 1, 1, 0], color, alpha), *limits)


def blend_number(i):
    """Numbers 0 to 14 put each factor in each of the four places; 15 has MIN and MAX."""
    a, b, c, e = (d.BlendFactor((i + shift) % 15) for shift in (0, 4, 7, 11))
    color_op, alpha_op = map(d.BlendOp, (i % 3, i // 3 % 3) if i < 15 else (3, 4))
    return d.Blend(
        src_color=a, dst_color=b, src_alpha=c, dst_alpha=e, color_op=color_op, alpha_op=alpha_op
    )


@pytest.mark.parametrize("first", [0, 8])
@pytest.mark.parametrize(
    ("format", "limits", "error"),
    [
        (RGBA32, (-np.inf, np.inf), 1e-5),
        ("B8G8R8A8_UNORM", (0, 1), 0.51 / 255),
        ("R16G16B16A16_SNORM", (-1, 1), 0.6 / 32767),
    ],
)
def test_blend_factors_and_operations(format, limits, error, first):
    rng = np.random.default_rng(first)
    source, stored = rng.uniform(-1.2, 1.2, (2, HEIGHT, WIDTH, 4))
    blends = [blend_number(first + i) for i in range(8)]
    images = [d.Image(format, WIDTH, HEIGHT) for _ in blends]
    for image in images:
        image.write(stored)
    before = images[0].read()
    write_all(images, source, [d.ColorState(blend=blend) for blend in blends])
    for image, blend in zip(images, blends, strict=True):
        wanted = np.where(INSIDE[..., None], blended(blend, source, before, limits), before)
        assert_allclose(image.read(), wanted, atol=error, err_msg=str(blend))


FORMATS = [
    *("R8_UNORM", "R5G6B5_UNORM_PACK16", "B8G8R8A8_SRGB", "A2B10G10R10_UNORM_PACK32"),
    *("B10G11R11_UFLOAT_PACK32", "R16G16B16A16_SFLOAT", "R32G32_SFLOAT", RGBA32),
]


@pytest.mark.parametrize("masks", [[15] * 8, range(1, 9), [0, *range(9, 16)]], ids=str)
def test_formats_and_write_masks(masks):
    source, stored = np.random.default_rng(2).random((2, HEIGHT, WIDTH, 4), np.float32)
    images = [d.Image(format, WIDTH, HEIGHT) for format in FORMATS]
    for image in images:
        image.write(stored)
    write_all(images, source, [d.ColorState(write_mask=d.ColorComponent(m)) for m in masks])
    for image, mask in zip(images, masks, strict=True):
        wanted = d.Image(image.format, WIDTH, HEIGHT)
        wanted.write(np.where(INSIDE[..., None] & (mask >> np.arange(4) & 1 > 0), source, stored))
        if "SRGB" in str(image.format):  # the curve is a polynomial, so near ties go either way
            assert_allclose(image.texels(), wanted.texels().astype(int), atol=1)
            assert (image.texels() == wanted.texels()).mean() > 0.98
        else:
            assert_array_equal(image.texels(), wanted.texels(), err_msg=repr(image))


def test_integer_attachments_do_not_blend_and_gaps_are_skipped():
    source = np.random.default_rng(3).integers(0, 100, (HEIGHT, WIDTH, 4))
    formats = ["R8G8_UINT", None, "R16G16B16A16_SINT", "R32G32B32A32_UINT", "R8_UNORM"]
    images = [format and d.Image(format, WIDTH, HEIGHT) for format in formats]
    for image in filter(None, images):
        image.texels()[...] = 7
    colors = [d.ColorState(blend=blend_number(3))] * 5
    write_all(images, source, colors, ("uvec4", "vec4", "ivec4", "uvec4"))
    for image in filter(None, images[:4]):
        wanted = np.where(INSIDE[..., None], source, 7)
        assert_array_equal(image.texels(), wanted[..., : image.texels().shape[-1]])
    assert_array_equal(images[4].texels(), 7)


def test_an_attachment_without_alpha_blends_as_if_it_were_one():
    blend = d.Blend(src_color=d.BlendFactor.DST_ALPHA, dst_color=d.BlendFactor.ONE_MINUS_DST_ALPHA)
    command = draw(pipeline(FLAT, colors=(d.ColorState(blend=blend),)), SCREEN, 3)
    assert_array_equal(render([command], format="R32_SFLOAT", clear=(5, 5, 5, 0)), 3)
