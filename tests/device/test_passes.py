"""Passes in a row, passes of several parts and rounds, and the largest ones."""

import numpy as np
import pytest

from kazanpy import device as d
from kazanpy.device.physical.limits import MAX_IMAGE_LAYERS
from tests.drawing import ADD, RGBA32, SCREEN, attach, draw, pipeline, shrink_arena, vertex

PAST_THE_FAR_PLANE = [(-1, -1, 0, 1), (3, -1, 2, 1), (-1, 3, 0, 1)]
"""Its depth passes 1 only where it is already off the screen."""


@pytest.mark.parametrize("threads", ["1", "5"])
def test_each_pass_adds_to_the_one_before(monkeypatch, threads):
    monkeypatch.setenv("KAZANPY_THREADS", threads)
    images = [d.Image(RGBA32, 130, 70), d.Image(RGBA32, 9, 200)]
    passes = [
        d.RenderPass(
            colors=[attach(images[number % 2])],
            draws=[draw(pipeline(colors=ADD), corners, float(number))] * 3,
        )
        for number in range(150)
        for corners in [PAST_THE_FAR_PLANE if number == 70 else SCREEN]
    ]
    d.submit(passes, timeout=60)
    for first, image in enumerate(images):
        assert np.unique(image.texels()).tolist() == [3 * sum(range(first, 150, 2))]


def test_more_indirect_draws_than_one_part_holds_are_cleared_once_and_all_drawn():
    image, count = d.Image(RGBA32, 2, 2), 150_000
    image.write((9, 9, 9, 9))
    commands = d.Buffer(np.tile(np.array([3, 1, 0, 0], np.uint32), count))
    each = draw(pipeline(colors=ADD), SCREEN, 1.0, indirect=d.Indirect(commands, count))
    target = d.Attachment(view=image.view(), load=d.LoadOp.CLEAR, clear=(5, 5, 5, 5))
    d.submit([d.RenderPass(colors=[target], draws=[each])])
    assert np.unique(image.texels()).tolist() == [5 + count]


LOGGING = vertex(
    "instances[atomicAdd(count, 1)] = gl_InstanceIndex;",
    "layout(binding = 0) buffer Log { int count, instances[]; };",
)


@pytest.mark.parametrize("corners", [SCREEN, PAST_THE_FAR_PLANE], ids=["inside", "clipped"])
def test_vertex_shaders_store_once_and_in_order_however_many_rounds(monkeypatch, corners):
    monkeypatch.setenv("KAZANPY_THREADS", "5")
    rounds, instances = shrink_arena(monkeypatch, 1 << 18, 1 << 17), 30_000
    image, log = d.Image(RGBA32, 3, 3), np.zeros(1 + 4 * instances, np.int32)
    bindings = {(0, 0): [d.Buffer(log)]}
    logging = pipeline(vertex=LOGGING, colors=ADD)
    each = draw(logging, corners, 1.0, instance_count=instances, bindings=bindings)
    d.submit([d.RenderPass(colors=[attach(image)], draws=[each])])
    assert len(rounds) > 3
    assert log[0] == 3 * instances
    assert log[1 : 1 + log[0]].tolist() == np.arange(instances).repeat(3).tolist()
    assert np.unique(image.texels()).tolist() == [instances]


@pytest.mark.parametrize(("side", "layers"), [(2048, MAX_IMAGE_LAYERS), (16384, 1)])
def test_a_pass_with_no_attachments_may_be_as_large_as_the_limits_say(side, layers):
    counted = np.zeros(1, np.uint64)
    corner = d.DynamicState(scissors=(d.Rect(side - 5, side - 3, 5, 3),))
    each = draw(pipeline(), SCREEN, 1.0, dynamic=corner, query=d.Buffer(counted))
    d.submit([d.RenderPass(area=d.Rect(0, 0, side, side), layers=layers, draws=[each])])
    assert counted[0] == 15
