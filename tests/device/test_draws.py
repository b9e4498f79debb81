"""Indirect draws, draw parameters, and the refusal of bad draws and passes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kazanpy import device as d
from kazanpy.errors import KazanError
from kazanpy.texel.encoding.formats import FORMATS
from tests.drawing import (
    ADD,
    ATTRIBUTES,
    RGBA32,
    SCREEN,
    attach,
    draw,
    index_buffer,
    pipeline,
    render,
)

PARAMETERS = """#extension GL_ARB_shader_draw_parameters : require
layout(location = 0) flat out vec4 constant;
void main() {
    gl_Position = vec4(vec2(gl_VertexIndex, gl_InstanceIndex) / 8 - 15.0 / 16, 0, 1);
    constant = vec4(gl_BaseVertexARB, gl_BaseInstanceARB, gl_DrawIDARB, 1);
}"""
PLAIN = """layout(location = 0) flat in vec4 constant;
layout(location = 0) out vec4 color;
void main() { color = constant; }"""
INDICES = np.array([9, 4, 7, 5, 12, 6])
COMMANDS = {
    False: [(3, 2, 4, 1), (0, 5, 0, 0), (2, 0, 0, 0), (5, 3, 9, 7)],
    True: [(3, 2, 1, -4, 1), (0, 5, 0, 0, 0), (2, 0, 0, 0, 0), (4, 3, 2, 3, 7)],
}


def points(indexed, **options):
    """A point for each vertex and instance, in that column and row."""
    state = pipeline(PLAIN, PARAMETERS, (), colors=ADD, topology=d.Topology.POINT_LIST)
    return d.Draw(
        pipeline=state, index_buffer=index_buffer(INDICES) if indexed else None, **options
    )


def expected(commands):
    image = np.zeros((16, 16, 4))
    for number, (count, instances, first, *offset, instance) in enumerate(commands):
        vertices = INDICES[first:][:count] + offset if offset else np.arange(count) + first
        base = offset[0] if offset else first
        image[instance : instance + instances, vertices] += base, instance, number, 1
    return image


@pytest.mark.parametrize("indexed", [False, True])
def test_draw_parameters(indexed):
    names = ["count", "instance_count", "first", *["vertex_offset"] * indexed, "first_instance"]
    draws = [
        points(indexed, draw_index=number, **dict(zip(names, command, strict=True)))
        for number, command in enumerate(COMMANDS[indexed])
    ]
    assert_array_equal(render(draws, 16, 16), expected(COMMANDS[indexed]))


@pytest.mark.parametrize("gap", [0, 3])
@pytest.mark.parametrize("indexed", [False, True])
def test_indirect_commands_and_counts_are_read_at_each_submission(indexed, gap):
    commands, count = COMMANDS[indexed], np.zeros(1, np.uint32)
    words, image = np.zeros((5, 4 + indexed + gap), np.int32), d.Image(RGBA32, 16, 16)
    indirect = d.Indirect(d.Buffer(words), 4, words.strides[0] if gap else 0, d.Buffer(count))
    draws = [points(indexed, indirect=indirect)]
    recording = d.record([d.RenderPass(colors=[attach(image, (0, 0, 0, 0))], draws=draws)])
    words[:, : 4 + indexed] = [*commands, commands[0]]
    for count[0] in (0, 1, 4, 2**32 - 1):
        recording.submit()
        assert_array_equal(image.texels(), expected(commands[: min(count[0], 4)]))


def bad_draw(state=(), dynamic=(), **options):
    dynamic = d.DynamicState(**dict(dynamic))
    return render([draw(pipeline(**dict(state)), SCREEN, dynamic=dynamic, **options)], 4, 4)


def bad_pass(format=RGBA32, samples=4, resolve=None, mode=None, **options):
    image = d.Image(format, 4, 4, samples=samples)
    color = attach(image, resolve=resolve and resolve.view(), resolve_mode=mode)
    d.submit([d.RenderPass(colors=[color], **options)])


def divided(divisor):
    fields = {"location": 1, "binding": 0, "format": FORMATS[RGBA32], "per_instance": True}
    return {"attributes": (ATTRIBUTES[0], d.VertexAttribute(**fields, divisor=divisor))}


VIEWPORT = d.Viewport(0, 0, 4, 4)
MISTAKES = [
    (lambda: bad_draw(indirect=d.Indirect(d.Buffer(31), 2)), "do not fit"),
    (lambda: bad_draw(indirect=d.Indirect(d.Buffer(32), -1)), "draw_count"),
    (lambda: bad_draw(indirect=d.Indirect(d.Buffer(32), 2, -16)), "stride"),
    (lambda: bad_draw(indirect=d.Indirect(d.Buffer(32), 2, 0, d.Buffer(3))), "count buffer"),
    (lambda: bad_draw(indirect=d.Indirect(d.Buffer(np.int32([-1, 1, 0, 0])))), "Each count"),
    (lambda: bad_draw(query=d.Buffer(4)), "query"),
    (lambda: bad_draw(query=d.Buffer(16).slice(4)), "query"),
    (lambda: bad_draw(divided(-1)), "divisor"),
    (lambda: bad_draw(divided(2**32)), "divisor"),
    (lambda: bad_draw(dynamic={"line_width": 0}), "line width"),
    (lambda: bad_draw(dynamic={"line_width": np.nan}), "line width"),
    (lambda: bad_draw(dynamic={"depth_bounds": (0, 0.5, 1)}), "depth bounds"),
    (lambda: bad_draw(dynamic={"viewports": (VIEWPORT,) * 17}), "at most 16"),
    (lambda: bad_draw(dynamic={"scissors": (d.Rect(0, 0, 1, 1),) * 2}), "one scissor for each"),
    (lambda: bad_pass(layers=2), "layers"),
    (lambda: bad_pass(layers=0), "layers"),
    (lambda: bad_pass(view_mask=2), "views"),
    (lambda: bad_pass(view_mask=-1), "view_mask"),
    (lambda: bad_pass(depth=attach(d.Image("D16_UNORM", 4, 4))), "one sample count"),
    (lambda: bad_pass(stencil=attach(d.Image("D16_UNORM", 4, 4, samples=4))), "stencil attachment"),
    (lambda: bad_pass(resolve=d.Image("R8_UNORM", 4, 4)), "resolves to"),
    (lambda: bad_pass(resolve=d.Image(RGBA32, 4, 4, samples=4)), "resolves to"),
    (lambda: bad_pass(resolve=d.Image(RGBA32, 2, 2), area=d.Rect(0, 0, 4, 4)), "render area"),
    (lambda: bad_pass("R8_UINT", 4, d.Image("R8_UINT", 4, 4), d.ResolveMode.AVERAGE), "averaged"),
    (lambda: d.submit([d.RenderPass(area=d.Rect(0, 0, 4, 4), samples=3)]), "one sample count"),
]


@pytest.mark.parametrize(("mistake", "message"), MISTAKES)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(KazanError, match=message):
        mistake()
