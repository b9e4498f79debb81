"""Sampling against lavapipe, where the specification leaves freedom or Pillow cannot tell."""

import numpy as np
import pytest

from benchmarks.vulkan import Peer
from kazanpy import device
from tests.benchmarks.peers import peer_or_skip
from tests.shader.running import SCREEN, fragment, glsl, stage_of
from tests.texel.test_blocks import random_blocks
from tests.texel.test_sample import NEAREST, noise


@pytest.fixture(scope="module")
def peer():
    with Peer.open(peer_or_skip("lavapipe 26")) as opened:
        yield opened


def both(peer, type, lookup, view, sampler):
    module = fragment(
        f"vec2 p = gl_FragCoord.xy / 128; result = {lookup};",
        f"layout(binding = 0) uniform {type} it;",
    )
    target = device.Image("R32G32B32A32_SFLOAT", 128, 128)
    stages = [stage_of(glsl(SCREEN, "vert")), stage_of(module)]
    draw = device.Draw(
        pipeline=device.GraphicsPipeline(stages, device.PipelineState()),
        count=3,
        bindings={(0, 0): [device.CombinedImageSampler(view, sampler)]},
    )
    commands = [device.RenderPass(colors=[device.Attachment(view=target.view())], draws=[draw])]
    replay = peer.record(commands)
    replay.submit()
    device.submit(commands)
    return target.texels(), replay.read(target).texels()


def blurred_noise(size, **options):
    image = noise(np.random.default_rng(3), "R32G32B32A32_SFLOAT", size, size, **options)
    image.generate_mipmaps()
    return image


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [("BC6H_UFLOAT_BLOCK", 0), ("BC6H_SFLOAT_BLOCK", 0), ("BC5_SNORM_BLOCK", 2 / 127)],
)
def test_blocks(peer, name, tolerance):
    view = random_blocks(np.random.default_rng(5), name, 128, 128).view()
    ours, theirs = both(peer, "sampler2D", "texture(it, p)", view, NEAREST)
    np.testing.assert_allclose(ours, theirs, atol=tolerance)
