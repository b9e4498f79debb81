"""Files of more than 8 bits, made and read back by other code than kazanpy's."""

import copy
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import OpenEXR
import PIL.Image
import pytest
import tifffile

import kazanpy as kz
from kazanpy.amber.runner import run_script
from kazanpy.cli import main
from kazanpy.testing import pixels as golden

RANDOM = np.random.default_rng(0)
WORDS = RANDOM.integers(0, 65536, (3, 9, 4), np.uint16)
FLOATS = (RANDOM.normal(size=(3, 9, 4)) * 1000).astype(np.float32)
ORDERS = {1: [0, 0, 0], 2: [0, 0, 0, 1], 3: [0, 1, 2], 4: [0, 1, 2, 3]}
RGBE = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(kz.__file__).parents[1]))


def assert_opens(name, pixels):
    scaled = pixels / np.float32(65535) if pixels.dtype == np.uint16 else pixels
    rgba = np.dstack([scaled[..., ORDERS[pixels.shape[2]]], np.ones(pixels.shape[:2])])[..., :4]
    np.testing.assert_array_equal(kz.Image.open(name), rgba)


def read_back(name):
    data = Path(name).read_bytes()
    match Path(name).suffix:
        case ".exr":
            (channel,) = OpenEXR.File(name).channels().values()
            return channel.pixels
        case ".pfm":
            mark, size, scale, body = data.split(b"\n", 3)
            assert float(scale) < 0
            shape = [*map(int, size.split()[::-1]), *[3] * (mark == b"PF")]
            return np.frombuffer(body, "<f4").reshape(shape)[::-1]
        case ".npy":
            return np.load(name)
        case suffix:
            codec = {".png": "png", ".apng": "apng", ".tif": "tiff", ".hdr": "rgbe"}[suffix]
            return getattr(imagecodecs, f"{codec}_decode")(data)


def write_png(pixels):
    Path("a.png").write_bytes(imagecodecs.png_encode(pixels.copy()))


@pytest.mark.parametrize("channels", ORDERS)
def test_16_bit_png_is_read_whole(channels):
    write_png(WORDS[..., :channels])
    assert_opens("a.png", WORDS[..., :channels])
    assert np.array_equal(np.atleast_3d(golden.read(Path("a.png"))), WORDS[..., :channels])


def test_16_bit_png_with_a_transparent_colour():
    write_png(WORDS[..., :3])
    data, chunk = Path("a.png").read_bytes(), b"tRNS" + WORDS[1, 2, :3].astype(">u2").tobytes()
    framed = struct.pack(">I10sI", 6, chunk, zlib.crc32(chunk))
    Path("a.png").write_bytes(data[:33] + framed + data[33:])
    assert np.argwhere(np.asarray(kz.Image.open("a.png"))[..., 3] != 1).tolist() == [[1, 2]]


@pytest.mark.parametrize("values", [WORDS, FLOATS, FLOATS.astype(np.float16)])
@pytest.mark.parametrize("channels", ORDERS)
@pytest.mark.parametrize("options", [{}, {"compression": "lzw", "byteorder": ">"}])
def test_tiff_is_read_whole(values, channels, options):
    pixels = values[..., :channels]
    kind = {"photometric": "rgb" if channels > 2 else "minisblack"}
    alpha = ["unassalpha"] * (channels % 2 == 0)
    tifffile.imwrite("a.tif", pixels.squeeze(), extrasamples=alpha, **kind, **options)
    assert_opens("a.tif", pixels)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_planar_tiff_is_turned_as_pillow_turns_bytes(orientation):
    planes = np.moveaxis(WORDS[..., :3] >> 8, 2, 0)
    tags = [(274, "H", 1, orientation)]
    options = {"photometric": "rgb", "extratags": tags}
    tifffile.imwrite("deep.tif", planes * 257, planarconfig="separate", **options)
    tifffile.imwrite("bytes.tif", np.moveaxis(planes, 0, 2).astype(np.uint8), **options)
    deep = np.rint(np.asarray(kz.Image.open("deep.tif")) * 255)
    assert np.array_equal(deep, kz.Image.open("bytes.tif"))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"photometric": "separated"}, [0.5, 0.375, 0.25, 1]),
        ({"photometric": "rgb", "extrasamples": ["assocalpha"]}, [0, 0.5, 1, 0.5]),
    ],
)
def test_inks_and_premultiplied_alpha(options, expected):
    tifffile.imwrite("a.tif", np.array([[[0, 16384, 32768, 32768]]], np.uint16), **options)
    assert np.asarray(kz.Image.open("a.tif"))[0, 0] == pytest.approx(expected, abs=3e-5)


