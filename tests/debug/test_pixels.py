"""Explaining a pixel."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kazanpy as kz
from benchmarks.scenes import SCENES
from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.formats import find_format
from tests.debug.bugs import draw, rendering, screen

DEPTH = {"depth_test": True}


def test_every_fate_in_order():
    explanation = kz.explain(
        rendering(
            draw("color = vec4(uv, 0, 1);", screen(0.5), state=DEPTH),
            draw("color = vec4(0, 1, 0, 1);", screen(0.75), state=DEPTH),
            draw(state={"stencil": {"compare": "equal", "reference": 1, "fail_op": "replace"}}),
            draw("color = vec4(1); if (uv.x < 0.5) discard;", screen(0.25), state=DEPTH),
            draw(state={"depth_bounds": [0.6, 1]}),
            draw(position=screen() + np.array([1.5, 0, 0, 0])),
            draw("color = vec4(0, 0, 1, 0.25);", screen()[::-1], state={"blend": "alpha"}),
            color=kz.Image((8, 8), format="R32G32B32A32_SFLOAT"),
        ),
        (1, 2),
    )
    assert [(each.draw, each.fate) for each in explanation.fragments] == [
        (0, "written"),
        (1, "failed_depth"),
        (2, "failed_stencil"),
        (3, "discarded"),
        (4, "failed_depth_bounds"),
        (6, "written"),
    ]
    first, hidden, marked, _, _, blended = explanation.fragments
    u, v = 1.5 / 8, 2.5 / 8
    assert_allclose(first.inputs["uv"], [u, v], rtol=1e-6)
    assert_array_equal(hidden.outputs["color"], [0, 1, 0, 1])
    [sample] = hidden.samples
    assert (sample.depth, sample.depth_before, sample.depth_after) == (0.75, 0.5, 0.5)
    assert (marked.samples[0].stencil_before, marked.samples[0].stencil_after) == (0, 1)
    assert first.front_facing and not blended.front_facing
    assert_allclose(blended.samples[0].before[0][:3], [u, v, 0], rtol=1e-6)
    assert_allclose(blended.samples[0].after[0][:3], [0.75 * u, 0.75 * v, 0.25], rtol=1e-6)
    assert_array_equal(explanation.color, blended.samples[0].after[0])
    assert "draws[1] (shader.vert shader.frag), primitive 0: failed depth" in str(explanation)
    assert (
        json.loads(json.dumps(explanation.to_dict()))["fragments"][1]["samples"][0]["depth"] == 0.75
    )


def test_the_primitives_of_one_draw_keep_their_order():
    depths = [0.5, 0.9, 0.3, 0.4, 0.1] * 8
    stack = draw(position=np.vstack([screen(z) for z in depths]), state=DEPTH)
    fragments = kz.explain(rendering(stack), (3, 3)).fragments
    assert [each.primitive for each in fragments] == list(range(40))
    assert [each.primitive for each in fragments if each.fate == "written"] == [0, 2, 4]


def test_two_triangles_share_the_samples_of_a_pixel():
    square = [[-1, -1, 0, 1], [-1, 1, 0, 1], [1, -1, 0, 1], [1, 1, 0, 1]]
    halves = draw("color = vec4(gl_PrimitiveID);", square, state={"topology": "triangle_strip"})
    explanation = kz.explain(rendering(halves, samples=4), (3, 4))
    # Vulkan's standard positions put samples 0 and 2 above the diagonal.
    assert [[s.index for s in each.samples] for each in explanation.fragments] == [[0, 2], [1, 3]]
    assert explanation.color.tolist() == [128] * 4


def test_a_draw_with_no_fragment_shader_and_one_that_writes_depth():
    draws = (
        draw(None, screen(0.5), state=DEPTH),
        draw("gl_FragDepth = 0.25;", screen(1), state=DEPTH),
    )
    fragments = kz.explain(rendering(*draws), (0, 0)).fragments
    assert [each.samples[0].depth_after for each in fragments] == [0.5, 0.25]


def test_a_fragment_that_fails_early_tests_has_no_effects():
    declarations = "layout(early_fragment_tests) in; layout(binding = 0) buffer B { uint runs; };"
    runs, passed = np.zeros(1, np.uint32), np.zeros(1, np.uint64)
    counting = [
        draw("atomicAdd(runs, 1); color = vec4(1);", screen(z), declarations, DEPTH, query=passed,
             uniforms={"B": runs})
        for z in (0.5, 0.75)
    ]  # fmt: skip
    fragments = kz.explain(rendering(*counting), (0, 0)).fragments
    assert [each.fate for each in fragments] == ["written", "failed_depth"]
    assert runs[0] == passed[0] == 64


TRACED = """Light lights[2];
    float sum = 0.0;
    for (int i = 0; i < 2; i++) {
        lights[i].tint.y = halved(float(i + 1));
        sum += lights[i].tint.y;
    }
    if (uv.x > 0.5) sum = -1.0;
    mat2 turn = mat2(1, 2, 3, 4);
    color = vec4(sum, turn[1][0], 0, 1);"""


def test_a_trace_follows_the_source():
    declarations = "struct Light { vec3 tint; }; float halved(float x) { return x / 2.0; }"
    explanation = kz.explain(rendering(draw(TRACED, None, declarations)), (1, 1), trace=True)
    steps = [step for step in explanation.fragments[0].trace if step.is_named]
    turn = [
        ("condition", 12, True),
        ("return", 3, 0.5),
        ("lights[0].tint.y", 13, 0.5),
        ("sum", 14, 0.5),
        ("i", 12, 1),
        ("condition", 12, True),
        ("return", 3, 1),
        ("lights[1].tint.y", 13, 1),
        ("sum", 14, 1.5),
        ("i", 12, 2),
    ]
    assert [(step.name, step.line.number, step.value.tolist()) for step in steps] == [
        ("sum", 11, 0),
        ("i", 12, 0),
        *turn,
        ("condition", 12, False),
        ("condition", 16, False),
        ("turn", 17, [[1, 3], [2, 4]]),
        ("color", 18, [1.5, 3, 0, 1]),
    ]
    assert "shader.frag:14  sum += lights[i].tint.y;\n      sum = 1.5\n" in str(explanation)


def test_nan_survives_as_json():
    explanation = kz.explain(rendering(draw("color = vec4(sqrt(-uv.x), 1.0 / 0.0, 0, 1);")), (0, 0))
    text = json.dumps(explanation.to_dict(), allow_nan=False)
    assert json.loads(text)["fragments"][0]["outputs"]["color"] == ["NaN", "inf", 0, 1]


def test_passes_of_another_size_are_shown_on_request():
    def frame():
        kz.render(draw("color = vec4(0.5);"), size=(32, 32))
        return kz.render(draw(), size=(8, 8))

    assert [each.pass_name for each in kz.explain(frame, (1, 1)).fragments] == ["passes[1]"]
    [fragment] = kz.explain(frame, (20, 20), in_pass=0).fragments
    assert fragment.outputs["color"][0] == 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pixel": (8, 0)}, r"pixel \(8, 0\) is outside the image, which is 8x8"),
        ({"pixel": (1.5, 0)}, "whole number"),
        ({"trace": True}, "a trace is of one pixel"),
        ({"in_pass": 3}, r"The render passes are: passes\[0\]"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(kz.UsageError, match=message):
        kz.explain(rendering(draw()), **options)


@pytest.mark.parametrize("name", SCENES)
def test_the_explained_colour_is_the_rendered_one(name):
    scene = kz.load_scene(SCENES[name])
    size = scene.size[0] // 8, scene.size[1] // 8
    rendered = scene.render(size=size)
    format, random, followed = find_format(rendered.format), np.random.default_rng(7), 0
    for x, y in random.integers(np.array(size) // 4, np.array(size) * 3 // 4, (10, 2)):
        explanation = kz.explain(lambda: scene.render(size=size), (x, y), trace=True)
        assert_array_equal(explanation.result, rendered)
        assert_array_equal(explanation.color, np.asarray(rendered)[y, x])
        last = explanation.draws[-1].pass_name
        colors = {}
        for fragment in (each for each in explanation.fragments if each.pass_name == last):
            for sample in (each for each in fragment.samples if each.after):
                assert_array_equal(colors.get(sample.index, sample.before[0]), sample.before[0])
                colors[sample.index] = sample.after[0]
        if len(colors) == scene.commands(size)[0][-1].colors[0].view.samples:
            mean = host.encode(format, np.mean(list(colors.values()), axis=0))
            assert_allclose(mean, explanation.color, atol=len(colors) > 1)
            followed += 1
    assert followed


@pytest.mark.parametrize("name", SCENES)
def test_shipped_scenes_are_sound_and_look_the_same_when_checked(name):
    scene = kz.load_scene(SCENES[name])
    report = kz.check(lambda: scene.render(size=(96, 64)))
    assert str(report) == "no faults found"
    assert_array_equal(report.result, scene.render(size=(96, 64)))


@pytest.mark.parametrize("topology", ["triangle_list", "line_list", "point_list"])
def test_fragments_know_their_instance(topology):
    corner = [[-0.875, -0.875, 0.5, 1], [9, -0.875, 0.5, 1], [-9, 9, 0.5, 1]]
    position = screen() if topology == "triangle_list" else corner
    body = 'color = vec4(1); if (uv.x + uv.y < 0.2) debugPrintfEXT("here");'
    options = {"instance_count": 2, "first_instance": 5, "state": {"topology": topology}}
    frame = rendering(draw(body, position, **options))
    explanation = kz.explain(frame, (0, 0))
    assert [each.instance for each in explanation.fragments] == [5, 6]
    assert "instance 6, primitive 0" in str(explanation)
    assert [each.place.invocation["instance"] for each in kz.check(frame).messages] == [5, 6]


def test_the_built_ins_that_a_shader_reads_are_among_its_inputs():
    reading = draw("color = gl_FrontFacing ? gl_FragCoord : vec4(gl_PrimitiveID);", screen(w=2))
    [only] = kz.explain(rendering(reading), (2, 5)).to_dict()["fragments"]
    assert only["inputs"] == {
        "gl_FragCoord": [2.5, 5.5, 0.5, 0.5],
        "gl_FrontFacing": True,
        "gl_PrimitiveID": 0,
    }
