"""Stencil, depth bounds and bias, queries, and the order of the tests and the shader."""

import itertools
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kazanpy import device as d
from tests.drawing import (
    ADD,
    SCREEN,
    attach,
    covered_samples,
    draw,
    draw_pixels,
    fragment,
    per_triangle,
    pipeline,
    random_triangles,
    render,
    signed_area,
)

OPERATIONS = [
    lambda old, reference: old,
    lambda old, reference: 0,
    lambda old, reference: reference,
    lambda old, reference: np.minimum(old + 1, 255),
    lambda old, reference: np.maximum(old - 1, 0),
    lambda old, reference: 255 - old,
    lambda old, reference: (old + 1) % 256,
    lambda old, reference: (old - 1) % 256,
]
COMPARISONS = [
    lambda new, old: old < 0,
    *(operator.lt, operator.eq, operator.le, operator.gt, operator.ne, operator.ge),
    lambda new, old: old >= 0,
]


@pytest.mark.parametrize("turn", range(8))
def test_every_stencil_operation_in_every_role_on_both_faces(turn):
    faces = [
        d.StencilOps(*(d.StencilOp((n + i) % 8) for i in range(3)), d.CompareOp(n % 8))
        for n in (turn, turn + 3)
    ]
    state = pipeline(
        depth_test=True, stencil_test=True, stencil_front=faces[0], stencil_back=faces[1]
    )
    image = d.Image(("D24_UNORM_S8_UINT", "D32_SFLOAT_S8_UINT")[turn % 2], 256, 2)
    near, old = np.mgrid[:2, :256]
    image.write(near * 1.0)
    for masks, back in itertools.product([(255, 255), (0x3C, 0xA7)], (0, 1)):
        values = d.StencilValues(*masks, 0x59), d.StencilValues(*masks[::-1], 0x1C4)
        dynamic = d.DynamicState(stencil_front=values[0], stencil_back=values[1])
        image.texels(stencil=True)[...] = old
        command = draw(state, SCREEN if back else SCREEN[::-1], dynamic=dynamic)
        found = render([command], 256, 2, depth=attach(image), stencil=attach(image))
        compared, written, reference = values[back]
        passes = COMPARISONS[faces[back].compare_op](reference & compared, old & compared)
        failed, passed, hidden = (OPERATIONS[op](old, reference) for op in faces[back][:3])
        new = np.where(passes, np.where(near, passed, hidden), failed)
        assert_array_equal(image.texels(stencil=True), new & written | old & ~written)
        assert_array_equal(found[..., 0], passes & near)


def test_tests_pass_without_their_attachment():
    never = d.StencilOps(compare_op=d.CompareOp.NEVER)
    state = pipeline(
        depth_test=True,
        depth_compare=d.CompareOp.NEVER,
        depth_bounds=True,
        depth_bias=True,
        stencil_test=True,
        stencil_front=never,
        stencil_back=never,
    )
    assert_array_equal(render([draw(state, SCREEN)]), 1)


@pytest.mark.parametrize("format", ["D16_UNORM", "D32_SFLOAT"])
def test_depth_bounds_are_inclusive_and_come_before_stencil(format):
    depth, stencil = d.Image(format, 6, 1), d.Image("S8_UINT", 6, 1)
    depth.write(np.arange(6)[None] / 5)
    count = d.StencilOps(*[d.StencilOp.INCREMENT_AND_WRAP] * 3)
    state = pipeline(depth_bounds=True, stencil_test=True, stencil_front=count, stencil_back=count)
    for bounds, wanted in [((0, 0.5), [1, 1, 1, 0, 0, 0]), ((0.7, 1), [0, 0, 0, 0, 1, 1])]:
        command = draw(state, SCREEN, dynamic=d.DynamicState(depth_bounds=bounds))
        found = render([command], 6, 1, depth=attach(depth), stencil=attach(stencil, (0,)))
        assert_array_equal(found[0, :, 0], wanted)
        assert_array_equal(stencil.texels()[0], wanted)


@pytest.mark.parametrize(
    ("format", "unit"),
    [("D16_UNORM", 2**-16), ("X8_D24_UNORM_PACK32", 2**-24), ("D32_SFLOAT", 2**-24)],
)
def test_depth_bias(format, unit):
    corners = np.array([(0, 0), (128, 0), (0, 128)])
    state = pipeline(None, depth_test=True, depth_write=True, depth_bias=True)
    cases = {(1000, 0, 0): 1000 * unit, (-500, 0, 8): 8 / 256 - 500 * unit}
    cases |= {(0, 0.01, 8): 0.01, (0, -0.01, -8): -0.01, (0, -0.01, 8): 8 / 256}
    for bias, wanted in cases.items():
        depth, dynamic = d.Image(format, 8, 8), {"depth_bias": d.DepthBias(*bias)}
        command = draw_pixels(state, corners, z=0.25 + corners[:, 0] / 256, dynamic=dynamic)
        d.submit([d.RenderPass(depth=attach(depth, (1.0,)), draws=[command])])
        assert_allclose(
            depth.read()[3, :, 0], 0.25 + (np.arange(8) + 0.5) / 256 + wanted, atol=unit
        )


