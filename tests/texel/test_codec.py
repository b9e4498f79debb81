"""Both codecs against the specification's formulas, and against each other on every format."""

import struct

import numpy as np
import pytest

from kazanpy.errors import UsageError
from kazanpy.jit.graph.kinds import I32, LANES, PTR
from kazanpy.jit.graph.value import broadcast
from kazanpy.jit.language.control import counting
from kazanpy.jit.running.kernel import kernel
from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.codec import pack, unpack, value_kind
from kazanpy.texel.encoding.formats import FORMATS, Numeric, find_format

COUNT = 4096
STORED = [each for each in FORMATS.values() if len(each.planes) == 1 and not each.is_compressed]


def native(format, texels, rgba):
    """Unpacks `texels` and packs `rgba`. The bits above a short texel are set."""
    kind, count = value_kind(format), -(-format.size // 4)

    def body(words, unpacked, values, packed):
        with counting(0, COUNT, LANES) as i:
            given = [(words + (i + w * COUNT) * 4).load(I32, LANES) for w in range(count)]
            for c, value in enumerate(unpack(format, given)):
                (unpacked + (i + c * COUNT) * kind.size).store(broadcast(value, LANES))
            given = [(values + (i + c * COUNT) * kind.size).load(kind, LANES) for c in range(4)]
            for w, word in enumerate(pack(format, given)):
                (packed + (i + w * COUNT) * 4).store(word)

    padded = np.pad(texels, ((0, 0), (0, -format.size % 4)), constant_values=255)
    words, values = padded.view(np.uint32).T.copy(), rgba.T.copy()
    arrays = words, np.zeros_like(values), values, np.zeros_like(words)
    kernel(body, [PTR] * 4)(*(array.ctypes.data for array in arrays))
    packed = arrays[3].T.copy().view(np.uint8)
    assert not packed[:, format.size :].any()
    return arrays[1].T, packed[:, : format.size]


def awkward_values(format, random):
    dtype = host.value_type(format)
    if format.is_integer:
        wide = random.integers(0, 256, (COUNT, 4 * dtype.itemsize), np.uint8).view(dtype)
        return wide >> random.integers(0, 8 * dtype.itemsize, wide.shape).astype(dtype)
    values = random.uniform(-1.2, 1.2, (COUNT, 4))
    values[::2] *= 2.0 ** random.integers(-26, 20, (COUNT // 2, 1))
    special = [np.nan, np.inf, -np.inf, 0, 1, -1, 0.5, 65408, 65535, 1e30, 0.9995, 2**-15, 2.5]
    values[: len(special)] = np.array(special)[:, None]
    return values.astype(dtype)


@pytest.mark.parametrize("format", STORED, ids=repr)
def test_native_and_host_codecs_agree(format):
    random = np.random.default_rng(format.number)
    texels = random.integers(0, 256, (COUNT, format.size), np.uint8)
    texels[:256] = np.arange(256)[:, None]
    rgba = awkward_values(format, random)
    unpacked, packed = native(format, texels, rgba)
    decoded, encoded = host.decode(format, texels), host.encode(format, rgba)
    if format.numeric is Numeric.SRGB:
        np.testing.assert_allclose(unpacked, decoded, rtol=1.3e-3)
        assert np.abs(packed.astype(int) - encoded).max() <= 1
        return
    rounds = format.numeric in (Numeric.UNORM, Numeric.SNORM)
    np.testing.assert_allclose(unpacked, decoded, rtol=1.2e-7 * rounds)
    np.testing.assert_array_equal(unpacked[decoded == 1], 1)
    np.testing.assert_array_equal(packed, encoded)


@pytest.mark.parametrize(
    "name", ["R8G8B8A8_SRGB", "R8G8B8A8_UNORM", "R16G16_UNORM", "R5G6B5_UNORM_PACK16"]
)
def test_texels_round_trip(name):
    format = FORMATS[name]
    texels = np.random.default_rng(1).integers(0, 256, (COUNT, format.size), np.uint8)
    texels[:256] = np.arange(256)[:, None]
    decoded = host.decode(format, texels)
    unpacked, packed = native(format, texels, decoded)
    assert (packed == texels).all()
    assert (native(format, texels, unpacked)[1] == texels).all()
    assert (host.encode(format, decoded) == texels).all()
    assert unpacked[255, 0] == 1


def test_srgb_follows_the_formula():
    format = FORMATS["R8_SRGB"]
    linear = np.linspace(0, 1, COUNT) ** 2
    linear[1:3] = 0.5, 0.5 + 0.5 * ((0x80 / 255 + 0.055) / 1.055) ** 2.4
    exact = 255 * np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    rgba = np.repeat(linear[:, None], 4, 1).astype(np.float32)
    packed = native(format, np.zeros((COUNT, 1), np.uint8), rgba)[1][:, 0]
    assert np.abs(packed - exact).max() < 0.54
    assert list(packed[1:3]) == [188, 0xCD]
    assert np.abs(host.encode(format, rgba)[:, 0] - exact).max() < 0.5001


@pytest.mark.parametrize(
    ("name", "rgba", "expected"),
    [
        ("B8G8R8A8_SRGB", (0.5, 0, 1, 0.5), bytes([255, 0, 188, 128])),
        ("R8G8B8A8_UNORM", (np.nan, -1, 2, 0.2), bytes([0, 0, 255, 51])),
        ("A8B8G8R8_SNORM_PACK32", (np.nan, -2, 1, -0.5), struct.pack("4b", 0, -127, 127, -64)),
        ("R5G6B5_UNORM_PACK16", (1, 0, 1 / 31, 1), struct.pack("<H", 0xF801)),
        ("A2B10G10R10_UINT_PACK32", (1, 2, 5000, 2), struct.pack("<I", 0xBFF00801)),
        ("A2R10G10B10_SINT_PACK32", (0, 0, -1, -2), struct.pack("<I", 0x800003FF)),
        ("B10G11R11_UFLOAT_PACK32", (1, -1, 1e9, 1), struct.pack("<I", 0x3C0 | 0x3DF << 22)),
        ("E5B9G9R9_UFLOAT_PACK32", (1, 0.5, 0, 1), struct.pack("<I", 256 | 128 << 9 | 16 << 27)),
        ("R16G16_SFLOAT", (1.5, 1e6), struct.pack("<2e", 1.5, np.inf)),
        ("R32G32_UINT", (2**32 - 1, -5), struct.pack("<2I", 2**32 - 1, 0)),
        ("R32_SINT", (1e20,), struct.pack("<i", 2**31 - 1)),
        ("R64_SFLOAT", (0.1,), struct.pack("<d", 0.1)),
        ("A8_UNORM", (1, 1, 1, 0.2), bytes([51])),
        ("D24_UNORM_S8_UINT", (1.0,), struct.pack("<I", 0xFFFFFF)),
        ("D32_SFLOAT", (0.25, 0, 0, 0), struct.pack("<f", 0.25)),
    ],
)
def test_known_texels(name, rgba, expected):
    assert host.encode(FORMATS[name], rgba).tobytes() == expected


def test_formats_have_vulkans_numbers_and_names():
    assert find_format("vk_format_r8g8b8a8_unorm").number == 37
    assert FORMATS["A4R4G4B4_UNORM_PACK16"].number == 1000340000
    assert {format.number for format in FORMATS.values()} >= set(range(1, 131))
    with pytest.raises(UsageError, match="Try R8G8B8A8_UNORM"):
        find_format("R8G8B8A8_UNROM")
