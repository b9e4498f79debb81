import numpy as np
import pytest

from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.clears import clear_words, encode_clear
from kazanpy.texel.encoding.formats import FORMATS

NAMES = """R8G8B8A8_UNORM B8G8R8A8_SRGB R8_SNORM R5G6B5_UNORM_PACK16 A2B10G10R10_UINT_PACK32
R16G16_SINT R16G16B16A16_SFLOAT B10G11R11_UFLOAT_PACK32 R32G32B32A32_SFLOAT R32_UINT D16_UNORM
D24_UNORM_S8_UINT D32_SFLOAT S8_UINT R8G8B8_USCALED"""


@pytest.mark.parametrize("name", NAMES.split())
def test_a_clear_is_the_texel_that_numpy_makes(name):
    format, random = FORMATS[name], np.random.default_rng(1)
    scale = 400 if format.is_integer or "SCALED" in name else 1
    edges = np.concatenate([host.srgb_thresholds(), np.nextafter(host.srgb_thresholds(), 0)])
    values = np.concatenate([random.uniform(-0.2, 1.2, 202) * scale, edges]).reshape(-1, 4)
    encode, texel = encode_clear.kernel(format.number), np.zeros(32, np.uint8)
    for rgba in values:
        words = np.array(clear_words(format, rgba), np.uint32)
        encode(words.ctypes.data, texel.ctypes.data)
        expected = host.encode(format, rgba)
        assert texel[: len(expected)].tolist() == expected.tolist(), rgba
