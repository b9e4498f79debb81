"""Runs of draws are logged natively. That must not be visible."""

import numpy as np

from benchmarks.vulkan.binding import VK
from kazanpy.vulkan.command_log import FIRST_CAPACITY
from tests.vulkan.gpu import GRAPHICS, SIZE, floats, words
from tests.vulkan.test_drawing import from_pixels


def test_long_runs_of_draws_keep_their_numbers_and_push_constants(gpu):
    image, points = gpu.image(), gpu.buffer(floats(*[(x + 0.5, 0.5) for x in range(SIZE)]))
    expected, chance = np.zeros(SIZE), np.random.default_rng(1)
    with gpu.commands() as commands, commands.rendering(image):
        commands.BindPipeline(GRAPHICS, from_pixels(gpu, "POINT_LIST"))
        commands.BindVertexBuffers(0, 1, [points.handle], [0])
        commands.BindIndexBuffer(gpu.buffer(words(*range(5, 13))).handle, 0, VK.INDEX_TYPE_UINT32)
        for indexed, count in [(False, 9 * FIRST_CAPACITY + 7), (True, 40), (False, 1), (True, 2)]:
            for value, x, instances in chance.integers(0, SIZE, (count, 3)).tolist():
                commands.push(value, 0)
                if indexed:
                    commands.DrawIndexed(1, instances, x, -5, 0)
                else:
                    commands.Draw(1, instances, x, 0)
                expected[x] += value * instances
    assert gpu.read(image)[0].tolist() == expected.tolist()


def test_logged_draws_stay_before_a_later_change_of_state(gpu):
    image = gpu.image()
    with gpu.commands() as commands, commands.rendering(image):
        commands.paint(1, pipeline=gpu.graphics())
        for value in (2, 3):
            commands.push(value, 0)
            commands.Draw(3, 1, 0, 0)
        commands.paint(4, pipeline=gpu.graphics(blend={"colorWriteMask": 0}))
    assert (gpu.read(image) == 3).all()
