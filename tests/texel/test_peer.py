"""Sampling against lavapipe, where the specification leaves freedom or Pillow cannot tell."""

import numpy as np
import pytest

from benchmarks.vulkan import Peer
from kazanpy import device
from kazanpy.device import GenerateMipmaps, Sampler, ViewType, submit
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
    submit([GenerateMipmaps(image=image)])
    return image


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [("BC6H_UFLOAT_BLOCK", 0), ("BC6H_SFLOAT_BLOCK", 0), ("BC5_SNORM_BLOCK", 2 / 127)],
)
def test_blocks(peer, name, tolerance):
    view = random_blocks(np.random.default_rng(5), name, 128, 128).view()
    ours, theirs = both(peer, "sampler2D", "texture(it, p)", view, NEAREST)
    np.testing.assert_allclose(ours, theirs, atol=tolerance)


@pytest.mark.parametrize("size", [4, 64])
@pytest.mark.parametrize("function", ["texture", "textureGather"])
def test_cubes(peer, function, size):
    view = blurred_noise(size, layers=6).view(type=ViewType.CUBE)
    direction = "vec3(sin(p.x * 6.3), 1 / tan(p.y * 3.1), cos(p.x * 6.3))"
    ours, theirs = both(peer, "samplerCube", f"{function}(it, {direction})", view, Sampler())
    assert np.quantile(abs(ours - theirs), 0.999) < 1e-3  # the sines differ, and so may a texel


def test_anisotropic_level_of_detail(peer):
    lookup = "textureQueryLod(it, vec2(p.x - 0.5, 0.3) / (p.y + 0.05)).xyxy"
    view, sampler = blurred_noise(64).view(), Sampler(max_anisotropy=16)
    np.testing.assert_allclose(*both(peer, "sampler2D", lookup, view, sampler), atol=0.045)
