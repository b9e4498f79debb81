"""Running a fragment shader on two packets at once changes no byte."""

import numpy as np
import pytest

from kazanpy import device as d
from kazanpy.raster.fragments import fragment as kernels
from kazanpy.texel.descriptors.views import ViewType
from tests.drawing import draw_pixels, fragment, pipeline, random_triangles, render

BODY = """float sum = 0, kept[40];
    for (int i = 0; i < 9; i++) { if (sum > linear.x) break; sum += 0.3; kept[i * 4] = sum; }
    if (linear.y > 0.9) discard;
    color = texture(NAME, COORDINATES) + kept[int(linear.z * 8) * 4] + dFdx(gl_FragCoord.x);"""


@pytest.mark.parametrize(
    ("format", "cube", "sampler"),
    [
        ("R8G8B8A8_UNORM", False, d.Sampler()),
        ("R8G8B8A8_SRGB", True, d.Sampler(max_anisotropy=4)),
        ("BC3_UNORM_BLOCK", False, d.Sampler()),
        ("BC6H_UFLOAT_BLOCK", False, d.Sampler()),
        ("BC7_UNORM_BLOCK", False, d.Sampler()),
    ],
)
def test_pairs_give_the_same_bytes(monkeypatch, format, cube, sampler):
    rng = np.random.default_rng(3)
    image = d.Image(format, 16, 16, levels=3, layers=6 if cube else 1)
    image.memory.data[:] = rng.integers(0, 256, image.memory.size)
    view = image.view(type=ViewType.CUBE if cube else ViewType.D2)
    triangles, values = random_triangles(rng, 30, 64, 64, 20), rng.random((90, 4))
    pictures = []
    for paired in (False, True):
        monkeypatch.setattr(kernels, "gains_by_pairs", lambda *_, paired=paired: paired)
        name = f"paired{paired}"  # so that the two are cached apart
        body = BODY.replace("NAME", name).replace(
            "COORDINATES", "linear.xyz - 0.5" if cube else "linear.xy"
        )
        shader = fragment(
            body, f"layout(binding = 0) uniform sampler{'Cube' if cube else '2D'} {name};"
        )
        bindings = {(0, 0): [d.CombinedImageSampler(view, sampler)]}
        pictures.append(
            render([draw_pixels(pipeline(shader), triangles, values, bindings=bindings)])
        )
    assert np.count_nonzero(pictures[0]) > 1000
    assert pictures[0].tobytes() == pictures[1].tobytes()
