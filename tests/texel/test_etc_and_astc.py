"""ETC2, EAC and ASTC on random blocks, against other people's decoders; and their files."""

import struct

import numpy as np
import pytest

import kazanpy as kz
from kazanpy.device import BlitImage, ImageBlit, submit
from kazanpy.device.resources import Image
from kazanpy.texel.access.fetch import fetch
from kazanpy.texel.descriptors.state import Sampler
from tests.texel.test_blocks import random_blocks
from tests.texel.test_sample import COUNT, check, run

MAGENTA = [1, 0, 1, 1]


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.mark.parametrize(
    ("name", "decoder", "steps"),
    [
        ("ETC2_R8G8B8A1_UNORM_BLOCK", "etc2a1", 0),
        ("ETC2_R8G8B8A8_UNORM_BLOCK", "etc2a8", 0),
        ("EAC_R11G11_UNORM_BLOCK", "eacrg", 1),  # it keeps the top 8 bits
    ],
)
def test_etc_agrees_with_another_decoder(random, name, decoder, steps):
    decode = getattr(pytest.importorskip("texture2ddecoder"), f"decode_{decoder}")
    image = random_blocks(random, name, 256, 256)
    bgra = np.frombuffer(decode(image.texels().tobytes(), 256, 256), np.uint8).reshape(256, 256, 4)
    expected = bgra[..., [2, 1, 0, 3]]
    if "A1" in name:  # the specification's transparent texels are black
        expected[expected[..., 3] == 0] = 0
    np.testing.assert_allclose(image.read() * 255, expected, atol=steps + 1e-3)


@pytest.mark.parametrize(
    ("block", "value"),
    [("8010" + "00" * 6, -1023), ("0a00" + "ff" * 6, 10 * 8 + 14), ("f62d" + "00" * 6, -80 - 16)],
)
def test_signed_eac(block, value):
    image = Image("EAC_R11_SNORM_BLOCK", 4, 4)
    image.texels()[0, 0] = list(bytes.fromhex(block))
    np.testing.assert_allclose(image.read()[..., 0] * 1023, value, atol=0.04)


@pytest.mark.parametrize("name", ["5x4_SRGB", "12x10_UNORM"])
def test_astc_agrees_with_the_reference_decoder(random, name):
    arm = pytest.importorskip("astc_encoder")
    image, is_srgb = random_blocks(random, f"ASTC_{name}_BLOCK", 1200, 600), "SRGB" in name
    image.texels()[0, :, :2] = 0xFC, 0xFD  # void extents
    profile = arm.ASTCProfile.LDR_SRGB if is_srgb else arm.ASTCProfile.LDR
    context = arm.ASTCContext(arm.ASTCConfig(profile, *image.format.block))
    result = arm.ASTCImage(arm.ASTCType.U8 if is_srgb else arm.ASTCType.F16, 1200, 600)
    context.decompress(image.texels().tobytes(), result, arm.ASTCSwizzle.from_str("RGBA"))
    expected = Image(image.format.decoded, 1200, 600)
    expected.texels().view(np.uint8).flat = np.frombuffer(result.data, np.uint8)
    actual, wanted = image.read(), expected.read()
    # Its colour for an illegal block is NaN, which as bytes is white.
    illegal = np.isnan(wanted).any(-1) | (wanted == 1).all(-1) & (actual == MAGENTA).all(-1)
    wanted[illegal] = MAGENTA
    assert (wanted != MAGENTA).any(-1).mean() > 0.02
    assert (actual[..., :3] == wanted[..., :3]).all()
    # It widens the alpha of sRGB as it does linear channels, which the specification does not.
    np.testing.assert_allclose(actual[..., 3], wanted[..., 3], rtol=0, atol=is_srgb / 254)


def legal_blocks(random, name, *sizes, **options):
    """A grid of 4x4 weights between two colours."""
    image = random_blocks(random, name, *sizes, **options)
    for level, layer in np.ndindex(image.levels, image.layers):
        blocks = image.texels(level, layer)
        blocks[..., :2] = 0x42, 0x80
        blocks[..., 2] |= 1
    return image


def test_large_blocks_are_filtered_and_fetched(random):
    image = legal_blocks(random, "ASTC_10x6_UNORM_BLOCK", 45, 21, levels=3)
    check(random, image, Sampler())
    image = legal_blocks(random, "ASTC_12x12_SRGB_BLOCK", 30, 30, layers=2)
    view, (x, y, layer) = image.view(), random.integers(0, [[30], [30], [2]], (3, COUNT))
    actual = run(view, lambda it, *at: fetch(it, view.state, at), x, y, layer)
    expected = np.stack([image.read(0, 0), image.read(0, 1)])[layer, y, x]
    assert len(np.unique(expected)) > 100
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_a_blit_starts_within_a_block(random):
    source = legal_blocks(random, "ASTC_6x5_UNORM_BLOCK", 40, 23)
    target = Image("R16G16B16A16_SFLOAT", 27, 12)
    region = ImageBlit(source_bounds=((13, 11, 0), (40, 23, 1)))
    submit([BlitImage(source=source, target=target, regions=[region])])
    assert (target.read() == source.read()[11:, 13:]).all()


def one_colour(*rgba):
    return b"\xfc\xfd" + b"\xff" * 6 + struct.pack("<4H", *(0xFFFF * each for each in rgba))


RED, BLUE = one_colour(1, 0, 0, 1), one_colour(0, 0, 1, 1)
KTX = struct.pack("<13I", 0x04030201, 0, 1, 0, 0x93B2, 0x1908, 8, 5, 0, 0, 1, 2, 4)
KTX2 = struct.pack("<9I32x6Q", 161, 1, 8, 5, 0, 0, 1, 2, 0, 144, 32, 32, 128, 16, 16)
FILES = {
    "a.astc": bytes.fromhex("13aba15c 050501 080000 050000 010000") + RED + BLUE,
    "a.ktx": b"\xabKTX 11\xbb\r\n\x1a\n"
    + KTX
    + b"....\x20\0\0\0"
    + RED
    + BLUE
    + b"\x10\0\0\0"
    + BLUE,
    "a.ktx2": b"\xabKTX 20\xbb\r\n\x1a\n" + KTX2 + BLUE + RED + BLUE,
}


@pytest.mark.parametrize("name", FILES)
def test_files_stay_compressed(tmp_path, name):
    (path := tmp_path / name).write_bytes(FILES[name])
    image = kz.Image.open(path)
    assert (image.format, image.size) == ("ASTC_5x5_UNORM_BLOCK", (8, 5))
    assert np.asarray(image).tobytes() == RED + BLUE
    assert name == "a.astc" or np.asarray(image.view(level=1)).tobytes() == BLUE
    assert kz.Image.open(path, format="astc_5x5_srgb_block").format == "ASTC_5x5_SRGB_BLOCK"
    with pytest.raises(kz.UsageError, match="is ASTC_5x5_UNORM_BLOCK, not BC7"):
        kz.Image.open(path, format="BC7_UNORM_BLOCK")
    for length in range(len(FILES[name])):
        path.write_bytes(FILES[name][:length])
        with pytest.raises(kz.UsageError, match="cannot read"):
            kz.Image.open(path)
