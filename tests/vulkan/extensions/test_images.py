"""Views, samplers and formats beyond Vulkan 1.3's."""

import ctypes

import numpy as np
import pytest

from benchmarks.vulkan.binding import VK, struct
from tests.vulkan.gpu import COLOR, DEPTH, DEPTH_STENCIL, GENERAL, bits, floats, only_kazanpy, whole

PLANES = 16, 32, 64
USAGE = bits("IMAGE_USAGE", "TRANSFER_SRC TRANSFER_DST SAMPLED")
STORAGE = USAGE | VK.IMAGE_USAGE_STORAGE_BIT
EDGE = dict.fromkeys(("addressModeU", "addressModeV", "addressModeW"), 2)


def looked_up(gpu, declaration, view, sampler, *expressions, prefix=""):
    """The vec4 that each expression gives, where `t` is the view."""
    kind = "COMBINED_IMAGE_SAMPLER" if sampler else "STORAGE_IMAGE"
    layout = gpu.set_layout((0, kind, 1, *[sampler] * bool(sampler)), (1, "STORAGE_BUFFER", 1))
    set, results = gpu.set(layout), gpu.buffer(np.zeros((len(expressions), 4), np.float32))
    gpu.update(set, 0, kind, pImageInfo=[(0, view, GENERAL)])
    gpu.update(set, 1, "STORAGE_BUFFER", pBufferInfo=whole(results))
    body = "".join(f"results[{i}] = vec4({each});" for i, each in enumerate(expressions))
    source = f"""{prefix}
        layout(binding = 0) {declaration} t;
        layout(binding = 1) buffer Results {{ vec4 results[]; }};
        void main() {{ {body} }}"""
    gpu.dispatch(source, gpu.layout(layout), set)
    return results.data


def upload(gpu, image, values, aspect=COLOR, level=0, extent=None):
    layers = aspect, level, 0, VK.REMAINING_ARRAY_LAYERS
    region = {"imageSubresource": layers, "imageExtent": extent}
    with gpu.commands() as commands:
        commands.CopyBufferToImage(gpu.buffer(values).handle, image, GENERAL, 1, [region])


def video_image(gpu, format, layers=1, flags=0):
    shape = {"extent": (4, 2, 1), "mipLevels": 1, "arrayLayers": layers, "samples": 1}
    return gpu.create("Image", imageType=1, format=format, usage=USAGE, flags=flags, **shape)


def converting(gpu, image, format, layers=1, **conversion):
    """A view and a sampler."""
    handle = gpu.create("SamplerYcbcrConversion", format=format, **conversion)
    info = struct("VkSamplerYcbcrConversionInfo", conversion=handle)
    shape = {"viewType": 5, "subresourceRange": (COLOR, 0, 1, 0, layers)}
    view = gpu.create("ImageView", image=image, format=format, pNext=info, **shape)
    return view, gpu.create("Sampler", pNext=info, **EDGE)


def top_row(gpu, view_and_sampler, layer=0):
    places = [f"textureLod(t, vec3({(x + 0.5) / 4}, 0.25, {layer}), 0)" for x in range(4)]
    return looked_up(gpu, "uniform sampler2DArray", *view_and_sampler, *places)


