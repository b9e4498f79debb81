"""Pictures from the API, whose values follow from the specification."""

import subprocess
import sys

import numpy as np

import kazanpy as kz

VERTEX = """#version 450
layout(push_constant) uniform Push { float z; };
void main() {
    gl_Position = vec4((gl_VertexIndex & 1) * 4 - 1, (gl_VertexIndex & 2) * 2 - 1, z, 1);
}"""
FRAGMENT = """#version 450
layout(constant_id = 7) const float gain = 1;
layout(binding = 0) uniform Paint { vec4 paint; };
layout(location = 0) out vec4 color;
layout(location = 1) out float extra;
void main() { color = paint; extra = gain; }"""


def cover(z, paint, scissor=None, **state):
    fragment = kz.Shader.from_glsl(FRAGMENT, "frag", constants={7: 3.0})
    pipeline = kz.Pipeline(kz.Shader.from_glsl(VERTEX, "vert"), fragment, **state)
    return kz.Draw(pipeline, count=3, uniforms={"z": z, "paint": paint}, scissor=scissor)


def test_a_pass_has_its_own_depth():
    near = cover(0.2, [1, 0, 0, 1], (0, 0, 1, 1), depth_test=True)
    image = kz.render([near, cover(0.8, [0, 1, 0, 1], depth_test=True)], size=(2, 1))
    assert np.asarray(image).tolist() == [[[255, 0, 0, 255], [0, 255, 0, 255]]]


def test_given_images_keep_their_contents():
    color, extra = kz.Image.from_array([[[1.0, 2, 3, 4]]]), kz.Image((1, 1), format="R32_SFLOAT")
    kz.render(cover(0, [1, 1, 1, 1], blend="additive"), color=[color, extra])
    assert np.asarray(color).tolist() == [[[2, 3, 4, 5]]]
    assert np.asarray(extra).tolist() == [[3]]


def test_depth_only():
    pipeline = kz.Pipeline(kz.Shader.from_glsl(VERTEX, "vert"), depth_test=True)
    draw = kz.Draw(pipeline, count=3, uniforms={"z": 0.25}, scissor=(1, 0, 1, 1))
    depth = kz.render(draw, color=[], depth=kz.Image((2, 1), format="D32_SFLOAT"))
    assert np.asarray(depth).tolist() == [[1, 0.25]]


def test_public_names_load_lazily():
    code = "import sys, kazanpy; assert 'numpy' not in sys.modules; from kazanpy import *"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
