"""Clipping a triangle must not change the values at the pixels that are left."""

import numpy as np

import kazanpy as kz
from tests.screen import FLOATS, glsl

VERTEX = """layout(location = 0) in vec4 position;
layout(location = 0) noperspective out vec2 on_screen;
layout(location = 1) out vec2 in_space;
void main() {
    gl_Position = position;
    on_screen = position.xy / position.w;
    in_space = position.xy;
}"""
FRAGMENT = """layout(location = 0) noperspective in vec2 on_screen;
layout(location = 1) in vec2 in_space;
layout(location = 0) out vec4 color;
void main() { color = vec4(on_screen, in_space * gl_FragCoord.w); }"""


def test_both_interpolations_give_a_pixel_its_own_place_beside_the_near_plane():
    corners = np.array([[-1, -1, 0.5, 1], [3, -1, -0.5, 1], [-1, 3, 0.5, 1]]) * [[1], [4], [2]]
    pipeline = kz.Pipeline(glsl(VERTEX, "vertex"), glsl(FRAGMENT, "fragment"))
    target = kz.Image((8, 8), format=FLOATS)
    image = np.asarray(kz.render(kz.Draw(pipeline, {"position": corners}), color=target))
    y, x = (np.mgrid[:8, :8] + 0.5) / 4 - 1
    np.testing.assert_allclose(image, np.stack([x, y, x, y], -1), atol=1e-3)