@only_kazanpy
@pytest.mark.extensions("VK_KHR_sampler_ycbcr_conversion", "VK_KHR_maintenance6")
def test_disjoint_planes_become_rgb(gpu):
    format = VK.FORMAT_G8_B8R8_2PLANE_420_UNORM
    image, infos = video_image(gpu, format, flags=VK.IMAGE_CREATE_DISJOINT_BIT), []
    results = ctypes.c_int32(99), ctypes.c_int32(99)
    for index, aspect in enumerate(PLANES[:2]):
        asked = struct("VkImagePlaneMemoryRequirementsInfo", planeAspect=aspect)
        needs = gpu.get("GetImageMemoryRequirements2", {"image": image, "pNext": asked})
        status = struct("VkBindMemoryStatus", pResult=results[index])
        plane = struct("VkBindImagePlaneMemoryInfo", planeAspect=aspect, pNext=status)
        memory = gpu.allocate(needs.memoryRequirements.size)
        infos.append({"image": image, "memory": memory, "pNext": plane})
    gpu.call("BindImageMemory2", 2, infos)
    assert [each.value for each in results] == [0, 0]
    luma, chroma = np.uint8([16, 235, 81, 145] * 2), np.uint8([[128, 128], [90, 240]])
    upload(gpu, image, luma, PLANES[0], extent=(4, 2, 1))
    upload(gpu, image, chroma, PLANES[1], extent=(2, 1, 1))
    narrow_601 = converting(gpu, image, format, ycbcrModel=3, ycbcrRange=1)
    y, (blue, red) = (luma[:4] - 16.0) / 219, (chroma.repeat(2, 0).T - 128.0) / 224
    rgb = y + 1.402 * red, y - 0.344136 * blue - 0.714136 * red, y + 1.772 * blue
    np.testing.assert_allclose(top_row(gpu, narrow_601)[:, :3].T, rgb, atol=1e-4)


@only_kazanpy
@pytest.mark.parametrize(("location", "red"), [(0, [0, 2, 4, 4]), (1, [0, 1, 3, 4])])
def test_chroma_of_packed_pairs_is_interpolated_from_where_it_lies(gpu, location, red):
    format = VK.FORMAT_B10X6G10X6R10X6G10X6_422_UNORM_4PACK16
    gpu.bind_memory("Image", image := video_image(gpu, format))
    upload(gpu, image, np.uint16([7, 1, 0, 2, 7, 3, 400, 4] * 2) << 6, extent=(4, 2, 1))
    both = converting(gpu, image, format, chromaFilter=1, xChromaOffset=location)
    expected = [np.multiply(red, 100), [1, 2, 3, 4], [7] * 4, [1023] * 4]
    np.testing.assert_allclose(top_row(gpu, both).T * 1023, expected, atol=0.02)


@only_kazanpy
@pytest.mark.extensions("VK_EXT_ycbcr_2plane_444_formats", "VK_EXT_ycbcr_image_arrays")
def test_layers_of_planes_and_a_view_of_one_plane(gpu):
    format = VK.FORMAT_G8_B8R8_2PLANE_444_UNORM
    image = video_image(gpu, format, 2, VK.IMAGE_CREATE_MUTABLE_FORMAT_BIT)
    gpu.bind_memory("Image", image)
    upload(gpu, image, np.arange(16, dtype=np.uint8), PLANES[0], extent=(4, 2, 1))
    upload(gpu, image, np.arange(100, 132, dtype=np.uint8), PLANES[1], extent=(4, 2, 1))
    swapped = converting(gpu, image, format, 2, components=(5, 0, 3, 0))
    assert (top_row(gpu, swapped, 1)[1] * 255).round().tolist() == [118, 9, 119, 255]
    shape = {"viewType": 5, "subresourceRange": (PLANES[1], 0, 1, 0, 2)}
    plane = gpu.create("ImageView", image=image, format=VK.FORMAT_R8G8_UNORM, **shape)
    chroma = top_row(gpu, (plane, gpu.create("Sampler")), 1)
    assert (chroma[1] * 255).round().tolist() == [118, 119, 0, 255]


@pytest.mark.extensions("VK_EXT_rgba10x6_formats")
def test_ten_bits_in_sixteen_need_no_conversion(gpu):
    image = gpu.image(VK.FORMAT_R10X6G10X6B10X6A10X6_UNORM_4PACK16, (1, 1, 1))
    with gpu.commands() as commands:
        color = {"float32": (1, 0.25, 0, 1)}
        commands.ClearColorImage(image.handle, GENERAL, color, 1, [image.range])
    texel = gpu.read(image, dtype=np.uint64).reshape(1).view(np.uint16)
    assert (texel >> 6).tolist() == [1023, 256, 0, 1023]


