import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.vulkan.binding import VK, struct
from tests.vulkan.gpu import (
    ALL_STAGES,
    BUFFER_USAGE,
    COLOR,
    COMPUTE,
    FLOAT,
    GENERAL,
    SIZE,
    bits,
    filled,
    floats,
    whole,
    words,
)


def test_a_mapping_starts_at_its_offset_and_memory_outlasts_it(gpu):
    memory = gpu.allocate(1024)
    gpu.map(memory, 256, offset=512)[:] = np.arange(256)
    ranges = [{"memory": memory, "offset": 512, "size": 256}]
    gpu.call("FlushMappedMemoryRanges", 1, ranges)
    gpu.call("InvalidateMappedMemoryRanges", 1, ranges)
    gpu.call("UnmapMemory", memory)
    mapped = gpu.map(memory, 1024)
    assert mapped.ctypes.data % 64 == 0
    assert_array_equal(mapped[512:768], np.arange(256))


def test_buffers_that_overlap_share_their_bytes(gpu):
    memory = gpu.allocate(1024)
    first, second = (gpu.create("Buffer", size=512, usage=BUFFER_USAGE) for _ in range(2))
    infos = [
        {"buffer": b, "memory": memory, "memoryOffset": o} for b, o in [(first, 0), (second, 256)]
    ]
    gpu.call("BindBufferMemory2", 2, infos)
    out = gpu.buffer(np.zeros(128, np.uint32))
    with gpu.commands() as commands:
        for buffer, word in [(first, 1), (second, 2)]:
            commands.FillBuffer(buffer, 0, VK.WHOLE_SIZE, word)
            commands.barrier()
        commands.CopyBuffer(first, out.handle, 1, [(0, 0, 512)])
    assert out.data.tolist() == [1] * 64 + [2] * 64


def test_images_that_alias_share_their_texels(gpu):
    first = gpu.image(flags=VK.IMAGE_CREATE_ALIAS_BIT)
    second = gpu.image(flags=VK.IMAGE_CREATE_ALIAS_BIT, memory=first.memory)
    values = np.arange(SIZE * SIZE, dtype=np.float32).reshape(SIZE, SIZE)
    gpu.write(first, values)
    assert_array_equal(gpu.read(second), values)


def test_a_mutable_image_is_drawn_to_and_sampled_in_other_formats(gpu):
    image = gpu.image(VK.FORMAT_R8G8B8A8_UNORM, flags=VK.IMAGE_CREATE_MUTABLE_FORMAT_BIT)
    with gpu.commands() as commands:
        with commands.rendering(image._replace(view=gpu.view(image, format=FLOAT))):
            commands.paint(1.5, pipeline=gpu.graphics())
    assert_array_equal(gpu.read(image), filled(1.5))

    layout, out = (
        gpu.set_layout((0, "COMBINED_IMAGE_SAMPLER", 1), (1, "STORAGE_BUFFER", 1)),
        gpu.buffer(words(0, 0, 0, 0)),
    )
    set, view = gpu.set(layout), gpu.view(image, format=VK.FORMAT_R8G8B8A8_UINT)
    gpu.update(
        set, 0, "COMBINED_IMAGE_SAMPLER", pImageInfo=[(gpu.create("Sampler"), view, GENERAL)]
    )
    gpu.update(set, 1, "STORAGE_BUFFER", pBufferInfo=whole(out))
    source = """layout(binding = 0) uniform usampler2D image;
        layout(binding = 1) buffer Out { uvec4 texel; };
        void main() { texel = texelFetch(image, ivec2(3), 0); }"""
    gpu.dispatch(source, gpu.layout(layout), set)
    assert out.data.tolist() == list(floats(1.5).tobytes())


