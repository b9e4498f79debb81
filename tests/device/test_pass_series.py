"""Small passes run as one series, and must give what each would alone."""

import numpy as np
import pytest

from kazanpy import device as d
from kazanpy.device import pass_series, rounds
from tests.drawing import ADD, RGBA32, SCREEN, attach, draw, pipeline

PAST_THE_FAR_PLANE = [(-1, -1, 0, 1), (3, -1, 2, 1), (-1, 3, 0, 1)]
"""Its depth passes 1 only where it is already off the screen."""


@pytest.mark.parametrize("threads", ["1", "5"])
@pytest.mark.parametrize("obstacle", ["none", "clipper", "arena"])
def test_each_pass_adds_to_the_one_before(monkeypatch, threads, obstacle):
    monkeypatch.setenv("KAZANPY_THREADS", threads)
    monkeypatch.setattr(rounds, "_clippers", {})
    if obstacle == "arena":
        monkeypatch.setattr(pass_series, "ARENA_ENOUGH", 0)
    images = [d.Image(RGBA32, 130, 70), d.Image(RGBA32, 9, 200)]
    passes = [
        d.RenderPass(
            colors=[attach(images[number % 2])],
            draws=[draw(pipeline(colors=ADD), corners, float(number))] * 3,
        )
        for number in range(150)
        for corners in [PAST_THE_FAR_PLANE if obstacle == "clipper" and number == 70 else SCREEN]
    ]
    d.submit(passes, timeout=60)
    for first, image in enumerate(images):
        assert np.unique(image.texels()).tolist() == [3 * sum(range(first, 150, 2))]