@pytest.mark.extensions("VK_EXT_custom_border_color", "VK_EXT_border_color_swizzle")
def test_a_custom_border_is_swizzled_like_a_texel(gpu):
    image = gpu.image(VK.FORMAT_R32G32_SFLOAT)
    color = {"float32": (0.25, -3, 5, 6)}
    custom = struct("VkSamplerCustomBorderColorCreateInfoEXT", customBorderColor=color)
    border = {"addressModeU": 3, "borderColor": VK.BORDER_COLOR_FLOAT_CUSTOM_EXT, "pNext": custom}
    both = gpu.view(image, components=(4, 3, 6, 5)), gpu.create("Sampler", **border)
    outside = looked_up(gpu, "uniform sampler2D", *both, "textureLod(t, vec2(-1, 0), 0)")
    assert outside.tolist() == [[-3, 0.25, 1, 0]]


@pytest.mark.extensions("VK_EXT_non_seamless_cube_map")
def test_a_face_without_seams_wraps_round(gpu):
    image = gpu.image(extent=(2, 2, 1), layers=6, flags=VK.IMAGE_CREATE_CUBE_COMPATIBLE_BIT)
    gpu.write(image, floats(1, 3, 1, 3, *[100] * 20))
    flags = VK.SAMPLER_CREATE_NON_SEAMLESS_CUBE_MAP_BIT_EXT
    both = gpu.view(image, viewType=3), gpu.create("Sampler", magFilter=1, flags=flags)
    near_edge = looked_up(gpu, "uniform samplerCube", *both, "textureLod(t, vec3(1, 0, 0.75), 0)")
    assert near_edge[0, 0] == pytest.approx(0.75 * 1 + 0.25 * 3, abs=0.01)


def volume(gpu, **info):
    image = gpu.image(extent=(1, 1, 5), usage=STORAGE, **info)
    return gpu.write(image, floats(10, 11, 12, 13, 14))


@pytest.mark.extensions("VK_EXT_image_2d_view_of_3d")
def test_a_slice_is_a_2d_image(gpu):
    image = volume(gpu, flags=VK.IMAGE_CREATE_2D_VIEW_COMPATIBLE_BIT_EXT)
    view = gpu.view(image, viewType=1, subresourceRange=(COLOR, 0, 1, 3, 1))
    both = view, gpu.create("Sampler")
    assert looked_up(gpu, "uniform sampler2D", *both, "textureLod(t, vec2(0), 0)")[0, 0] == 13


@pytest.mark.extensions("VK_EXT_image_sliced_view_of_3d")
def test_only_a_storage_image_is_sliced(gpu):
    sliced = struct("VkImageViewSlicedCreateInfoEXT", sliceOffset=2, sliceCount=2)
    view = gpu.view(volume(gpu), pNext=sliced)
    loads = "imageLoad(t, ivec3(0, 0, 1))", "imageSize(t).z"
    assert looked_up(gpu, "layout(r32f) uniform image3D", view, 0, *loads)[:, 0].tolist() == [13, 2]
    fetches = "texelFetch(t, ivec3(0, 0, 1), 0)", "textureSize(t, 0).z"
    sampled = looked_up(gpu, "uniform sampler3D", view, gpu.create("Sampler"), *fetches)
    assert sampled[:, 0].tolist() == [11, 5]


@only_kazanpy
@pytest.mark.extensions("VK_EXT_image_view_min_lod")
def test_a_view_hides_its_finest_levels(gpu):
    image = gpu.image(levels=4)
    for level in range(4):
        size = 8 >> level
        upload(gpu, image.handle, floats(*[level] * size**2), level=level, extent=(size, size, 1))
    lowest = struct("VkImageViewMinLodCreateInfoEXT", minLod=2.25)
    view = gpu.view(image, pNext=lowest, subresourceRange=(COLOR, 1, 3, 0, 1))
    sampler = gpu.create("Sampler", mipmapMode=1, maxLod=9)
    lookups = [f"textureLod(t, vec2(0), {lod})" for lod in (0, 1.5)]
    lookups += [f"texelFetch(t, ivec2(0), {level})" for level in (0, 1)]
    lookups += ["textureGather(t, vec2(0))"]
    found = looked_up(gpu, "uniform sampler2D", view, sampler, *lookups)
    assert found[:, 0].tolist() == [2.25, 2.5, 0, 2, 0]


