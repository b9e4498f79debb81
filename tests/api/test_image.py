import io
import pickle

import numpy as np
import PIL.Image
import pytest

import kazanpy as kz

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 5, 4), np.uint8)


@pytest.mark.parametrize("format", ["R8G8B8A8_UNORM", "vk_format_b8g8r8a8_srgb", None])
def test_bytes_survive_saving(tmp_path, format):
    image = kz.Image.from_array(PIXELS, format=format)
    image.save(tmp_path / "new/A.PNG")
    assert np.array_equal(PIL.Image.open(tmp_path / "new/A.PNG"), PIXELS)
    assert np.array_equal(PIL.Image.open(io.BytesIO(image._repr_png_())), PIXELS)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["A.PNG"]


def test_floats_are_linear_and_clamped_when_saved():
    assert np.asarray(kz.Image.from_array([[0.5]], format="R8G8B8A8_SRGB"))[0, 0, 0] == 188
    png = kz.Image.from_array([[[2.0, np.nan, 0.2]]])._repr_png_()
    assert PIL.Image.open(io.BytesIO(png)).getpixel((0, 0)) == (255, 0, 51, 255)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "CMYK"])
def test_file_modes(tmp_path, mode):
    picture = PIL.Image.fromarray(PIXELS[..., :3]).convert(mode)
    picture.save(tmp_path / "a.tiff")
    assert np.array_equal(kz.Image.open(tmp_path / "a.tiff"), picture.convert("RGBA"))


def test_sixteen_bits_are_kept(tmp_path):
    PIL.Image.fromarray(np.array([[1, 40000]], np.uint16)).save(tmp_path / "a.png")
    grey = np.asarray(kz.Image.open(tmp_path / "a.png"))[0, :, 1]
    assert grey == pytest.approx([1 / 65535, 40000 / 65535])


def test_exif_turns_the_picture(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(PIXELS).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(kz.Image.open(tmp_path / "a.png"), np.rot90(PIXELS, -1))


def test_a_copy_has_its_own_memory():
    image = kz.Image.from_array(PIXELS)
    copy = pickle.loads(pickle.dumps(image))
    np.asarray(image)[:] = 0
    assert np.array_equal(copy, PIXELS)
    assert copy._sampled.attachable["aspects"]["address"][2] == np.asarray(copy).ctypes.data


def test_refusals(tmp_path):
    with pytest.raises(kz.UsageError, match="0 to 1 or 0 to 255"):
        kz.Image.from_array([[1, 0]])
    with pytest.raises(kz.LimitError):
        kz.Image((10**6, 10**6))
    (tmp_path / "cut.png").write_bytes(kz.Image.from_array(PIXELS)._repr_png_()[:60])
    with pytest.raises(kz.UsageError, match=r"cut\.png"):
        kz.Image.open(tmp_path / "cut.png")
