"""Blending clamps its factors to the range of a normalized attachment."""

import numpy as np
import pytest

import kazanpy as kz
from tests.screen import paint


@pytest.mark.parametrize(
    ("format", "one", "expected"),
    [("R8G8B8A8_SNORM", 127, 0.25), ("R32G32B32A32_SFLOAT", 1, 0.375)],
)
def test_one_minus_a_negative_alpha_is_clamped_only_for_snorm(format, one, expected):
    blend = {"src_color": "one_minus_src_alpha", "dst_color": "zero"}
    image = paint("vec4(0.25, 0, 0, -0.5)", kz.Image((2, 2), format=format), blend=blend)
    np.testing.assert_allclose(image[..., 0] / one, expected, atol=1 / 127)