@pytest.mark.parametrize(
    ("extent", "layers", "levels"), [((5, 3, 1), 1, 1), ((7, 6, 1), 3, 2), ((5, 3, 4), 1, 2)]
)
def test_a_linear_image_lies_where_its_subresource_layout_says(gpu, extent, layers, levels):
    usage = bits("IMAGE_USAGE", "TRANSFER_SRC SAMPLED")
    image = gpu.image(
        FLOAT, extent, layers=layers, levels=levels, tiling=VK.IMAGE_TILING_LINEAR, usage=usage
    )
    size = gpu.get("GetImageMemoryRequirements", image.handle).size
    mapped, expected = gpu.map(image.memory, size), []
    for level in range(levels):
        shape = [max(each >> level, 1) for each in extent[::-1]]
        expected.append(np.random.default_rng(level).random((layers, *shape), np.float32))
        places = [
            gpu.get("GetImageSubresourceLayout", image.handle, [(COLOR, level, layer)])
            for layer in range(layers)
        ]
        for layer, place in enumerate(places):
            assert place.offset == places[0].offset + layer * place.arrayPitch
            bytes = mapped[place.offset : place.offset + place.size]
            pitches = place.depthPitch, place.rowPitch, 4
            np.ndarray(shape, np.float32, bytes, 0, pitches)[...] = expected[level][layer]
    for level in range(levels):
        assert_array_equal(gpu.read(image, level=level), expected[level].squeeze())


def test_requirements_are_the_same_however_they_are_asked_for(gpu):
    image = {"imageType": 1, "format": FLOAT, "extent": (9, 7, 1), "mipLevels": 3, "arrayLayers": 2}
    infos = {
        "Buffer": {"size": 1001, "usage": BUFFER_USAGE},
        "Image": image | {"samples": 1, "usage": VK.IMAGE_USAGE_SAMPLED_BIT},
    }
    for (kind, info), least in zip(infos.items(), [1001, 2 * 4 * (63 + 12 + 2)], strict=True):
        handle = gpu.create(kind, **info)
        plain = gpu.get(f"Get{kind}MemoryRequirements", handle)
        others = [
            gpu.get(f"Get{kind}MemoryRequirements2", {kind.lower(): handle}),
            gpu.get(f"GetDevice{kind}MemoryRequirements", {"pCreateInfo": info}),
        ]
        assert plain.size >= least
        assert all(bytes(each.memoryRequirements) == bytes(plain) for each in others)


def test_shaders_follow_device_addresses_with_offsets(gpu):
    flags = struct("VkMemoryAllocateFlagsInfo", flags=VK.MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
    memory = gpu.allocate(1024, pNext=flags)
    buffer = gpu.create("Buffer", size=512, usage=VK.BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)
    gpu.call("BindBufferMemory", buffer, memory, 256)
    address = gpu.call("GetBufferDeviceAddress", {"buffer": buffer})
    data = gpu.map(memory, 512, offset=256).view(np.uint64)
    data[2:4] = address + 64, 42
    source = """#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Node;
        layout(buffer_reference) buffer Node { Node next; uint value; };
        layout(push_constant) uniform Pushed { Node node; };
        void main() { node.next.value = node.value + 1; }"""
    data[9] = 0
    with gpu.commands() as commands:
        commands.BindPipeline(COMPUTE, gpu.compute(source, gpu.plain_layout))
        commands.PushConstants(
            gpu.plain_layout, ALL_STAGES, 0, 8, np.uint64(address + 16).tobytes()
        )
        commands.Dispatch(1, 1, 1)
    assert data[9] == 43


def test_private_data_belongs_to_one_slot_of_one_object(gpu):
    one, other = gpu.create("PrivateDataSlot"), gpu.create("PrivateDataSlot")
    objects = [(VK.OBJECT_TYPE_FENCE, gpu.create("Fence")), (VK.OBJECT_TYPE_DEVICE, gpu.handle)]
    for number, each in enumerate(objects):
        assert gpu.get("GetPrivateData", *each, one) == 0
        gpu.call("SetPrivateData", *each, one, 2**63 + number)
    assert [gpu.get("GetPrivateData", *each, one) for each in objects] == [2**63, 2**63 + 1]
    assert [gpu.get("GetPrivateData", *each, other) for each in objects] == [0, 0]