TRAITS = ["discard", "depth", "atomic", "early", "query", "stencil", "blend", "quads"]
MIXTURES = [
    # Every mixture of the first four, twice, with opposite choices of the rest.
    "-".join(itertools.compress(TRAITS, [*first, *(np.array(rest) ^ flip)]))
    for first, rest in zip(
        itertools.product((0, 1), repeat=4),
        np.random.default_rng(0).integers(0, 2, (16, 4)),
        strict=True,
    )
    for flip in (0, 1)
]


def shader_with(traits):
    lines = {
        "quads": "color.y = dFdx(gl_FragCoord.x);",
        "discard": "if ((int(gl_FragCoord.x) + int(constant.x)) % 3 == 0) discard;",
        "depth": "gl_FragDepth = 1 - gl_FragCoord.z;",
        "atomic": "atomicAdd(count, 1);",
    }
    head = "layout(binding = 0) buffer Counter { int count; };"
    head += "layout(early_fragment_tests) in;" * ("early" in traits)
    body = "color = vec4(constant.x, 1, 0, 0);" + "".join(lines[t] for t in lines if t in traits)
    return fragment(body, head)


@pytest.mark.parametrize("mixture", [m for m in MIXTURES if not ("early" in m and "depth" in m)])
def test_early_and_late_tests(mixture):
    traits, size = set(mixture.split("-")), (70, 20)
    samples = 4 if len(mixture) % 3 == 0 else 1
    rng = np.random.default_rng(len(mixture))
    triangles, depths = random_triangles(rng, 60, *size, 25), rng.integers(1, 16, 60) / 16
    up, down = d.StencilOp.INCREMENT_AND_WRAP, d.StencilOp.DECREMENT_AND_WRAP
    state = pipeline(
        shader_with(traits),
        depth_test=True,
        depth_write=True,
        colors=ADD * ("blend" in traits),
        stencil_test="stencil" in traits,
        stencil_front=d.StencilOps(pass_op=up),
        stencil_back=d.StencilOps(depth_fail_op=down),
    )
    counter, query = np.zeros(1, np.int32), np.array([7], np.uint64)
    options = {"bindings": {(0, 0): [d.Buffer(counter)]}, "count": 90}
    options |= {"query": d.Buffer(query)} if "query" in traits else {}
    values, z = per_triangle(np.arange(60)), np.repeat(depths, 3)
    draws = [draw_pixels(state, triangles, values, z, first=n, **options) for n in (0, 90)]
    image = d.Image("D32_SFLOAT_S8_UINT", *size, samples=samples)
    attachments = {"depth": attach(image, (1.0,)), "stencil": attach(image, (0,))}
    found = render(draws, *size, samples=samples, **attachments)

    shape = samples, *size[::-1]
    color, depth, stencil = np.zeros((*shape, 2)), np.ones(shape), np.zeros(shape, int)
    shaded = counted = 0
    for number, (triangle, z) in enumerate(zip(triangles, depths, strict=True)):
        inside = covered_samples(triangle, *size, samples)
        kept = inside & (((np.arange(size[0]) + number) % 3 != 0) | ("discard" not in traits))
        z = 1 - z if "depth" in traits else z
        tested = inside if "early" in traits else kept
        passed = tested & (z < depth)
        depth[passed] = z
        stencil += passed if signed_area(triangle) > 0 else -1 * (tested & ~passed)
        shaded += (kept & passed if "early" in traits else kept).any(0).sum()
        counted += passed.sum()
        color[passed & kept] = color[passed & kept] * ("blend" in traits) + (number, 1)
    assert_array_equal(found[..., :2].reshape(color.shape), color)
    assert_array_equal(image.texels().reshape(shape), depth)
    assert_array_equal(
        image.texels(stencil=True).reshape(shape), stencil % 256 * ("stencil" in traits)
    )
    assert counter[0] == shaded * ("atomic" in traits)
    assert query[0] == 7 + counted * ("query" in traits)


@pytest.mark.parametrize(("body", "columns"), [(None, 70), ("if (gl_FragCoord.x > 9) discard;", 9)])
def test_a_query_counts_in_a_pass_with_no_attachments(body, columns):
    query = np.zeros(1, np.uint64)
    command = draw(pipeline(body and fragment(body)), SCREEN, query=d.Buffer(query))
    d.submit([d.RenderPass(draws=[command], area=d.Rect(0, 0, 70, 5), samples=8)])
    assert query[0] == columns * 5 * 8


def test_a_draw_sees_the_depth_that_the_shaders_before_it_wrote():
    """Draws of every kind follow one another, so each finds the last one's fragments pending."""
    rng, tested = np.random.default_rng(4), {"depth_test": True, "depth_write": True}
    late = fragment("color = constant; gl_FragDepth = gl_FragCoord.z;")
    kinds = [pipeline(late, **tested), pipeline(**tested), pipeline(None, **tested)]
    kinds += [pipeline(colors=ADD, **tested)]
    color, depth, draws = np.zeros((64, 64)), np.ones((64, 64)), []
    for number, triangle in enumerate(random_triangles(rng, 200, 64, 64, 30)):
        kind, z = rng.integers(4), rng.integers(256) / 256
        draws.append(draw_pixels(kinds[kind], triangle, number, z))
        passed = covered_samples(triangle, 64, 64, 1)[0] & (z < depth)
        depth[passed] = z
        color[passed] = [number, number, color[passed], color[passed] + number][kind]
    found = render(draws, depth=attach(d.Image("D32_SFLOAT", 64, 64), (1.0,)))
    assert_array_equal(found[..., 0], color)
