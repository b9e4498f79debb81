"""Copies, fills and clears, against numpy."""

import numpy as np
import pytest

from kazanpy import device
from kazanpy.device import (
    Aspect,
    Buffer,
    BufferCopy,
    BufferImageCopy,
    Image,
    ImageCopy,
    Subresource,
    SubresourceRange,
    submit,
)
from kazanpy.errors import UsageError

RGBA, BC1, DEPTH_STENCIL = "R8G8B8A8_UNORM", "BC1_RGB_UNORM_BLOCK", "D24_UNORM_S8_UINT"


def noise(size):
    return Buffer(np.random.default_rng(size).integers(0, 256, size, np.uint8))


def noisy(*shape, **options):
    return Image(*shape, **options, memory=noise(Image(*shape, **options).memory_size))


def test_buffer_commands_run_in_order_and_see_later_contents():
    source, target = Buffer(10), Buffer(40003)
    recording = device.record(
        [
            device.FillBuffer(buffer=target, word=0x04030201, offset=4),
            device.FillBuffer(buffer=target, word=0xFFFFFFFF, offset=20, size=8),
            device.CopyBuffer(source=source, target=target, regions=[BufferCopy(7, 5)]),
            device.UpdateBuffer(buffer=target, offset=7, data=b"ab"),
        ]
    )
    source.data[:] = range(10)
    recording.submit()
    expected = bytearray(bytes(4) + b"\1\2\3\4" * 9999 + bytes(3))
    expected[20:28], expected[5:9] = b"\xff" * 8, b"\7\x08ab"
    assert target.data.tobytes() == expected


