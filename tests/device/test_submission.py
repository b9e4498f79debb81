"""Passes, recordings, threads, time-outs and bad arguments."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kazanpy import device as d
from kazanpy.errors import KazanError, TimeLimitError, UsageError
from kazanpy.texel.encoding.formats import FORMATS
from tests.drawing import (
    ADD,
    ATTRIBUTES,
    RGBA32,
    SCREEN,
    SMOOTH,
    VERTEX,
    attach,
    blending,
    draw,
    fragment,
    pipeline,
    render,
    within,
)


@pytest.mark.parametrize(
    "format", ["R8_UINT", "R8G8_UINT", "R8G8B8A8_UINT", "R16G16B16A16_UINT", "R32G32B32A32_UINT"]
)
@pytest.mark.parametrize(
    "area", [d.Rect(0, 0, 203, 131), d.Rect(133, 70, 69, 60), d.Rect(5, 5, 0, 9)]
)
def test_a_clear_touches_only_its_area_level_and_layer(format, area):
    image = d.Image(format, 406, 262, levels=2, layers=3)
    image.memory.data[:] = np.random.default_rng(0).integers(0, 256, image.memory.size, np.uint8)
    wanted = d.Image(
        format, 406, 262, levels=2, layers=3, memory=d.Buffer(image.memory.data.copy())
    )
    texels = np.atleast_3d(wanted.texels(1, 1))
    texels[within(area, 203, 131)] = (1, 2, 3, 4)[: texels.shape[-1]]
    view = image.view(base_level=1, base_layer=1, layers=1)
    color = d.Attachment(view=view, load=d.LoadOp.CLEAR, clear=(1, 2, 3, 4))
    d.submit([d.RenderPass(colors=[color], area=area)])
    assert_array_equal(image.memory.data, wanted.memory.data)


def test_load_and_store_operations():
    images = kept, fresh, dropped = [d.Image(RGBA32, 70, 70) for _ in range(3)]
    for image in images:
        image.texels()[...] = 5
    adding, opaque = draw(pipeline(colors=ADD), SCREEN), draw(pipeline(), SCREEN)
    d.submit([
        d.RenderPass(colors=[attach(kept)], draws=[adding]),
        d.RenderPass(colors=[attach(fresh, load=d.LoadOp.DONT_CARE)], draws=[opaque]),
        d.RenderPass(colors=[attach(dropped, store=d.StoreOp.DONT_CARE)], draws=[opaque]),
    ])  # fmt: skip
    for image, value in zip(images, (6, 1, 5), strict=True):
        assert_array_equal(image.texels(), value)


def test_a_pass_samples_the_one_before():
    first, second = d.Image(RGBA32, 90, 70), d.Image(RGBA32, 90, 70)
    shader = fragment(
        "color = 2 * texture(image, gl_FragCoord.xy / vec2(90, 70));",
        "layout(binding = 0) uniform sampler2D image;",
    )
    sampler = d.Sampler(mag_filter=d.Filter.NEAREST, min_filter=d.Filter.NEAREST)
    bindings = {(0, 0): [d.CombinedImageSampler(first.view(), sampler)]}
    doubling = draw(pipeline(shader), SCREEN, bindings=bindings)
    d.submit([
        d.RenderPass(colors=[attach(first)], draws=[draw(pipeline(SMOOTH), SCREEN, SCREEN)]),
        d.RenderPass(colors=[attach(second)], draws=[doubling]),
    ])  # fmt: skip
    assert first.texels().any()
    assert_array_equal(second.texels(), 2 * first.texels())


def test_a_recording_reads_its_buffers_anew_and_keeps_each_draws_push_constants():
    shader = fragment(
        "color = constant * scale;", "layout(push_constant) uniform P { float scale; };"
    )
    image, base = d.Image(RGBA32, 9, 9), draw(pipeline(shader, colors=ADD), SCREEN)
    draws = [replace(base, push_constants=np.float32(scale).tobytes()) for scale in (1, 10, 100)]
    recording = d.record([d.RenderPass(colors=[attach(image, (0,) * 4)], draws=draws)])
    for value in (2, 3):
        base.vertex_buffers[0].buffer.data.view(np.float32)[4:8] = value
        recording.submit()
        assert_array_equal(image.texels(), 111 * value)


def busy_picture(seed):
    rng = np.random.default_rng(seed)
    positions = rng.uniform((-1, -1, 0, 0.5), 1, (9000, 1, 4)) + rng.normal(0, 0.04, (9000, 3, 4))
    positions[::200] = rng.uniform(-2, 2, (45, 3, 4))
    over = blending(d.BlendFactor.SRC_ALPHA, d.BlendFactor.ONE_MINUS_SRC_ALPHA)
    command = draw(pipeline(SMOOTH, colors=over), positions, rng.random((27000, 4)))
    return render([command], 200, 150).tobytes()


def test_the_bytes_do_not_depend_on_the_thread_count(monkeypatch):
    pictures = set()
    for threads in "125":
        monkeypatch.setenv("KAZANPY_THREADS", threads)
        pictures.add(busy_picture(0))
    assert len(pictures) == 1


def test_threads_may_submit_at_once():
    alone = [busy_picture(seed) for seed in range(3)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(busy_picture, [0, 1, 2] * 3)) == alone * 3


ENDLESS = {
    "fragment": lambda: draw(pipeline(fragment("while (constant.x > 0) color += 1;")), SCREEN),
    "vertex": lambda: draw(
        pipeline(vertex=VERTEX.replace("value; }", "value; while (value.x > 0) constant += 1; }")),
        SCREEN,
    ),
    "instances": lambda: draw(pipeline(colors=ADD), SCREEN, instance_count=2**31 - 1),
    "vertices": lambda: draw(pipeline(), SCREEN, count=2**31 - 1, instance_count=2**31 - 1),
}


@pytest.mark.parametrize("kind", ENDLESS)
def test_a_time_out_stops_endless_work_and_harms_no_later_pass(kind):
    endless = d.RenderPass(colors=[attach(d.Image(RGBA32, 130, 130))], draws=[ENDLESS[kind]()])
    with pytest.raises(TimeLimitError):
        d.record([endless]).submit(timeout=0.05)
    assert_array_equal(render([draw(pipeline(), SCREEN)]), 1)


@pytest.mark.parametrize("timeout", [0, -1, float("nan")])
def test_a_time_out_must_be_positive(timeout):
    with pytest.raises(UsageError, match="time-out"):
        d.submit([], timeout)


def viewport(*numbers):
    return {"dynamic": d.DynamicState(viewports=(d.Viewport(*numbers),))}


BAD_DRAWS = [
    ({"count": -1}, "count"),
    ({"instance_count": 1 << 31}, "instances"),
    ({"push_constants": bytes(5000)}, "push constants"),
    ({"vertex_buffers": {}}, "does not bind"),
    ({"vertex_buffers": {0: d.VertexBuffer(d.Buffer(96), -4)}}, "stride"),
    ({"index_buffer": d.IndexBuffer(d.Buffer(12), 3)}, "1, 2 or 4"),
    ({"index_buffer": d.IndexBuffer(d.Buffer(12), 0)}, "1, 2 or 4"),
    (viewport(0, 0, float("nan"), 8), "Viewport"),
    (viewport(0, 0, 1e9, 8), "Viewport"),
    (viewport(0, 0, 8, 8, 0, 2), "depths"),
    ({"dynamic": d.DynamicState(scissors=(d.Rect(0, 0, 1, 1),) * 2)}, "scissors"),
    ({"dynamic": d.DynamicState(blend_constants=(1, 2, 3))}, "blend constants"),
]


@pytest.mark.parametrize(("changes", "message"), BAD_DRAWS)
def test_a_pass_with_a_bad_draw_draws_nothing(changes, message):
    image, good = d.Image(RGBA32, 8, 8), draw(pipeline(), SCREEN)
    with pytest.raises(KazanError, match=message):
        d.submit([d.RenderPass(colors=[attach(image)], draws=[good, replace(good, **changes)])])
    assert not image.texels().any()


def target(format=RGBA32, clear=None, **shape):
    return attach(d.Image(format, 8, 8, **shape), clear)


BAD_PASSES = [
    ({}, "needs an attachment"),
    ({"colors": [target()] * 9}, "limit is 8"),
    ({"colors": [target("D16_UNORM")]}, "colour attachment"),
    ({"depth": target()}, "depth attachment"),
    ({"colors": [target("R8G8B8_UNORM")]}, "cannot draw"),
    ({"colors": [target(clear=(1, 2, 3, 4, 5))]}, "channels"),
    ({"colors": [target()], "area": d.Rect(1, 0, 8, 8)}, "outside"),
    ({"colors": [target()], "area": d.Rect(-1, 0, 4, 4)}, "outside"),
]


@pytest.mark.parametrize(("fields", "message"), BAD_PASSES)
def test_a_bad_pass_is_refused(fields, message):
    with pytest.raises(KazanError, match=message):
        d.submit([d.RenderPass(**fields)])


def test_shaders_must_suit_what_is_bound():
    integers = replace(ATTRIBUTES[1], format=FORMATS["R32_UINT"])
    uniform = fragment("color = tint;", "layout(binding = 0) uniform U { vec4 tint; };")
    cases = [
        (pipeline(attributes=ATTRIBUTES[:1]), {}, RGBA32, "no attribute"),
        (pipeline(attributes=(ATTRIBUTES[0], integers)), {}, RGBA32, "R32_UINT"),
        (pipeline(), {}, "R8_UINT", "R8_UINT"),
        (pipeline(uniform), {}, RGBA32, "nothing is bound"),
        (pipeline(uniform), {(0, 0): [d.Sampler()]}, RGBA32, "takes a buffer"),
    ]
    for state, bindings, format, message in cases:
        with pytest.raises(UsageError, match=message):
            render([draw(state, SCREEN, bindings=bindings)], format=format)
