"""The Vulkan format that each of SPIR-V's image formats stands for.

Code is specialised on the format of the view that is bound, so these only serve where none is.
"""

from kazanpy.spirv.grammar import ImageFormat

_CHANNELS = {"R": "R", "Rg": "RG", "Rgba": "RGBA"}
_NUMERICS = {"": "UNORM", "Snorm": "SNORM", "f": "SFLOAT", "i": "SINT", "ui": "UINT"}

DECLARED_FORMATS: dict[ImageFormat, str] = {
    ImageFormat.R11fG11fB10f: "B10G11R11_UFLOAT_PACK32",
    ImageFormat.Rgb10A2: "A2B10G10R10_UNORM_PACK32",
    ImageFormat.Rgb10a2ui: "A2B10G10R10_UINT_PACK32",
} | {
    ImageFormat[name]: "".join(f"{letter}{bits}" for letter in letters) + f"_{numeric}"
    for prefix, letters in _CHANNELS.items()
    for bits in (8, 16, 32, 64)
    for suffix, numeric in _NUMERICS.items()
    if (name := f"{prefix}{bits}{suffix}") in ImageFormat.__members__
}
