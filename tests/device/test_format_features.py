"""Vulkan 1.3's "Required Format Support", with the optional features that kazanpy claims."""

import pytest

from kazanpy.device import Attachment, Image, LoadOp, RenderPass, ViewType, submit
from kazanpy.device.physical.format_features import FormatFeature, format_features
from kazanpy.texel.encoding.formats import FORMATS

F = FormatFeature
IMAGE = {
    "sampled": F.SAMPLED_IMAGE | F.BLIT_SRC | F.TRANSFER_SRC | F.TRANSFER_DST,
    "linear": F.SAMPLED_IMAGE_FILTER_LINEAR,
    "minmax": F.SAMPLED_IMAGE_FILTER_MINMAX,
    "storage": F.STORAGE_IMAGE | F.STORAGE_READ_WITHOUT_FORMAT | F.STORAGE_WRITE_WITHOUT_FORMAT,
    "atomic": F.STORAGE_IMAGE_ATOMIC,
    "colour": F.COLOR_ATTACHMENT | F.BLIT_DST,
    "blend": F.COLOR_ATTACHMENT_BLEND,
    "depth": F.DEPTH_STENCIL_ATTACHMENT | F.SAMPLED_IMAGE_DEPTH_COMPARISON,
}
BUFFER = {
    "vertex": F.VERTEX_BUFFER,
    "texels": F.UNIFORM_TEXEL_BUFFER,
    "stores": F.STORAGE_TEXEL_BUFFER,
    "atomic": F.STORAGE_TEXEL_BUFFER_ATOMIC,
}
REQUIRED = {
    "sampled linear": """B4G4R4A4_UNORM_PACK16 E5B9G9R9_UFLOAT_PACK32 A4R4G4B4_UNORM_PACK16
        A4B4G4R4_UNORM_PACK16 BC1_RGB_UNORM_BLOCK BC1_RGB_SRGB_BLOCK BC1_RGBA_UNORM_BLOCK
        BC1_RGBA_SRGB_BLOCK BC2_UNORM_BLOCK BC2_SRGB_BLOCK BC3_UNORM_BLOCK BC3_SRGB_BLOCK
        BC4_UNORM_BLOCK BC4_SNORM_BLOCK BC5_UNORM_BLOCK BC5_SNORM_BLOCK BC6H_UFLOAT_BLOCK
        BC6H_SFLOAT_BLOCK BC7_UNORM_BLOCK BC7_SRGB_BLOCK""",
    "sampled linear colour blend": """R5G6B5_UNORM_PACK16 A1R5G5B5_UNORM_PACK16 R8G8B8A8_SRGB
        B8G8R8A8_SRGB A8B8G8R8_SRGB_PACK32""",
    "sampled linear storage colour blend vertex texels": """R8_UNORM R8G8_UNORM R16_SFLOAT
        A2B10G10R10_UNORM_PACK32 R16G16_SFLOAT""",
    "sampled linear storage vertex texels": "R8_SNORM R8G8_SNORM",
    "sampled storage colour vertex texels": """R8_UINT R8_SINT R8G8_UINT R8G8_SINT R16_UINT
        R16_SINT R16G16_UINT R16G16_SINT""",
    "sampled linear storage colour blend vertex texels stores": """R8G8B8A8_UNORM
        R16G16B16A16_SFLOAT""",
    "sampled linear storage vertex texels stores": "R8G8B8A8_SNORM",
    "sampled storage colour vertex texels stores": """R8G8B8A8_UINT R8G8B8A8_SINT R32_SFLOAT
        R16G16B16A16_UINT R16G16B16A16_SINT R32G32_UINT R32G32_SINT R32G32_SFLOAT
        R32G32B32A32_UINT R32G32B32A32_SINT R32G32B32A32_SFLOAT""",
    "sampled linear colour blend vertex texels": "B8G8R8A8_UNORM",
    "sampled linear colour blend vertex texels stores": "A8B8G8R8_UNORM_PACK32",
    "sampled linear vertex texels stores": "A8B8G8R8_SNORM_PACK32",
    "sampled colour vertex texels stores": "A8B8G8R8_UINT_PACK32 A8B8G8R8_SINT_PACK32",
    "sampled storage colour texels": "A2B10G10R10_UINT_PACK32",
    "storage vertex": """R16_UNORM R16_SNORM R16G16_UNORM R16G16_SNORM R16G16B16A16_UNORM
        R16G16B16A16_SNORM""",
    "sampled storage atomic colour vertex texels stores": "R32_UINT R32_SINT",
    "vertex": "R32G32B32_UINT R32G32B32_SINT R32G32B32_SFLOAT",
    "sampled linear storage texels": "B10G11R11_UFLOAT_PACK32",
    "sampled depth minmax": """D16_UNORM X8_D24_UNORM_PACK32 D32_SFLOAT D16_UNORM_S8_UINT
        D24_UNORM_S8_UINT D32_SFLOAT_S8_UINT""",
    "minmax": "R8_UNORM R8_SNORM R16_UNORM R16_SNORM R16_SFLOAT R32_SFLOAT",
}


@pytest.mark.parametrize("uses", REQUIRED)
def test_required_features(uses):
    for name in REQUIRED[uses].split():
        image, buffer = format_features(FORMATS[name])
        for use in uses.split():
            assert use in IMAGE or use in BUFFER
            assert IMAGE.get(use, F(0)) in image, (name, use)
            assert BUFFER.get(use, F(0)) in buffer, (name, use)


def test_forbidden_features():
    for format in FORMATS.values():
        image, buffer = format_features(format)
        if format.has_depth or format.has_stencil or format.is_compressed:
            assert not buffer, format
            assert not image & (F.COLOR_ATTACHMENT | F.STORAGE_IMAGE), format
        if format.is_integer:
            assert not image & (F.SAMPLED_IMAGE_FILTER_LINEAR | F.COLOR_ATTACHMENT_BLEND), format


def cleared(view, colour, layers=1):
    attachment = Attachment(view=view, load=LoadOp.CLEAR, clear=colour)
    submit([RenderPass(colors=[attachment], draws=[], layers=layers)])


def test_every_colour_attachment_format_can_be_cleared():
    for format in FORMATS.values():
        if F.COLOR_ATTACHMENT in format_features(format).image:
            image = Image(format, 5, 3)
            cleared(image.view(), (1, 1, 1, 1))
            assert (image.read()[..., list(format.components)] == 1).all(), format


def test_rendering_to_slices_and_to_blocks():
    volume = Image("R32_UINT", 8, 8, 8, levels=2)
    cleared(volume.view(base_level=1, base_layer=1, type=ViewType.D2_ARRAY), (7, 0, 0, 0), 2)
    assert (volume.texels(1).T == [0, 7, 7, 0]).all()
    assert not volume.texels(0).any()
    compressed = Image("BC1_RGB_UNORM_BLOCK", 10, 6)
    cleared(compressed.view("R32G32_UINT"), (0xF800, 0, 0, 0))  # every texel is the red endpoint
    assert (compressed.read() == [1, 0, 0, 1]).all()
