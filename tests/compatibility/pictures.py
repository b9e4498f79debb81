"""A user's tests of golden images, with a picture of each kind that is stored."""

from pathlib import Path

import numpy as np
import pytest

import kazanpy as kz

RAMP = np.linspace(0, 1, 64).reshape(8, 8)


def test_scene(golden_image):
    golden_image(kz.load_scene(Path(__file__).with_name("scene") / "scene.toml").render())


def test_ramps(golden_image):
    golden_image((RAMP * 255).astype(np.uint8))
    golden_image((RAMP * 65535).astype(np.uint16))
    golden_image(kz.Image.from_array(RAMP[:2, :2]), "floats")


class TestNames:
    @pytest.mark.parametrize("name", ["Red & Green"])
    def test_odd(self, golden_image, name):
        golden_image((np.dstack([RAMP, RAMP.T, 0 * RAMP]) * 255).astype(np.uint8))
