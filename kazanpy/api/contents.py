"""An image's texels, read and written from Python."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import array
from kazanpy.device.resources import ImageView
from kazanpy.errors import UsageError
from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.blocks import decompress
from kazanpy.texel.encoding.formats import FORMATS, Format


def _planes(view: ImageView, level: int = 0) -> NDArray[np.uint8]:
    """(layers, slices or samples, rows, columns, texel size) bytes."""
    first = view.image._planes(view.base_level + level, view.base_layer, view._aspect)
    strides = (len(first) * first.strides[0], *first.strides)
    return np.lib.stride_tricks.as_strided(first, (view.layers, *first.shape), strides)


def _bytes(view: ImageView) -> NDArray[np.uint8]:
    """The first level, without the axes that the image lacks."""
    layers = slice(None) if view.layers > 1 else 0
    return _planes(view)[layers, slice(None) if view.image.depth * view.samples > 1 else 0]


def stored(view: ImageView) -> NDArray[Any]:
    dtype, count = host.storage(view.format)
    texels = _bytes(view).view(dtype)
    return texels if count > 1 else texels[..., 0]


def _as_encoded(format: Format) -> Format:
    """The same bytes, with no conversion to or from sRGB."""
    return FORMATS[format.name.replace("SRGB", "UNORM")]


def store(view: ImageView, pixels: object) -> None:
    target, format = _bytes(view), view.format
    if isinstance(pixels, bytes | bytearray | memoryview):
        data = np.frombuffer(bytes(pixels), np.uint8)
        if data.size != target.size:
            raise UsageError(f"the image stores {target.size} bytes, not {data.size}")
        target[...] = data.reshape(target.shape)
        return
    values, shape = array("pixels", pixels), target.shape[:-1]
    if format.is_compressed:
        raise UsageError(f"{format} takes its blocks as bytes, or from a file that holds them")
    values = values[..., None] if values.shape == shape else values
    while values.ndim > target.ndim and len(values) == 1:
        values = values[0]
    if values.shape[:-1] != shape or not 1 <= values.shape[-1] <= 4:
        wanted = ", ".join(map(str, shape))
        raise UsageError(f"pixels must be ({wanted}, 1 to 4 channels), not {values.shape}")
    if values.dtype.kind in "fb" or format.is_integer:
        target[...] = host.encode(format, values)
    elif values.dtype.kind != "u" or values.itemsize > 2:
        raise UsageError(
            f"pixels of {values.dtype} could span 0 to 1 or 0 to 255. "
            "Give floats, uint8 or uint16, or name an integer format."
        )
    elif _is_rgba8(format) and values.itemsize == 1 and values.shape[-1] == 4:
        target[...] = values
    else:
        scaled = values / np.float32(np.iinfo(values.dtype).max)
        target[...] = host.encode(_as_encoded(format), scaled)


def _is_rgba8(format: Format) -> bool:
    return _as_encoded(format).name == "R8G8B8A8_UNORM"


def linear(view: ImageView) -> NDArray[Any]:
    """RGBA as a shader reads it, without the axes that the image lacks."""
    return host.decode(view.format, _bytes(view))[..., : view.height, : view.width, :]


def picture(view: ImageView) -> NDArray[np.uint8]:
    """8-bit RGBA, with layers, slices and samples one below another."""
    format, values = view.format, _planes(view)
    if format.is_compressed:  # ASTC decodes differently when it is sRGB
        format, values = format.decoded, decompress(format, values)
    values = values[..., : view.height, : view.width, :]
    if not _is_rgba8(format):
        values = host.decode(_as_encoded(format), values)
        if len(format.components) == 1:
            values[..., 1:3] = values[..., :1]
        if not format.is_integer:
            values = np.rint(np.nan_to_num(values).clip(0, 1) * 255)
        elif 3 not in format.components:
            values[..., 3] = 255
        values = values.clip(0, 255).astype(np.uint8)
    return values.reshape(-1, view.width, 4)
