"""Storing and comparing, without pytest's machinery."""

import numpy as np
import PIL.Image
import pytest

import kazanpy as kz
from kazanpy.testing import pixels, previews
from kazanpy.testing.comparison import Comparison
from kazanpy.texel.encoding.formats import FORMATS

SHAPES = [(5, 7), (5, 7, 2), (5, 7, 3), (5, 7, 4), (3, 5, 7), (2, 5, 7, 4), (2, 5, 7, 1)]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "u8", "f2", "f4", "f8"])
def test_every_bit_is_stored_and_every_array_can_be_shown(dtype, tmp_path):
    for shape in SHAPES:
        noise = np.random.default_rng(0).bytes(np.prod(shape) * np.dtype(dtype).itemsize)
        values = np.frombuffer(noise, dtype).reshape(shape)
        is_png = (dtype == "u1" and shape in SHAPES[:4]) or (dtype, shape) == ("u2", (5, 7))
        assert pixels.suffix_for(values) == (".png" if is_png else ".npy")
        path = tmp_path / f"image{pixels.suffix_for(values)}"
        path.write_bytes(pixels.encode(values))
        back = pixels.read(path)
        assert (back.dtype, back.shape, back.tobytes()) == (dtype, shape, noise)
        assert Comparison(values, back, 0).count == 0
        assert previews.preview(values, *previews.shown_range([values])).shape[1:] == (7, 4)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "F", "CMYK"])
def test_pillow_modes(mode, tmp_path):
    image = PIL.Image.new(mode, (7, 5))
    image.putpixel((2, 1), 1 if len(image.getbands()) == 1 else (1,) * len(image.getbands()))
    values = pixels.pixels_of(image)
    path = tmp_path / f"image{pixels.suffix_for(values)}"
    path.write_bytes(pixels.encode(values))
    np.testing.assert_array_equal(pixels.read(path), np.asarray(image))
    assert Comparison(np.zeros_like(values), values, 0).gaps[1, 2] == 1


def test_a_palette_is_looked_up():
    image = PIL.Image.new("P", (7, 5))
    image.putpalette([10, 20, 30])
    assert pixels.pixels_of(image)[0, 0].tolist() == [10, 20, 30]


@pytest.mark.parametrize(
    ("format", "texel"),
    [
        ("R8G8B8A8_UNORM", [255, 0, 0, 255]),
        ("B8G8R8A8_SRGB", [255, 0, 0, 255]),
        ("A8B8G8R8_UNORM_PACK32", [255, 0, 0, 255]),
        ("R16G16_UNORM", [65535, 0]),
        ("R16G16B16A16_SFLOAT", [1, 0, 0, 1]),
        ("A2R10G10B10_UNORM_PACK32", [1, 0, 0, 1]),
        ("B5G6R5_UNORM_PACK16", [1, 0, 0]),
    ],
)
def test_red_comes_first_whatever_the_format(format, texel):
    image = kz.Image((3, 2), format=format)
    image.write(np.tile([1.0, 0, 0, 1], (2, 3, 1)))
    assert pixels.pixels_of(image).tolist() == [[texel] * 3] * 2


def test_every_format_keeps_its_layers_rows_and_columns():
    for format in FORMATS:
        assert pixels.pixels_of(kz.Image((3, 5), format=format)).shape[:2] == (5, 3), format
        layered = pixels.pixels_of(kz.Image((3, 5), format=format, layers=2))
        assert pixels.sheet(layered).shape[:2] == (10, 3), format


@pytest.mark.parametrize(
    "bad", [None, "a.png", [1, 2], [[1], [1, 2]], np.zeros((0, 4)), np.zeros((2, 2), complex)]
)
def test_what_is_no_image_is_refused(bad):
    with pytest.raises(kz.UsageError, match="a golden image must be"):
        pixels.pixels_of(bad)


@pytest.mark.parametrize(
    ("dtype", "old", "new", "tolerance", "count"),
    [
        ("u1", 0, 255, 254, 1),
        ("u1", 7, 5, 2, 0),
        ("i1", -128, 127, 254, 1),
        ("i1", -128, 127, 255, 0),
        ("u8", 2**63, 2**63 + 1, 0, 1),
        ("?", False, True, 0, 1),
        ("f4", 1, 1 + 2**-23, 0, 1),
        ("f4", np.nan, -np.nan, 0, 0),
        ("f4", 1, np.nan, 1e30, 1),
        ("f4", np.nan, 1, 1e30, 1),
        ("f4", np.inf, np.inf, 0, 0),
        ("f4", np.inf, -np.inf, 1e30, 1),
        ("f4", 0.0, -0.0, 0, 1),
        ("f4", 0.0, -0.0, 1e-30, 0),
        ("f8", -1e308, 1e308, 1, 1),
    ],
)
def test_one_pixel(dtype, old, new, tolerance, count):
    expected, actual = np.zeros((2, 5, 7, 3), dtype)
    expected[1, 4, 2], actual[1, 4, 2] = old, new
    comparison = Comparison(expected, actual, tolerance)
    assert comparison.count == count
    assert np.argwhere(previews.difference(comparison)[..., 0] == 255).tolist() == [[1, 4]] * count
    assert not count or "at x=4, y=1:" in comparison.describe(0)


def test_the_layer_is_named():
    expected, actual = np.zeros((2, 3, 5, 7), "f4")
    actual[2, 1, 4] = 0.1
    message = Comparison(expected, actual, 0).describe(0)
    assert "x=4, y=1 of layer 2: expected 0.0, got 0.1." in message


def test_depths_are_stretched_and_nan_is_magenta():
    depth = np.array([[0.99, 1.0, np.nan]], "f4")
    picture = previews.preview(depth, *previews.shown_range([depth]))
    assert picture[0, :, :3].tolist() == [[0, 0, 0], [255, 255, 255], [255, 0, 255]]
