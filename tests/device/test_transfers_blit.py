"""Blits, resolves and mip generation, against the specification's formulas in numpy."""

from fractions import Fraction

import numpy as np
import pytest

from kazanpy import device
from kazanpy.device import BlitImage, Filter, Image, ImageBlit, ImageCopy, Subresource, submit
from kazanpy.errors import KazanError
from kazanpy.texel.encoding import host

RGBA, FLOATS = "R8G8B8A8_UNORM", "R32G32B32A32_SFLOAT"


def noisy(*shape, **options):
    image, random = Image(*shape, **options), np.random.default_rng(1)
    for layer in range(image.layers):
        values = random.random(image.read(0, layer).shape)
        image.write(values * (300 if image.format.is_integer else 1), 0, layer)
    return image


def volume(image, level=0, layer=0):
    values = image.read(level, layer).astype(float)
    return values if values.ndim == 4 else values[None]


def blitted(values, source, target, filter):
    """What lands between the target's bounds."""
    for axis, s0, s1, t0, t1 in zip((2, 1, 0), *source, *target, strict=True):
        matrix = np.zeros((abs(t1 - t0), size := values.shape[axis]))
        for row, i in enumerate(range(min(t0, t1), max(t0, t1))):
            u = (i + Fraction(1, 2) - t0) * Fraction(s1 - s0, t1 - t0) + s0
            left, share = divmod(u - Fraction(1, 2), 1) if filter else (u // 1, 0)
            matrix[row, np.clip(left, 0, size - 1)] += 1 - share
            matrix[row, np.clip(left + 1, 0, size - 1)] += share
        values = np.moveaxis(np.tensordot(matrix, values, (1, axis)), 0, axis)
    return values


def assert_rounded(image, found, expected, slack=3e-4):
    """`found` is what the format stores for some value within `slack` of `expected`."""
    store = Image(image.format, expected[..., 0].size)
    ends = []
    for change in (-slack, slack):
        store.write(expected.reshape(1, -1, 4) + change)
        ends.append(store.read().reshape(found.shape))
    assert np.all((ends[0] <= found) & (found <= ends[1]))


REGIONS = {
    "same": (((3, 2, 0), (38, 9, 1)), ((1, 4, 0), (36, 11, 1))),
    "halved": (((2, 0, 0), (40, 12, 1)), ((5, 1, 0), (24, 7, 1))),
    "flipped": (((40, 0, 0), (0, 12, 1)), ((2, 13, 0), (42, 1, 1))),
    "enlarged": (((0, 0, 0), (7, 5, 1)), ((0, 0, 0), (45, 14, 1))),
    "narrow": (((1, 1, 0), (40, 12, 1)), ((9, 3, 0), (4, 7, 1))),
}


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize(
    ("old", "new", "filter"),
    [
        (RGBA, RGBA, Filter.NEAREST),
        (RGBA, RGBA, Filter.LINEAR),
        ("R8G8B8A8_SRGB", "B8G8R8A8_SRGB", Filter.LINEAR),
        ("R16G16B16A16_SFLOAT", "R8G8B8_UNORM", Filter.LINEAR),
        ("R8_UNORM", FLOATS, Filter.LINEAR),
        (FLOATS, "R5G6B5_UNORM_PACK16", Filter.NEAREST),
        ("R16G16B16_UINT", "R8G8_UINT", Filter.NEAREST),
        ("D16_UNORM", "D16_UNORM", Filter.NEAREST),
    ],
)
def test_a_blit_samples_as_the_specification_says(old, new, filter, region):
    source, target = noisy(old, 40, 12, layers=3), noisy(new, 45, 14, layers=2)
    before, (here, there) = [volume(target, 0, layer) for layer in (0, 1)], REGIONS[region]
    regions = [ImageBlit(Subresource(0, 1), here, Subresource(), there)]
    submit([BlitImage(source=source, target=target, regions=regions, filter=filter)])
    box = tuple(slice(*sorted(ends)) for ends in zip(*there, strict=True))[::-1]
    for layer in (0, 1):
        found = volume(target, 0, layer)
        assert_rounded(
            target, found[box], blitted(volume(source, 0, layer + 1), here, there, filter)
        )
        found[box] = before[layer][box]
        assert np.array_equal(found, before[layer])


@pytest.mark.parametrize("filter", Filter)
def test_a_volume_is_scaled_along_z(filter):
    source, target = noisy(FLOATS, 9, 6, 5), Image(FLOATS, 17, 4, 7)
    bounds = ((0, 0, 5), (9, 6, 0))
    regions = [ImageBlit(source_bounds=bounds)]
    submit([BlitImage(source=source, target=target, regions=regions, filter=filter)])
    expected = blitted(volume(source), bounds, ((0, 0, 0), (17, 4, 7)), filter)
    assert np.allclose(volume(target), expected, atol=1e-6)


def test_depth_and_stencil_are_blitted_together():
    source, target = noisy("D32_SFLOAT_S8_UINT", 20, 2), Image("D32_SFLOAT_S8_UINT", 40, 2)
    source.texels(stencil=True)[...] = range(20)
    submit([BlitImage(source=source, target=target)])
    for stencil in (False, True):
        expected = source.texels(stencil=stencil).repeat(2, 1)
        assert np.array_equal(target.texels(stencil=stencil), expected)


@pytest.mark.parametrize("filter", Filter)
@pytest.mark.parametrize("shape", [{"layers": 2}, {"depth": 4}])
@pytest.mark.parametrize(("left", "right"), [(5, 22), (7, 7), (22, 22), (16, 8)])
def test_a_compressed_source_is_decoded(filter, shape, left, right):
    source = Image("BC1_RGB_UNORM_BLOCK", 44, 20, levels=2, **shape)
    source.memory.data[:] = np.random.default_rng(2).integers(0, 256, source.memory.size)
    target, layer, depth = Image(FLOATS, 30, 9), source.layers - 1, max(source.depth // 2, 1)
    bounds = ((left, 3, depth - 1), (right, 10, depth))
    regions = [ImageBlit(Subresource(1, layer), bounds)]
    submit([BlitImage(source=source, target=target, regions=regions, filter=filter)])
    expected = blitted(volume(source, 1, layer), bounds, ((0, 0, 0), (30, 9, 1)), filter)
    assert np.allclose(volume(target), expected, atol=1e-5)


def test_a_tap_without_weight_makes_no_nan():
    source, target = Image("R32_SFLOAT", 2), Image("R32_SFLOAT", 6)
    source.texels()[0] = 1, np.inf
    submit([BlitImage(source=source, target=target, filter=Filter.LINEAR)])
    assert target.texels()[0].tolist() == pytest.approx([1, 1, *[np.inf] * 4])


def test_threads_do_not_change_the_bytes(monkeypatch):
    source, results = noisy(RGBA, 100, 70), set()
    for threads in "13":
        monkeypatch.setenv("KAZANPY_THREADS", threads)
        target = Image(RGBA, 401, 302)
        submit([BlitImage(source=source, target=target, filter=Filter.LINEAR)])
        results.add(target.texels().tobytes())
    assert len(results) == 1


@pytest.mark.parametrize(
    ("format", "samples", "mode", "combine"),
    [
        (RGBA, 4, None, np.mean),
        ("R8G8B8A8_SRGB", 2, None, np.mean),
        ("R16G16B16A16_SFLOAT", 8, None, np.mean),
        ("R16_SINT", 4, None, lambda values, axis: values[0]),
        ("D32_SFLOAT", 4, device.ResolveMode.MAX, np.max),
    ],
)
def test_a_resolve_combines_samples(format, samples, mode, combine):
    source = noisy(format, 25, 6, layers=2, samples=samples)
    target = Image(format, 24, 5, layers=2)
    regions = [ImageCopy(source_offset=(3, 2, 0), target_offset=(2, 1, 0))]
    submit([device.ResolveImage(source=source, target=target, regions=regions, mode=mode)])
    for layer in (0, 1):
        expected = combine(volume(source, 0, layer), 0)[2:, 3:]
        assert_rounded(target, target.read(0, layer)[1:, 2:], expected)
        assert not target.texels(0, layer)[0].any()


@pytest.mark.parametrize(
    ("format", "size", "layers"),
    [(RGBA, (68, 10), 2), ("R8G8B8A8_SRGB", (37, 8), 1), ("R32_SFLOAT", (6, 4, 5), 1)],
)
def test_each_mip_level_is_an_area_average(format, size, layers):
    image = noisy(format, *size, levels=max(size).bit_length(), layers=layers)
    submit([device.GenerateMipmaps(image=image)])
    for level, layer in np.ndindex(image.levels - 1, layers):
        values, found = volume(image, level, layer), volume(image, level + 1, layer)
        for axis, count in enumerate(found.shape[:3]):
            values = np.mean(np.split(values.repeat(count, axis), count, axis), axis + 1)
            values = np.moveaxis(values, 0, axis)
        assert_rounded(image, found, values)


def test_halving_blits_round_halves_to_even():
    above, below = noisy(RGBA, 64, 64), Image(RGBA, 32, 32)
    submit([BlitImage(source=above, target=below, filter=Filter.LINEAR)])
    means = above.texels().reshape(32, 2, 32, 2, 4).mean(axis=(1, 3))
    np.testing.assert_array_equal(below.texels(), np.rint(means))


@pytest.mark.parametrize(
    ("format", "size", "layers"),
    [
        (RGBA, (64, 64), 6),
        ("B8G8R8A8_SRGB", (70, 33), 1),
        ("R8G8_SNORM", (35, 6, 5), 1),
        ("R16G16B16A16_SFLOAT", (64, 9), 1),
        ("R64_SFLOAT", (5, 4), 1),
    ],
)
def test_mip_levels_round_as_numpy_does(format, size, layers):
    """To the byte, since stored golden images depend on it."""
    image = device.Image(format, *size, levels=2, layers=layers)
    for layer in range(layers):
        values = np.random.default_rng(layer).random((*size[::-1], 4))
        image.write(values, 0, layer)
    submit([device.GenerateMipmaps(image=image)])
    for layer in range(layers):
        values = image.read(0, layer)
        for axis, length in enumerate(size[::-1]):
            half, values = length // 2, np.moveaxis(values, axis, -1)
            at = np.arange(half)
            shares = [half - at, half, at + 1] if length % 2 else [half, half]
            taps = (values[..., 2 * at + i] * np.float32(s / length) for i, s in enumerate(shares))
            values = np.moveaxis(sum(taps), -1, axis)
        assert image.texels(1, layer).tobytes() == host.encode(image.format, values).tobytes()


@pytest.mark.parametrize("format", ["R8_UINT", "R64G64_SINT"])
def test_mip_levels_pick_integers(format):
    image = device.Image(format, 37, 5, levels=2)
    image.write(np.arange(37 * 5).reshape(5, 37, 1))
    submit([device.GenerateMipmaps(image=image)])
    assert np.array_equal(image.texels(1), image.texels(0)[:4:2, :36:2])


def blit(old, new, samples=1, **options):
    return BlitImage(source=Image(old, 4, 4, samples=samples), target=Image(new, 4, 4), **options)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (blit(RGBA, "R8_UINT"), "does not convert"),
        (blit("R8_SINT", "R8_UINT"), "does not convert"),
        (blit("D16_UNORM", "D32_SFLOAT"), "does not convert"),
        (blit("R8_UINT", "R8_UINT", filter=Filter.LINEAR), "Use Filter.NEAREST"),
        (blit(RGBA, "BC7_UNORM_BLOCK"), "cannot blit to"),
        (blit(RGBA, RGBA, 4), "multisampled"),
        (blit(RGBA, RGBA, regions=[ImageBlit(target_bounds=((5, 0, 0), (0, 4, 1)))]), "outside"),
        (blit(RGBA, RGBA, regions=[ImageBlit(source_bounds=((-1, 0, 0), (4, 4, 1)))]), "from 0"),
        (device.ResolveImage(source=Image(RGBA, 1), target=Image(RGBA, 1)), "several to one"),
    ],
)
def test_a_bad_blit_is_explained(command, message):
    with pytest.raises(KazanError, match=message):
        submit([command])