@pytest.mark.extensions("VK_EXT_shader_image_atomic_int64")
def test_texels_of_64_bits_are_cleared_loaded_stored_and_added_to(gpu):
    image = gpu.image(VK.FORMAT_R64_SINT, (3, 1, 1), usage=STORAGE)
    with gpu.commands() as commands:
        commands.ClearColorImage(image.handle, GENERAL, {"int32": (5, -2, 0, 0)}, 1, [image.range])
    prefix = """#extension GL_EXT_shader_image_int64 : require
        #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require"""
    store = "(imageStore(t, ivec2(1, 0), imageLoad(t, ivec2(0)) * 3), 0)"
    add = "imageAtomicAdd(t, ivec2(2, 0), 1l << 40)"
    looked_up(gpu, "layout(r64i) uniform i64image2D", image.view, 0, store, add, prefix=prefix)
    cleared = 5 - (2 << 32)
    assert gpu.read(image, dtype=np.int64).tolist() == [cleared, 3 * cleared, cleared + (1 << 40)]


@pytest.mark.extensions("VK_KHR_maintenance5", "VK_KHR_maintenance8")
def test_depth_is_copied_to_a_slice_of_colour(gpu):
    depths, colors = gpu.image(DEPTH_STENCIL, (2, 1, 1)), gpu.image(extent=(2, 1, 2))
    upload(gpu, depths.handle, floats(0.25, 0.5), DEPTH, extent=(2, 1, 1))
    ends = {"srcSubresource": (DEPTH, 0, 0, 1), "dstSubresource": (COLOR, 0, 0, 1)}
    region = ends | {"dstOffset": (0, 0, 1), "extent": (2, 1, 1)}
    with gpu.commands() as commands:
        commands.CopyImage(depths.handle, GENERAL, colors.handle, GENERAL, 1, [region])
    assert gpu.read(colors)[1].tolist() == [0.25, 0.5]


@only_kazanpy
@pytest.mark.extensions("VK_KHR_maintenance5")
def test_a_plane_lies_where_its_layout_says(gpu):
    format = VK.FORMAT_G16_B16_R16_3PLANE_422_UNORM
    memory = gpu.bind_memory("Image", image := video_image(gpu, format))
    upload(gpu, image, np.uint16([1, 2, 3, 4]), PLANES[2], extent=(2, 2, 1))
    part = {"imageSubresource": (PLANES[2], 0, 0)}
    layout = gpu.get("GetImageSubresourceLayout2KHR", image, part).subresourceLayout
    rows = gpu.map(memory, layout.size, layout.offset)[layout.rowPitch :]
    assert rows[:4].view(np.uint16).tolist() == [3, 4]
    shape = {"extent": (4, 2, 1), "mipLevels": 1, "arrayLayers": 1, "samples": 1}
    info = {"pCreateInfo": {"imageType": 1, "format": format, **shape}, "pSubresource": part}
    foreseen = gpu.get("GetDeviceImageSubresourceLayoutKHR", info).subresourceLayout
    assert bytes(foreseen) == bytes(layout)


@only_kazanpy
def test_a_copy_that_ends_within_a_block_takes_all_of_it(gpu):
    image = gpu.image(VK.FORMAT_ASTC_6x5_UNORM_BLOCK, (12, 10, 1), usage=USAGE)
    upload(gpu, image.handle, np.arange(64, dtype=np.uint8), extent=(7, 6, 1))
    assert gpu.read(image, dtype=np.uint8).ravel()[:64].tolist() == list(range(64))