def test_wide_integers_keep_their_range():
    tifffile.imwrite("a.tif", values := np.array([[-5, 2**24 + 1]], np.int32))
    assert_opens("a.tif", np.float32(values[..., None] / 65535))
    assert np.array_equal(kz.Image.open("a.tif", format="R32_SINT"), values)


def test_compressed_tiff_without_the_extra():
    tifffile.imwrite("grey.tif", WORDS[..., 0], compression="lzw")
    tifffile.imwrite("colour.tif", WORDS, photometric="rgb", compression="lzw")
    program = (
        "import sys; sys.modules['imagecodecs'] = None; import kazanpy as kz\n"
        "print(kz.Image.open('grey.tif', mipmaps=False).size); kz.Image.open('colour.tif')"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "(9, 3)\n"
    assert "kazanpy[images]" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(("mark", "channels"), [("PF", 3), ("Pf", 1)])
@pytest.mark.parametrize(("scale", "dtype", "end"), [("-1.0", "<f4", "\n"), ("1", ">f4", "\r\n")])
def test_pfm(mark, channels, scale, dtype, end):
    header = end.join([mark, "9 3", scale, ""]).encode()
    Path("a.pfm").write_bytes(header + FLOATS[::-1, :, :channels].astype(dtype).tobytes())
    assert_opens("a.pfm", FLOATS[..., :channels])


@pytest.mark.parametrize(
    ("size", "reds"),
    [("-Y 2 +X 1", [[1024], [0.5]]), ("+Y 2 +X 1", [[0.5], [1024]]), ("-X 2 -Y 1", [[0.5, 1024]])],
)
def test_radiance(size, reds):
    Path("a.hdr").write_bytes(
        RGBE + f"{size}\n".encode() + bytes([128, 64, 0, 139, 128, 64, 0, 128])
    )
    assert_opens("a.hdr", np.multiply.outer(reds, [1, 0.5, 0]))


@pytest.mark.parametrize("names", ["Z", "YA", "RGB", "RGBA", ["a.R", "a.G", "a.B"]])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_exr(names, dtype):
    pixels = FLOATS[..., : len(names)].astype(dtype)
    OpenEXR.File({}, {name: pixels[..., i].copy() for i, name in enumerate(names)}).write("a.exr")
    assert_opens("a.exr", pixels)


@pytest.mark.parametrize("suffix", ["npy", "exr", "tif", "pfm"])
@pytest.mark.parametrize("format", ["R32G32B32A32_SFLOAT", "R32_SFLOAT", "D32_SFLOAT"])
def test_floats_are_saved_whole(suffix, format):
    values = np.where(FLOATS > 1500, np.inf, FLOATS) if "R" in format else abs(FLOATS) / 1e4
    kz.Image.from_array(values, format=format, mipmaps=False).save(f"a.{suffix}")
    expected = values[..., : 3 if suffix == "pfm" else 4] if "G" in format else values[..., 0]
    np.testing.assert_array_equal(read_back(f"a.{suffix}"), expected, strict=True)
    assert_opens(f"a.{suffix}", np.atleast_3d(expected))


def test_radiance_is_saved_to_its_precision_or_not_at_all():
    kz.Image.from_array(values := abs(FLOATS[..., :3])).save("a.hdr")
    assert (abs(read_back("a.hdr") - values) <= values.max(2, keepdims=True) / 128).all()
    with pytest.raises(kz.UsageError, match="no negative"):
        kz.Image.from_array(FLOATS).save("b.hdr")
    assert not Path("b.hdr").exists()


def test_bytes_are_saved_as_linear_floats():
    kz.Image.from_array(np.uint8([[[188, 0, 255, 51]]]), format="B8G8R8A8_SRGB").save("a.npy")
    assert read_back("a.npy")[0, 0] == pytest.approx([0.5029, 0, 1, 0.2], abs=1e-4)


def test_integers_are_saved_whole_or_not_at_all():
    image = kz.Image.from_array(values := np.uint32([[2**32 - 1, 7]]), format="R32_UINT")
    for name in ("a.npy", "a.tif"):
        image.save(name)
        np.testing.assert_array_equal(read_back(name), values, strict=True)
    with pytest.raises(kz.UsageError, match="cannot hold its integers"):
        image.save("a.exr")


@pytest.mark.parametrize("name", ["b.png", "b.tif"])
@pytest.mark.parametrize(
    ("values", "format"),
    [
        (WORDS, None),
        (WORDS, "R16G16B16A16_UNORM"),
        (WORDS[..., :3], "R16G16B16_UINT"),
        (WORDS[..., 0], None),
        (WORDS[..., 0], "D16_UNORM"),
    ],
)
def test_16_bits_are_saved_whole(name, values, format):
    write_png(values)
    copy.copy(kz.Image.open("a.png", format=format, mipmaps=False)).view(level=0).save(name)
    np.testing.assert_array_equal(read_back(name), values, strict=True)


def test_floats_are_still_clamped_to_bytes_in_png():
    kz.Image.from_array(np.float32([[[2, 0.2, -1, 1]]])).save("a.png")
    assert np.asarray(PIL.Image.open("a.png")).tolist() == [[[255, 51, 0, 255]]]


@pytest.mark.parametrize("suffix", ["png", "tif", "pfm", "hdr", "exr", "npy"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("share", [0.1, 0.7])
def test_a_file_that_is_cut_short_is_refused(suffix, share):
    kz.Image.from_array(WORDS).save(path := Path(f"a.{suffix}"))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(kz.UsageError, match=f"a.{suffix}"):
        kz.Image.open(path)


@pytest.mark.parametrize("header", [b"PF\n99999 99999\n-1\n", RGBE + b"-Y 99999 +X 99999\n"])
def test_a_huge_size_is_refused(header):
    Path("a").write_bytes(header)
    with pytest.raises(kz.LimitError):
        kz.Image.open("a")


@pytest.mark.parametrize(("name", "module"), [("a.exr", "OpenEXR"), ("a.hdr", "imagecodecs")])
def test_a_missing_extra_is_named(name, module, monkeypatch):
    (image := kz.Image((1, 1))).save(name)
    monkeypatch.setitem(sys.modules, module, None)
    for use in (image.save, kz.Image.open):
        with pytest.raises(kz.UsageError, match=r"kazanpy\[images\]"):
            use(name)


def write_scene(texture, format):
    Path("a.toml").write_text(
        f'version = 1\nsize = [9, 3]\nformat = "{format}"\ntextures.a.file = "{texture}"\n'
        'passes = [{ blit = "a", target = "output" }]'
    )


@pytest.mark.parametrize(("flags", "written"), [("", "b"), ("--frames 1 --time 0:1", "b-0000")])
@pytest.mark.parametrize(
    ("suffix", "values", "format"),
    [("exr", FLOATS, "R32G32B32A32_SFLOAT"), ("png", WORDS, "R16G16B16A16_UNORM")],
)
def test_a_scene_keeps_the_range_from_file_to_file(flags, written, suffix, values, format, capsys):
    kz.Image.from_array(values).save(f"a.{suffix}")
    write_scene(f"a.{suffix}", format)
    assert main(f"render a.toml -o b.{suffix} {flags}".split()) == 0
    assert np.array_equal(read_back(f"{written}.{suffix}"), values)
    assert capsys.readouterr().err == ""


def test_an_apng_keeps_16_bits():
    write_png(WORDS)
    write_scene("a.png", "R16G16B16A16_UNORM")
    assert main(["render", "a.toml", "-o", "b.apng", "--frames", "2", "--time", "0:1"]) == 0
    assert np.array_equal(read_back("b.apng"), [WORDS, WORDS])


@pytest.mark.parametrize("subject", ["a.toml", "a.obj"])
def test_floats_of_only_8_bits_come_with_a_warning(subject, capsys):
    write_png(WORDS)
    write_scene("a.png", "R8G8B8A8_UNORM")
    Path("a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    assert main(["render", subject, "-o", "b.pfm", "--size", "9x3"]) == 0
    assert "hold no more than that" in capsys.readouterr().err
    assert read_back("b.pfm").shape == (3, 9, 3)


def test_amber_keeps_the_range():
    write_png(WORDS)
    np.save("a.npy", FLOATS)
    Path("a.amber").write_text(
        "#!amber\nBUFFER w FORMAT R16G16B16A16_UNORM FILE PNG a.png\n"
        "BUFFER f FORMAT R32G32B32A32_SFLOAT FILE PNG a.npy\n"
        "BUFFER b FORMAT R8G8B8A8_UNORM FILE PNG a.png\n"
    )
    outcome = run_script(Path("a.amber"), 60, with_images=True)
    assert [name for name, _ in outcome.images] == ["w.png", "f.npy", "f.png", "b.png"], outcome
    for name, data in outcome.images:
        Path(name).write_bytes(data)
    for name, values in {"w.png": WORDS, "f.npy": FLOATS, "b.png": WORDS >> 8}.items():
        assert np.array_equal(read_back(name), values)
