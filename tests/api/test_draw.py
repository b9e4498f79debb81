"""What a draw hands to the device."""

import functools

import numpy as np
import pytest

import kazanpy as kz
from kazanpy.raster.state.pipeline import BlendFactor, ColorComponent, CullMode, Topology

VERTEX = """#version 450
layout(binding = 0) uniform Camera { mat3x2 matrix; float zoom; } camera;
layout(push_constant) uniform Near { float a; };
layout(location = 0) in vec2 position;
layout(location = 0, component = 2) in float weight;
layout(location = 1) in mat2 turn;
layout(location = 3) in int id;
layout(location = 4) in vec3 unused;
void main() { gl_Position = vec4(camera.matrix * vec3(turn * position, weight), a, id); }"""
FRAGMENT = """#version 450
layout(push_constant) uniform Far { layout(offset = 4) float b; };
layout(set = 1, binding = 2) uniform sampler2D picture;
layout(binding = 1) buffer Data { float data[]; };
layout(location = 0) out vec4 color;
void main() { color = texture(picture, vec2(b, data[0])); }"""

ATTRIBUTES = {"position": [[1, 2], [3, 4], [5, 6]], "weight": [7, 8, 9], 3: [1, 2, 3]}
TURNS = {"turn": [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]}
UNIFORMS = {
    "matrix": [[1, 2, 3], [4, 5, 6]],
    "camera": {"zoom": 7},
    "a": 1,
    "b": 2,
    (1, 2): np.zeros((2, 2), np.uint8),
    "data": [1, 2],
}


@functools.cache
def pipeline(**state):
    shaders = kz.Shader.from_glsl(FRAGMENT, "frag"), kz.Shader.from_glsl(VERTEX, "vertex")
    return kz.Pipeline(*shaders, **state)


def draw(attributes=None, uniforms=None, **options):
    uniforms = {k: v for k, v in (UNIFORMS | (uniforms or {})).items() if v is not None}
    attributes = {k: v for k, v in (ATTRIBUTES | (attributes or {})).items() if v is not None}
    return kz.Draw(pipeline(), attributes, uniforms=uniforms, instance_attributes=TURNS, **options)


def floats(buffer):
    return np.frombuffer(getattr(buffer, "data", buffer), np.float32).tolist()


def test_attributes():
    command = draw()._command(1)
    found = {
        each.location: (each.format.name, each.per_instance, command.vertex_buffers[each.binding])
        for each in command.pipeline.state.attributes
    }
    assert (command.count, command.instance_count, sorted(found)) == (3, 2, [0, 1, 2, 3])
    assert floats(found[0][2].buffer) == [1, 2, 7, 0, 3, 4, 8, 0, 5, 6, 9, 0]
    assert floats(found[2][2].buffer) == [2, 4, 6, 8]
    assert (found[2][:2], found[3][:2]) == (("R32G32_SFLOAT", True), ("R32_SINT", False))


def test_blocks_follow_std140_and_stages_share_push_constants():
    command = draw()._command(1)
    assert floats(command.bindings[0, 0][0]) == [1, 4, 0, 0, 2, 5, 0, 0, 3, 6, 0, 0, 7]
    assert floats(command.bindings[0, 1][0]) == [1, 2]
    assert floats(command.push_constants) == [1, 2]


def test_storage_arrays_are_used_in_place():
    data = np.zeros(5, np.float32)
    command = draw(uniforms={"data": None, "Data": data})._command(1)
    assert command.bindings[0, 1][0].address == data.ctypes.data


def test_state_takes_vulkans_spellings():
    given = pipeline(
        topology="VK_PRIMITIVE_TOPOLOGY_TRIANGLE_FAN",
        cull_mode="vk_cull_mode_back_bit",
        blend=("Alpha", None),
        write_mask="AR",
    )
    state = given._variant((), 2).state
    assert (state.topology, state.cull_mode) == (Topology.TRIANGLE_FAN, CullMode.BACK)
    assert state.colors[0].blend.dst_color == BlendFactor.ONE_MINUS_SRC_ALPHA
    assert state.colors[1].blend is None
    assert state.colors[1].write_mask == ColorComponent.R | ColorComponent.A


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attributes": {"positon": [0, 0, 0]}}, "Did you mean `position`"),
        ({"attributes": {"weight": None}}, "`weight`.*no values"),
        ({"attributes": {"weight": [1]}}, "equally long"),
        ({"attributes": {"weight": np.zeros((3, 5))}}, r"shape \(count, 1\)"),
        ({"attributes": {"position": [[1], [1, 2], []]}}, "unequal length"),
        ({"attributes": {"id": [1, 2, 3]}}, "given twice"),
        ({"attributes": {3: [0.5, 1, 2]}}, "whole numbers"),
        ({"attributes": {3: [2**31, 1, 2]}}, "cannot hold 2147483648"),
        ({"indices": [0, 1, 3]}, "has 3"),
        ({"indices": [0, 1, -1]}, "has -1"),
        ({"count": 4}, "from 0 to 3"),
        ({"viewport": [0, 0, 0, 1]}, "no area"),
        ({"uniforms": {"matrx": 1}}, "Did you mean `matrix`"),
        ({"uniforms": {"a": None}}, r"`a` \(float\).*no value"),
        ({"uniforms": {"matrix": np.eye(3)}}, r"\(2, 3\)"),
        ({"uniforms": {"camera": b"1234"}}, "takes 52 bytes"),
        ({"uniforms": {"Data": np.zeros(4)}}, "float64"),
        ({"uniforms": {(1, 2): 3}}, "takes a Texture"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(kz.UsageError, match=message):
        draw(**options)


def test_pass_refusals():
    image = kz.Image((4, 4))
    cases = {
        "samples an image": ([draw(uniforms={(1, 2): image})], {"color": image}),
        "one size": ([], {"color": [image, kz.Image((2, 2))]}),
        "depth format": ([], {"depth": image}),
        "no attachments": ([], {"color": []}),
        "leave `size` out": ([], {"color": image, "size": (2, 2)}),
        "2 entries": ([], {"clear_color": [[0, 0, 0], [1, 1, 1]]}),
    }
    for message, (draws, options) in cases.items():
        with pytest.raises(kz.UsageError, match=message):
            kz.render(draws, **options)
