import numpy as np
import pytest

from kazanpy.device import GenerateMipmaps, submit
from kazanpy.device.resources import Buffer, Image, ImageLayout
from kazanpy.errors import LimitError, UsageError
from kazanpy.texel.encoding.formats import FORMATS


def test_a_buffer_shares_its_arrays_memory():
    array = np.arange(6, dtype=np.uint16).reshape(2, 3)
    part = Buffer(array).slice(2, 4)
    part.data[:] = 0
    assert array.ravel().tolist() == [0, 0, 0, 3, 4, 5]
    assert (part.address, part.size) == (array.ctypes.data + 2, 4)


def test_a_buffer_copies_read_only_memory():
    source = b"abcd"
    buffer = Buffer(source)
    buffer.data[0] = ord("z")
    assert (bytes(buffer.data), source[0]) == (b"zbcd", ord("a"))


def test_new_buffers_are_aligned_zeros():
    buffer = Buffer(100)
    assert (buffer.address % 64, buffer.data.tolist()) == (0, [0] * 100)
    assert Buffer(0).size == buffer.slice(100).size == 0


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Buffer(-1), UsageError, "size is -1"),
        (lambda: Buffer(1 << 40), LimitError, "size"),
        (lambda: Buffer([1, 2]), UsageError, "not list"),
        (lambda: Buffer(np.zeros(8)[::2]), UsageError, "ascontiguousarray"),
        (lambda: Buffer(np.array([None])), UsageError, "objects"),
        (lambda: Buffer(8).slice(4, 5), UsageError, "from 0 to 4"),
        (lambda: Image("R8_UNORM", 16385), LimitError, "width is 16385"),
        (lambda: Image("R8_UNORM", 4, 0), UsageError, "height is 0"),
        (lambda: Image("R8_UNORM", 4.5), UsageError, "whole number"),
        (lambda: Image("R32G32B32A32_SFLOAT", 16384, 16384), LimitError, "bytes"),
        (lambda: Image("R8_UNORM", 4, 4, levels=4), UsageError, "from 1 to 3"),
        (lambda: Image("R8_UNORM", 4, 4, samples=3), UsageError, "samples"),
        (lambda: Image("R8_UNORM", 4, 4, 4, layers=2), UsageError, "3D"),
        (lambda: Image("R8_UNORM", 4, 4, memory=Buffer(16)), UsageError, "padding"),
        (lambda: Image("R8_UNORM", 4, 4).view("R16_UNORM"), UsageError, "same size"),
        (lambda: Image("R8_UNORM", 4, 4).view(base_level=1), UsageError, "base_level"),
        (lambda: Image("R8_UNORM", 4, 4).write(np.zeros((3, 3, 4))), UsageError, "shape"),
        (lambda: Image("R8_UNORM", 4, 4).write("red"), UsageError, "numbers"),
        (lambda: Image("D32_SFLOAT", 4, 4).texels(stencil=True), UsageError, "no stencil"),
    ],
)
def test_bad_arguments_are_explained(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_the_largest_target_is_allowed():
    assert ImageLayout("R16G16B16A16_SFLOAT", 16384, 16384).memory_size > 2**31


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("R8G8B8A8_SRGB", (3, 5, 4), np.uint8),
        ("R16G16_SFLOAT", (3, 5, 2), np.float16),
        ("R8G8B8_SNORM", (3, 5, 3), np.int8),
        ("R5G6B5_UNORM_PACK16", (3, 5), np.uint16),
        ("D32_SFLOAT_S8_UINT", (3, 5), np.float32),
        ("D24_UNORM_S8_UINT", (3, 5), np.uint32),
    ],
)
def test_texels_have_the_natural_dtype(name, shape, dtype):
    texels = Image(FORMATS[name], 5, 3).texels()
    assert (texels.shape, texels.dtype) == (shape, dtype)
    assert texels.flags.c_contiguous


def test_planes_are_aligned_and_apart():
    image = Image("D16_UNORM_S8_UINT", 7, 5, levels=3, layers=2)
    planes = [image.texels(*at[:2], stencil=bool(at[2])) for at in np.ndindex(3, 2, 2)]
    for number, plane in enumerate(planes):
        plane[...] = number
    for number, plane in enumerate(planes):
        assert (plane == number).all()
        assert plane.ctypes.data % 64 == 0


def test_an_attachment_addresses_the_texels():
    image = Image("D32_SFLOAT_S8_UINT", 7, 5, layers=3, samples=4)
    aspects = image.view(base_layer=1).attachable["aspects"]
    for aspect, stencil in zip(aspects, (False, True), strict=False):
        first, second = (image.texels(0, layer, stencil=stencil) for layer in (1, 2))
        assert aspect["address"] == first.ctypes.data
        assert int(aspect["address"]) + aspect["layer_pitch"] == second.ctypes.data
        assert aspect[["sample_pitch", "row_pitch", "texel_size"]].item() == first.strides
    assert image.view("S8_UINT", base_layer=1).attachable["aspects"][1] == aspects[1]


def test_an_image_lives_in_given_memory():
    memory = np.zeros(1024, np.uint8)
    Image("B8G8R8A8_UNORM", 2, 2, memory=Buffer(memory)).write((1, 0.2, 0))
    assert memory[:17].tolist() == [0, 51, 255, 255] * 4 + [0]


def test_view_state_holds_no_size():
    small, large = (Image("R8_UNORM", size, size, levels=2).view().state for size in (2, 99))
    assert small == large


def test_srgb_mipmaps_average_light():
    image = Image("R8G8B8A8_SRGB", 2, 2, levels=2)
    image.texels()[0] = 255
    submit([GenerateMipmaps(image=image)])
    assert image.texels(1).tolist() == [[[188, 188, 188, 128]]]


@pytest.mark.parametrize("size", [(8, 8, 1), (7, 5, 1), (1, 9, 1), (5, 4, 3), (301, 303, 1)])
def test_mipmaps_are_area_averages(size):
    image = Image("R32_SFLOAT", *size, levels=2)
    expected = np.random.default_rng(3).random(size[::-1])
    image.texels()[...] = expected
    submit([GenerateMipmaps(image=image)])
    for axis, count in enumerate(expected.shape):
        half = max(count // 2, 1)
        finer = np.repeat(np.moveaxis(expected, axis, 0), half, axis=0)
        expected = np.moveaxis(finer.reshape(half, count, *finer.shape[1:]).mean(axis=1), 0, axis)
    np.testing.assert_allclose(image.texels(1).reshape(expected.shape), expected, atol=1e-6)
