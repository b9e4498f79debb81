"""Evaluates GLSL at each pixel, through the public API alone."""

import numpy as np

import kazanpy as kz

FLOATS = "R32G32B32A32_SFLOAT"
VERTEX = """void main() {
    gl_Position = vec4(gl_VertexIndex % 2 * 4 - 1, gl_VertexIndex / 2 * 4 - 1, 0, 1);
}"""


def glsl(source, stage):
    return kz.Shader.from_glsl(f"#version 450\n{source}", stage)


def paint(color, target=None, declarations="", uniforms=None, **state):
    """The stored texels of `target`, which is 4x4 floats unless it is given."""
    fragment = f"{declarations} layout(location = 0) out vec4 c; void main() {{ c = {color}; }}"
    pipeline = kz.Pipeline(glsl(VERTEX, "vertex"), glsl(fragment, "fragment"), **state)
    target = kz.Image((4, 4), format=FLOATS) if target is None else target
    return np.asarray(kz.render(kz.Draw(pipeline, {}, count=3, uniforms=uniforms), color=target))