@pytest.mark.parametrize("format", ["R8G8B8_UNORM", "R32G32B32A32_UINT", "D16_UNORM", BC1])
@pytest.mark.parametrize("volume", [False, True])
def test_buffer_addressing_follows_the_specification(format, volume):
    image = Image(format, 36, 28, **{"depth" if volume else "layers": 8}, levels=2)
    size, block = image.format.size, image.format.block[0]
    where = Subresource(1) if volume else Subresource(1, 1, 2)
    region = BufferImageCopy(48, 20, 12, where, (4, 8, volume), (14, 6, 1 + volume))
    source, back = noise(9000), Buffer(9000)
    submit(
        [
            device.CopyBufferToImage(buffer=source, image=image, regions=[region]),
            device.CopyImageToBuffer(image=image, buffer=back, regions=[region]),
        ]
    )
    expected, expected_back = Image(format, 36, 28, image.depth, levels=2, layers=image.layers), {}
    for z, y, x in np.ndindex(2, -(-6 // block), -(-14 // block)):
        at = 48 + ((z * 12 // block + y) * 20 // block + x) * size
        plane = expected.texels(1)[1 + z] if volume else expected.texels(1, 1 + z)
        row = plane[8 // block + y].reshape(-1).view(np.uint8)
        row[(4 // block + x) * size :][:size] = source.data[at : at + size]
        expected_back |= {i: source.data[i] for i in range(at, at + size)}
    assert np.array_equal(image.memory.data, expected.memory.data)
    assert back.data.tolist() == [expected_back.get(i, 0) for i in range(9000)]


def test_depth_and_stencil_are_copied_apart():
    image, data = Image(DEPTH_STENCIL, 5, 3), noise(60)
    regions = [
        BufferImageCopy(subresource=Subresource(aspects=aspect))
        for aspect in (Aspect.DEPTH, Aspect.STENCIL)
    ]
    copy = Image(DEPTH_STENCIL, 5, 3)
    upload = device.CopyBufferToImage(buffer=data, image=image, regions=regions)
    submit([upload, device.CopyImage(source=image, target=copy)])
    assert np.array_equal(copy.texels().ravel(), data.data.view("<u4") & 0xFFFFFF)
    assert np.array_equal(copy.texels(stencil=True).ravel(), data.data[:15])


def test_layers_become_slices_and_back():
    array, volume = noisy(RGBA, 6, 5, layers=4), Image("R32_UINT", 8, 8, 8)
    back = Image(RGBA, 3, 2, layers=2)
    there = ImageCopy(Subresource(0, 1, 2), (2, 1, 0), Subresource(), (4, 5, 6), (3, 2, 2))
    submit(
        [
            device.CopyImage(source=array, target=volume, regions=[there]),
            device.CopyImage(
                source=volume,
                target=back,
                regions=[ImageCopy(source_offset=(4, 5, 6), extent=(3, 2, 2))],
            ),
        ]
    )
    expected = np.zeros((8, 8, 8), "<u4")
    for layer in range(2):
        part = array.texels(0, 1 + layer)[1:3, 2:5]
        expected[6 + layer, 5:7, 4:7] = part.view("<u4")[..., 0]
        assert np.array_equal(back.texels(0, layer), part)
    assert np.array_equal(volume.texels(), expected)


def test_a_block_is_copied_to_and_from_a_texel():
    blocks, plain, back = noisy(BC1, 10, 6), Image("R32G32_UINT", 3, 2), Image(BC1, 10, 6)
    submit([device.CopyImage(source=a, target=b) for a, b in ((blocks, plain), (plain, back))])
    assert plain.texels().tobytes() == back.texels().tobytes() == blocks.texels().tobytes()


def test_every_sample_is_copied():
    source, target = noisy(RGBA, 5, 3, layers=2, samples=4), Image(RGBA, 5, 3, samples=4)
    submit([device.CopyImage(source=source, target=target, regions=[ImageCopy(Subresource(0, 1))])])
    assert np.array_equal(target.texels(), source.texels(0, 1))


@pytest.mark.parametrize(
    ("format", "color", "stored"),
    [
        ("B8G8R8A8_SRGB", (0.5, 0, 1, 0.25), (255, 0, 188, 64)),
        ("R8G8B8_UNORM", (1, 0, 0.2, 0), (255, 0, 51)),
        ("R8G8_UNORM", (1, 1, 0, 0), (255, 255)),
        ("R32G32_UINT", (2**32 - 1, 7, 0, 0), (2**32 - 1, 7)),
    ],
)
def test_a_clear_fills_its_range_alone(format, color, stored):
    image, expected = (noisy(format, 301, 203, levels=4, layers=4) for _ in range(2))
    submit([device.ClearColorImage(image=image, color=color, ranges=[SubresourceRange(1, 2, 2)])])
    for level, layer in np.ndindex(2, 2):
        expected.texels(1 + level, 2 + layer)[...] = stored
    assert np.array_equal(image.memory.data, expected.memory.data)


def test_depth_and_stencil_are_cleared_apart():
    image = Image("D32_SFLOAT_S8_UINT", 7, 5, samples=4)
    stencil_only = [SubresourceRange(aspects=Aspect.STENCIL)]
    submit(
        [
            device.ClearDepthStencilImage(image=image, depth=0.25, stencil=3),
            device.ClearDepthStencilImage(image=image, stencil=0x109, ranges=stencil_only),
        ]
    )
    assert np.all(image.texels() == 0.25)
    assert np.all(image.texels(stencil=True) == 9)


def upload(format=RGBA, size=256, samples=1, **region):
    image = Image(format, 8, 8, samples=samples)
    regions = [BufferImageCopy(**region)]
    return device.CopyBufferToImage(buffer=Buffer(size), image=image, regions=regions)


def copy_to(*shape, **options):
    return device.CopyImage(source=Image(RGBA, 8, 8), target=Image(*shape, **options))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (upload(size=255), "CopyBufferToImage: 256 bytes at offset 0 are outside"),
        (upload(buffer_offset=-1), "offset -1"),
        (upload(row_length=7), "at least 8"),
        (upload(row_length=2**32 - 1), "outside their buffer"),
        (upload(offset=(1, 0, 0), extent=(8, 8, 1)), "outside level 0"),
        (upload(offset=(9, 0, 0)), "outside level 0"),
        (upload(extent=(8, 8, 2)), "outside level 0"),
        (upload(extent=(8, 8)), r"\(x, y, z\)"),
        (upload(subresource=Subresource(1)), "mip levels"),
        (upload(subresource=Subresource(0, 1)), "layers"),
        (upload(subresource=Subresource(aspects=Aspect.DEPTH)), "COLOR, not DEPTH"),
        (upload(DEPTH_STENCIL), "one aspect"),
        (upload(BC1, extent=(6, 4, 1)), "cut through"),
        (upload(samples=4), "multisampled"),
        (copy_to("R8_UNORM", 8, 8), "Blit to convert"),
        (copy_to(RGBA, 8, 7), "outside"),
        (copy_to(RGBA, 8, 8, samples=4), "samples"),
        (copy_to(RGBA, 8, 8, layers=2), "layers or slices"),
        (device.CopyBuffer(source=Buffer(8), target=Buffer(7)), "8 bytes"),
        (device.CopyBuffer(source=b"", target=Buffer(7)), "takes a Buffer"),
        (device.FillBuffer(buffer=Buffer(8), offset=2), "multiples of 4"),
        (device.FillBuffer(buffer=Buffer(8), word=2**32), "from 0 to 4294967295"),
        (device.ClearColorImage(image=Image(RGBA, 1).view()), "takes an Image"),
        (device.ClearColorImage(image=Image("D16_UNORM", 1)), "Use ClearDepthStencilImage"),
        (device.ClearDepthStencilImage(image=Image(RGBA, 1)), "Use ClearColorImage"),
    ],
)
def test_a_bad_region_is_explained(command, message):
    with pytest.raises(UsageError, match=message):
        submit([command])
