"""Which level and which face a shader's look-up chooses."""

import numpy as np
import pytest

import kazanpy as kz
from tests.screen import paint


@pytest.mark.parametrize(("of_sampler", "of_shader"), [(1, 2), (2, -1), (0.5, 0.25)])
def test_the_biases_of_sampler_and_shader_add_up(of_sampler, of_shader):
    image = kz.Image((16, 16), format="R32_SFLOAT", mipmaps=True)
    for level in range(5):
        image.view(level=level).clear([level] * 4)
    levels = paint(
        f"texture(image, gl_FragCoord.xy / 16, {of_shader})",
        declarations="layout(binding = 0) uniform sampler2D image;",
        uniforms={"image": kz.Texture(image, lod_bias=of_sampler)},
    )
    np.testing.assert_allclose(levels[..., 0], of_sampler + of_shader, atol=1 / 16)


@pytest.mark.parametrize(
    ("direction", "face"),
    [([1, 1, 0], 2), ([1, -1, 0.5], 3), ([1, 0, 1], 4), ([0, 1, -1], 5), ([-1, -1, 1], 4)],
)
def test_a_tie_between_faces_goes_to_z_and_then_to_y(direction, face):
    """That is the rule which "Cube Map Face Selection" recommends."""
    cube = kz.Image((2, 2), format="R32_SFLOAT", layers=6)
    np.asarray(cube)[...] = np.arange(6)[:, None, None]
    faces = paint(
        "texture(cube, direction)",
        declarations="""layout(binding = 0) uniform samplerCube cube;
            layout(push_constant) uniform Pushed { vec3 direction; };""",
        uniforms={"cube": kz.Texture(cube, filter="nearest"), "direction": direction},
    )
    assert (faces[..., 0] == face).all()
