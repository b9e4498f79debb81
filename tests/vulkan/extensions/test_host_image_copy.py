"""Copies with no queue."""

import ctypes

import numpy as np
import pytest

from benchmarks.vulkan.binding import VK, PeerError, struct
from tests.vulkan.extensions.test_images import USAGE
from tests.vulkan.gpu import COLOR, GENERAL, only_kazanpy

pytestmark = pytest.mark.extensions("VK_EXT_host_image_copy")
HOST = USAGE | VK.IMAGE_USAGE_HOST_TRANSFER_BIT


def in_memory(array, **region):
    return [{"pHostPointer": ctypes.c_char.from_buffer(array), **region}]


def test_from_memory_through_two_images_and_back(gpu):
    layers, volume = gpu.image(layers=3, usage=HOST), gpu.image(extent=(4, 4, 4), usage=HOST)
    given, taken = np.arange(40, dtype=np.float32).reshape(2, 4, 5), np.full((2, 3, 4), -1, "f4")
    last_two = COLOR, 0, 1, VK.REMAINING_ARRAY_LAYERS
    part = {"imageSubresource": last_two, "imageOffset": (4, 5, 0), "imageExtent": (3, 2, 1)}
    regions = in_memory(given, memoryRowLength=5, memoryImageHeight=4, **part)
    info = {"dstImage": layers.handle, "dstImageLayout": GENERAL, "pRegions": regions}
    gpu.call("CopyMemoryToImageEXT", info)
    assert (gpu.read(layers)[1:, 5:7, 4:7] == given[:, :2, :3]).all()

    region = {"srcSubresource": last_two, "srcOffset": (4, 5, 0), "extent": (3, 2, 2)}
    region |= {"dstSubresource": (COLOR, 0, 0, 1), "dstOffset": (1, 0, 2)}
    info = {"srcImage": layers.handle, "dstImage": volume.handle, "pRegions": [region]}
    gpu.call("CopyImageToImageEXT", info | {"srcImageLayout": GENERAL, "dstImageLayout": GENERAL})

    part = {
        "imageSubresource": (COLOR, 0, 0, 1),
        "imageOffset": (1, 0, 2),
        "imageExtent": (3, 2, 2),
    }
    regions = in_memory(taken, memoryRowLength=4, memoryImageHeight=3, **part)
    info = {"srcImage": volume.handle, "srcImageLayout": GENERAL, "pRegions": regions}
    gpu.call("CopyImageToMemoryEXT", info)
    expected = np.full_like(taken, -1)
    expected[:, :2, :3] = given[:, :2, :3]
    assert (taken == expected).all()


@only_kazanpy
def test_a_region_outside_its_image_is_refused(gpu, capfd):
    image, given = gpu.image(usage=HOST), np.zeros(81, np.float32)
    regions = in_memory(given, imageSubresource=(COLOR, 0, 0, 1), imageExtent=(9, 9, 1))
    with pytest.raises(PeerError, match="CopyMemoryToImage"):
        gpu.call("CopyMemoryToImageEXT", {"dstImage": image.handle, "pRegions": regions})
    assert "not inside its image" in capfd.readouterr().err


def test_the_general_layout_is_among_those_that_are_listed(gpu):
    copying = struct("VkPhysicalDeviceHostImageCopyProperties", pCopySrcLayouts=[0] * 64)
    properties = struct("VkPhysicalDeviceProperties2", pNext=copying)
    gpu.vk.GetPhysicalDeviceProperties2(gpu.physical, properties)
    assert 0 < copying.copySrcLayoutCount == copying.copyDstLayoutCount < 64
    assert GENERAL in copying.pCopySrcLayouts[: copying.copySrcLayoutCount]
