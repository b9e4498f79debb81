import ctypes

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.vulkan.binding import VK
from tests.vulkan.gpu import (
    COLOR,
    DEPTH,
    DEPTH_STENCIL,
    GENERAL,
    SIZE,
    STENCIL,
    Buffer,
    filled,
    peer_fault,
    words,
)

FIRST_LAYER = (COLOR, 0, 0, 1)


@pytest.fixture(params=["first form", "second form"])
def transfer(request, gpu):
    def run(name, source, target, *regions, **filter):
        info = {}
        for end, each in [("src", source), ("dst", target)]:
            is_buffer = isinstance(each, Buffer)
            info[end + type(each).__name__] = each.handle
            info |= {} if is_buffer else {f"{end}ImageLayout": GENERAL}
        with gpu.commands() as commands:
            if request.param == "first form":
                getattr(commands, name)(*info.values(), len(regions), [*regions], *filter.values())
            else:
                getattr(commands, f"{name}2")(info | filter | {"pRegions": [*regions]})

    return run


def counting(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


def blank(gpu, layers=1, **options):
    image = gpu.image(layers=layers, **options)
    with gpu.commands() as commands:
        commands.ClearColorImage(image.handle, GENERAL, {}, 1, [image.range])
    return image


def test_buffers_are_copied_by_region(gpu, transfer):
    source, target = gpu.buffer(np.arange(8, dtype=np.uint8)), gpu.buffer(np.zeros(8, np.uint8))
    regions = [{"srcOffset": 5, "size": 3}, {"srcOffset": 1, "dstOffset": 6, "size": 1}]
    transfer("CopyBuffer", source, target, *regions)
    assert target.data.tolist() == [5, 6, 7, 0, 0, 0, 1, 0]


def test_buffers_and_images_exchange_rows_with_gaps(gpu, transfer):
    values, image = counting(3, 4, 5), blank(gpu, layers=3)
    region = {"bufferOffset": 80, "bufferRowLength": 5, "bufferImageHeight": 4}
    region |= {
        "imageSubresource": (COLOR, 0, 1, 2),
        "imageOffset": (4, 1, 0),
        "imageExtent": (3, 2, 1),
    }
    transfer("CopyBufferToImage", gpu.buffer(values), image, region)
    expected, back = np.zeros((3, SIZE, SIZE)), np.zeros_like(values)
    expected[1:, 1:3, 4:7] = values[1:, :2, :3]
    assert_array_equal(gpu.read(image), expected)
    transfer("CopyImageToBuffer", image, target := gpu.buffer(back), region)
    back[1:, :2, :3] = values[1:, :2, :3]
    assert_array_equal(target.data, back)


def test_layers_are_copied_to_slices_of_another_format(gpu, transfer):
    values = counting(3, SIZE, SIZE)
    source = gpu.write(gpu.image(layers=3), values)
    target = blank(gpu, format=VK.FORMAT_R8G8B8A8_UNORM, extent=(SIZE, SIZE, 4))
    region = {"srcSubresource": (COLOR, 0, 1, 2), "srcOffset": (1, 2, 0), "extent": (4, 3, 2)}
    transfer(
        "CopyImage",
        source,
        target,
        region | {"dstSubresource": FIRST_LAYER, "dstOffset": (3, 0, 2)},
    )
    expected = np.zeros((4, SIZE, SIZE))
    expected[2:, :3, 3:7] = values[1:, 2:5, 1:5]
    assert_array_equal(gpu.read(target), expected)


@pytest.mark.parametrize("filter", [VK.FILTER_NEAREST, VK.FILTER_LINEAR])
def test_a_blit_flips_and_filters_into_a_level(gpu, transfer, filter):
    """Nearest filtering doubles the picture, and linear filtering halves it."""
    values, size = counting(SIZE, SIZE), SIZE // 2 if filter else SIZE * 2
    source, target = (
        gpu.write(gpu.image(), values),
        blank(gpu, extent=(2 * size, 2 * size, 1), levels=2),
    )
    region = {"srcSubresource": FIRST_LAYER, "srcOffsets": ((0, 0, 0), (SIZE, SIZE, 1))}
    region |= {"dstSubresource": (COLOR, 1, 0, 1), "dstOffsets": ((0, size, 0), (size, 0, 1))}
    transfer("BlitImage", source, target, region, filter=filter)
    halved, doubled = values.reshape(4, 2, 4, 2).mean((1, 3)), values.repeat(2, 0).repeat(2, 1)
    assert_array_equal(gpu.read(target, level=1), (halved if filter else doubled)[::-1])


def test_a_region_is_resolved(gpu, transfer):
    source, target = gpu.image(samples=4), blank(gpu)
    with gpu.commands() as commands, commands.rendering(source, clear=4):
        commands.paint(8, pipeline=gpu.masked(0b0110))
    region = {"srcSubresource": FIRST_LAYER, "dstSubresource": FIRST_LAYER, "extent": (3, 2, 1)}
    transfer(
        "ResolveImage", source, target, region | {"srcOffset": (1, 1, 0), "dstOffset": (4, 5, 0)}
    )
    assert_array_equal(gpu.read(target), filled(0, (6, 4, 5, 3, 2)))


@peer_fault("lavapipe copies both aspects, whatever aspectMask says")
def test_depth_and_stencil_are_cleared_and_copied_apart(gpu, transfer):
    source, target = gpu.image(DEPTH_STENCIL), gpu.image(DEPTH_STENCIL)
    with gpu.commands() as commands:
        for image, aspects, value in [
            (source, 6, (0.25, 3)),
            (target, 6, (1, 9)),
            (target, DEPTH, (0.5, 1)),
        ]:
            commands.ClearDepthStencilImage(
                image.handle, GENERAL, [value], 1, [(aspects, 0, 1, 0, 1)]
            )
            commands.barrier()
    stencil = (STENCIL, 0, 0, 1)
    transfer(
        "CopyImage",
        source,
        target,
        {"srcSubresource": stencil, "dstSubresource": stencil, "extent": (2, 3, 1)},
    )
    assert_array_equal(gpu.read(target, DEPTH), filled(0.5))
    assert_array_equal(gpu.read(target, STENCIL), filled(9, (3, 0, 0, 2, 3)))


def test_a_fill_stops_at_the_last_whole_word_and_an_update_keeps_its_data(gpu):
    target, data = gpu.buffer(np.zeros(18, np.uint8)), words(0x04030201)
    with gpu.commands() as commands:
        commands.FillBuffer(target.handle, 8, VK.WHOLE_SIZE, 0x09080706)
        commands.UpdateBuffer(
            target.handle, 4, 4, data.ctypes.data_as(ctypes.POINTER(ctypes.c_uint32)).contents
        )
        data[0] = 0
    assert target.data.tolist() == [0] * 4 + [1, 2, 3, 4] + [6, 7, 8, 9] * 2 + [0, 0]


@pytest.mark.parametrize(
    ("format", "color", "word"),
    [
        ("R32_UINT", {"uint32": (0xFFFFFFFE, 0, 0, 0)}, 0xFFFFFFFE),
        ("R16G16_SINT", {"int32": (-2, 5, 0, 0)}, 0x0005FFFE),
        ("R8G8B8A8_SRGB", {"float32": (0.5, 0, 1, 0.2)}, 0x33FF00BC),
    ],
)
def test_a_clear_colour_is_read_as_its_format_asks(gpu, format, color, word):
    image = blank(gpu, format=getattr(VK, f"FORMAT_{format}"), layers=2, levels=2)
    rest = (COLOR, 1, VK.REMAINING_MIP_LEVELS, 1, VK.REMAINING_ARRAY_LAYERS)
    with gpu.commands() as commands:
        commands.ClearColorImage(image.handle, GENERAL, color, 1, [rest])
    assert not gpu.read(image, dtype=np.uint32).any()
    assert_array_equal(
        gpu.read(image, level=1, dtype=np.uint32), [np.full((4, 4), each) for each in (0, word)]
    )
