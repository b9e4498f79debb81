"""numpy arrays as storage images and texel buffers."""

import re
from typing import Any

from numpy.typing import NDArray

from kazanpy.api.memory import Result, buffer_of
from kazanpy.device import resources
from kazanpy.errors import UsageError
from kazanpy.spirv.grammar import Dim, ImageFormat
from kazanpy.spirv.types import FloatType, ImageType
from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.formats import Format, find_format

_NUMERICS = {"f": "SFLOAT", "i": "SINT", "ui": "UINT", "Snorm": "SNORM", "": "UNORM"}
_PACKED = {
    ImageFormat.R11fG11fB10f: "B10G11R11_UFLOAT_PACK32",
    ImageFormat.Rgb10A2: "A2B10G10R10_UNORM_PACK32",
    ImageFormat.Rgb10a2ui: "A2B10G10R10_UINT_PACK32",
}
_AXES = {
    Dim.Buffer: ("count",),
    Dim.D1: ("width",),
    Dim.D3: ("depth", "height", "width"),
    Dim.Cube: ("faces", "height", "width"),
}


def _spell(channels: int, bits: int, numeric: str) -> Format:
    return find_format("".join(f"{each}{bits}" for each in "RGBA"[:channels]) + f"_{numeric}")


def declared_format(type: ImageType) -> Format | None:
    if type.format in _PACKED:
        return find_format(_PACKED[type.format])
    match = re.fullmatch(r"(Rg?b?a?)(\d+)(\w*)", type.format.name)
    return _spell(len(match[1]), int(match[2]), _NUMERICS[match[3]]) if match else None


def _checked(type: ImageType, array: NDArray[Any]) -> tuple[Format, dict[str, int]]:
    """The format, which is the shader's if it has one, and the length of each axis."""
    axes = _AXES.get(type.dim, ("height", "width"))
    axes = ("layers", *axes) if type.arrayed and type.dim != Dim.Cube else axes
    channels = array.shape[-1] if array.ndim == len(axes) + 1 else 1
    fits = array.ndim - len(axes) in (0, 1) and 1 <= channels <= 4
    wanted = "numbers", "1 to 4 channels"
    if format := declared_format(type):
        dtype, count = host.storage(format)
        fits, wanted = fits and (array.dtype, channels) == (dtype, count), (str(dtype), str(count))
    if not fits or array.dtype.kind not in "fiu" or not array.dtype.isnative:
        raise UsageError(
            f"it takes an array of {wanted[0]} with shape ({', '.join(axes)}, {wanted[1]}), "
            f"not of {array.dtype} with shape {array.shape}"
        )
    if not format:
        is_float = isinstance(type.sampled_type, FloatType)
        numerics = {"i": "SNORM", "u": "UNORM"} if is_float else {"i": "SINT", "u": "UINT"}
        if array.itemsize == 8 and is_float:
            raise UsageError(f"its texels have at most 32 bits; convert the {array.dtype} array")
        format = _spell(channels, array.itemsize * 8, numerics.get(array.dtype.kind, "SFLOAT"))
    return format, dict(zip(axes, array.shape, strict=False))


def texel_buffer(
    type: ImageType, array: NDArray[Any], inputs: list[Result]
) -> resources.BufferView:
    format, _ = _checked(type, array)
    return resources.BufferView(buffer_of(array, inputs), format)


def storage_image(type: ImageType, array: NDArray[Any]) -> tuple[resources.ImageView, list[Result]]:
    """An image needs padding that an array lacks, so a copy stands in for it."""
    format, size = _checked(type, array)
    layers = size.pop("layers", None) or size.pop("faces", None)
    image = resources.Image(
        format, size["width"], size.get("height", 1), size.get("depth", 1), layers=layers or 1
    )
    results = []
    for index, layer in enumerate(array if layers else [array]):
        texels = image.texels(0, index).reshape(layer.shape)
        texels[...] = layer
        results.append(Result(layer, texels))
    return image.view(), results
