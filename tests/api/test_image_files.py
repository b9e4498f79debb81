"""Textures as cameras and editors save them."""

import numpy as np
import PIL.Image
import pytest

import kazanpy as kz
from kazanpy.device.physical.limits import MAX_IMAGE_SIZE

RANDOM = np.random.default_rng(0)
BYTES = RANDOM.integers(0, 256, (3, 5, 4), np.uint8)
WORDS = RANDOM.integers(0, 65536, (3, 5, 4), np.uint16)
GREY, OPAQUE = BYTES[..., 0], np.full((3, 5), 255)


@pytest.fixture
def opened(tmp_path):
    def opened(picture, name="a.PNG", **options):
        picture = PIL.Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
        picture.save(tmp_path / name, **options)
        return kz.Image.open(tmp_path / name)

    return opened


@pytest.mark.parametrize("alphas", [None, 2, bytes([9, 0, 200, 255])])
def test_palette(opened, alphas):
    colors, indices = BYTES[0, :4].copy(), GREY % 4
    picture = PIL.Image.fromarray(indices)
    picture.putpalette(colors[:, :3].tobytes())
    colors[:, 3] = list(alphas) if isinstance(alphas, bytes) else (np.arange(4) != alphas) * 255
    options = {} if alphas is None else {"transparency": alphas}
    assert np.array_equal(opened(picture, **options), colors[indices])


def test_grey(opened):
    assert np.array_equal(opened(GREY), np.dstack([GREY] * 3 + [OPAQUE]))
    assert np.array_equal(opened(BYTES[..., :2]), BYTES[..., [0, 0, 0, 1]])
    assert np.array_equal(opened(GREY > 127), np.dstack([(GREY > 127) * 255] * 3 + [OPAQUE]))


@pytest.mark.parametrize(("name", "dtype"), [("a.png", "<u2"), ("a.TIF", "<u2"), ("a.tif", ">u2")])
def test_16_bit_grey_keeps_every_bit(opened, name, dtype):
    grey = WORDS[..., 0]
    values = np.asarray(opened(grey.astype(dtype), name), float)
    assert np.array_equal(np.rint(values * 65535), np.dstack([grey] * 3 + [OPAQUE * 257]))


@pytest.mark.parametrize(("name", "tolerance"), [("a.tiff", 0.5), ("a.JPG", 3)])
def test_cmyk(opened, name, tolerance):
    inks = BYTES.repeat(8, 0).repeat(8, 1)
    picture = PIL.Image.frombytes("CMYK", (40, 24), inks.tobytes())
    values = np.asarray(opened(picture, name, **{"quality": 100} if "JPG" in name else {}))
    expected = (255 - inks[..., :3]) * (1 - inks[..., 3:] / 255)
    assert np.abs(values[..., :3] - expected).max() <= tolerance
    assert (values[..., 3] == 255).all()


UPRIGHT = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("orientation", UPRIGHT)
def test_exif_orientation(opened, name, orientation):
    stored, exif = GREY.repeat(8, 0).repeat(8, 1), PIL.Image.Exif()
    exif[0x0112] = orientation
    values = np.asarray(opened(stored, name, exif=exif, **{"quality": 100} if "j" in name else {}))
    assert np.array_equal(values[..., 0], UPRIGHT[orientation](stored))


def box_filtered(values, height, width):
    rows, columns = values.shape[:2]
    fine = values.astype(float).repeat(height, 0).repeat(width, 1)
    return fine.reshape(height, rows, width, columns, -1).mean((1, 3))


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (9, 1), (3, 5), (12, 10), (37, 21)])
def test_mipmaps_of_any_size(opened, shape):
    above = np.random.default_rng(1).integers(0, 256, (*shape, 4), np.uint8)
    image = opened(above)
    assert np.array_equal(image, above)
    for level in range(1, max(shape).bit_length()):
        values = np.asarray(image.view(level=level))
        expected = box_filtered(above, *(max(length >> level, 1) for length in shape))
        assert np.abs(values - expected).max() <= 0.501
        above = values
    assert above.shape == (1, 1, 4)


@pytest.mark.parametrize(("dtype", "channels"), [(np.uint8, (4,)), (np.uint16, ())])
def test_a_picture_over_the_devices_limit_is_scaled_down(opened, dtype, channels):
    top = np.iinfo(dtype).max
    pixels = np.random.default_rng(2).integers(0, top, (4, 2 * MAX_IMAGE_SIZE, *channels), dtype)
    with pytest.warns(UserWarning, match=r"a\.PNG is 32768x4.*scaled to 16384x2"):
        values = np.asarray(opened(pixels)) * (1 if channels else float(top))
    expected = pixels.reshape(2, 2, MAX_IMAGE_SIZE, 2, -1).mean((1, 3))
    assert np.abs(values[..., : expected.shape[-1]] - expected).max() <= 0.51
