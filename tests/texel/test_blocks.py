"""BC1 to BC7 on random blocks, against Pillow's decoder."""

import numpy as np
import PIL.Image
import pytest

from kazanpy.device import GenerateMipmaps, submit
from kazanpy.device.resources import Buffer, BufferView, Image
from kazanpy.errors import UnsupportedError, UsageError
from kazanpy.texel.access.fetch import fetch
from kazanpy.texel.descriptors.state import AddressMode, BorderColor, Sampler
from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.formats import FORMATS
from tests.texel.test_sample import COUNT, check, run

COMPRESSED = [name for name in FORMATS if name.startswith("BC")]


@pytest.fixture
def random():
    return np.random.default_rng(13)


def random_blocks(random, name, *sizes, **options):
    image = Image(name, *sizes, **options)
    for level, layer in np.ndindex(image.levels, image.layers):
        blocks = image.texels(level, layer)
        blocks[...] = random.integers(0, 256, blocks.shape)
        if name.startswith("BC7"):  # every mode equally often
            blocks[..., 0] = (blocks[..., 0] | 1) << random.integers(0, 8, blocks.shape[:-1])
    return image


def pillow(image, mode, *arguments):
    size, data = (image.width, image.height), image.texels().tobytes()
    return np.atleast_3d(PIL.Image.frombytes(mode, size, data, "bcn", *arguments))


@pytest.mark.parametrize(
    ("name", "mode", "arguments", "steps"),
    [
        ("BC1_RGBA_UNORM_BLOCK", "RGBA", (1, "DXT1"), 0),
        ("BC2_UNORM_BLOCK", "RGBA", (2, "DXT3"), 0),
        ("BC3_UNORM_BLOCK", "RGBA", (3, "DXT5"), 1),  # Pillow rounds these down
        ("BC4_UNORM_BLOCK", "L", (4, "BC4"), 1),
        ("BC5_UNORM_BLOCK", "RGB", (5, "BC5"), 1),
        ("BC6H_UFLOAT_BLOCK", "RGB", (6, "BC6H"), 1.25),  # and clamps these to bytes
        ("BC7_UNORM_BLOCK", "RGBA", (7, "BC7"), 0),
    ],
)
def test_decoding_agrees_with_pillow(random, name, mode, arguments, steps):
    image = random_blocks(random, name, 510, 509)
    actual = image.read()[..., : len(mode)].clip(0, 1) * 255
    np.testing.assert_allclose(actual, pillow(image, mode, *arguments), atol=steps + 1e-3)


def test_bc1_without_alpha_is_opaque(random):
    image = random_blocks(random, "BC1_RGB_SRGB_BLOCK", 64, 64)
    expected = host.srgb_table()[pillow(image, "RGBA", 1, "DXT1")]
    expected[..., 3] = 1
    assert (image.read() == expected).all()


@pytest.mark.parametrize(
    ("ends", "values"),
    [
        ((70, -70), [70, -70, 50, 30, 10, -10, -30, -50]),
        ((-128, 123), [-127, 123, -77, -27, 23, 73, -127, 127]),
    ],
)
def test_signed_channels(ends, values):
    image = Image("BC4_SNORM_BLOCK", 4, 4)
    indices = sum(i % 8 << 3 * i for i in range(16)).to_bytes(6, "little")
    image.texels()[0, 0] = list(np.int8(ends).tobytes() + indices)
    np.testing.assert_allclose(image.read()[..., 0].ravel() * 127, values * 2, atol=0.002)


def test_reserved_modes_are_black():
    for name, first_byte, alpha in (("BC7_UNORM_BLOCK", 0, 0), ("BC6H_SFLOAT_BLOCK", 19, 1)):
        image = Image(name, 4, 4)
        image.texels()[0, 0] = [first_byte] + [0xA5] * 15
        assert (image.read() == [0, 0, 0, alpha]).all()


@pytest.mark.parametrize("name", [name for name in COMPRESSED if "BC6H" not in name][::2])
def test_filtering(random, name):
    white = BorderColor.FLOAT_OPAQUE_WHITE
    sampler = Sampler(address_u=AddressMode.CLAMP_TO_BORDER, border_color=white)
    check(random, random_blocks(random, name, 21, 10, levels=5), sampler)


def test_filtering_a_volume(random):
    check(random, random_blocks(random, "BC1_RGB_UNORM_BLOCK", 9, 6, 5, levels=3), Sampler())


@pytest.mark.parametrize("lanes", [1, 16])
@pytest.mark.parametrize("name", ["BC6H_SFLOAT_BLOCK", "BC7_UNORM_BLOCK"])
def test_fetch_with_a_different_block_in_each_lane(random, name, lanes):
    image = random_blocks(random, name, 60, 60, levels=2, layers=2)
    view, (x, y) = image.view(base_level=1, base_layer=1), random.integers(0, 30, (2, COUNT))
    actual = run(view, lambda it, *at: fetch(it, view.state, at), x, y, lanes=lanes)
    np.testing.assert_allclose(actual, image.read(1, 1)[y, x], rtol=1e-6)


def test_a_plain_view_has_a_texel_for_each_block(random):
    image = random_blocks(random, "BC1_RGB_UNORM_BLOCK", 42, 20, levels=3)
    view = image.view("R32G32_UINT", base_level=1)
    assert (view.width, view.height, view.levels, view.attachable["aspects"]["row_pitch"][2]) == (
        6,
        3,
        1,
        48,
    )
    x, y = random.integers(0, [[6], [3]], (2, COUNT))
    actual = run(view, lambda it, *at: fetch(it, view.state, at), x, y)
    assert (actual[:, :2] == image.texels(1).view(np.uint32)[y, x]).all()


def test_what_blocks_cannot_do():
    image = Image("BC7_UNORM_BLOCK", 8, 8, levels=2)
    with pytest.raises(UnsupportedError, match="does not compress"):
        image.write([1, 0, 0, 1])
    with pytest.raises(UsageError, match="Store each level"):
        submit([GenerateMipmaps(image=image)])
    with pytest.raises(UsageError, match="cannot be viewed"):
        Image("R32G32B32A32_UINT", 8, 8).view(image.format)
    with pytest.raises(UsageError, match="texel buffer"):
        BufferView(Buffer(64), image.format)
