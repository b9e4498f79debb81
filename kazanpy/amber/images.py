"""Moving a script's buffers to and from the device's images.

As in Amber, a buffer's bytes are the truth between commands. Every mip level starts at the first
byte, and stencil values follow all the depth values.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from kazanpy.amber.outcome import ScriptError
from kazanpy.amber.script import Buffer
from kazanpy.device import Image
from kazanpy.device.physical.limits import SAMPLE_COUNTS
from kazanpy.errors import UnsupportedError
from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.formats import FORMATS, Numeric


def _planes(buffer: Buffer) -> list[NDArray[np.uint8]]:
    """Views of (texels, bytes): the colour or depth, and then any stencil."""
    planes, count = buffer.type.need_format().planes, buffer.count
    if count < math.prod(buffer.elements(*buffer.extent[:2])) * buffer.extent[2]:
        raise ScriptError(f"`{buffer.name}` has no size. Declare it as an IMAGE, or draw to it.")
    if len(planes) == 1:
        return [buffer.data.reshape(count, -1)[:, : planes[0].size]]
    return [part.reshape(count, -1) for part in np.split(buffer.data, [count * planes[0].size])]


def upload(buffer: Buffer) -> Image:
    if buffer.samples not in SAMPLE_COUNTS:
        raise UnsupportedError(f"the device lacks the sample count {buffer.samples}.")
    format = buffer.type.need_format()
    image = Image(format, *buffer.extent, levels=buffer.levels, samples=buffer.samples)
    for index, plane in enumerate(_planes(buffer)):
        for level in range(buffer.levels):
            texels = image.texels(level, stencil=index > 0)
            for sample in texels if buffer.samples > 1 else [texels]:
                source = np.ascontiguousarray(plane[: sample.nbytes // plane.shape[1]])
                sample[...] = source.view(sample.dtype).reshape(sample.shape)
    return image


def download(buffer: Buffer, image: Image, level: int) -> None:
    """Of several samples, the first."""
    for index, plane in enumerate(_planes(buffer)):
        texels = image.texels(level, stencil=index > 0)
        texels = np.ascontiguousarray(texels[0] if image.samples > 1 else texels)
        rows = texels.view(np.uint8).reshape(-1, plane.shape[1])
        plane[: len(rows)] = rows


def pixels(buffer: Buffer, region: tuple[slice, slice] = np.s_[:, :]) -> NDArray[Any]:
    """The first slice, as linear RGBA."""
    width, height, _ = buffer.extent
    format, (columns, rows) = buffer.type.need_format(), buffer.elements(width, height)
    stored = _planes(buffer)[0][: columns * rows].reshape(rows, columns, -1)
    if format.is_compressed:
        return host.decode(format, stored)[:height, :width][region]
    return host.decode(format, stored[region])


def load(buffer: Buffer, path: Path) -> None:
    """As in Amber, bytes go to any type of four bytes as they are, and so do the high bytes of
    16 bits unless the format has room for more."""
    from kazanpy.api.image_files import deep_type, read_blocks, read_pixels

    if (format := buffer.type.format) and format.is_compressed:
        blocks = read_blocks(path, format)
        assert blocks
        buffer.data = np.frombuffer(blocks.levels[0], np.uint8).copy()
        buffer.reshape(*blocks.size)
        return
    rgba = read_pixels(path)
    top = 1 if rgba.dtype.kind == "f" else np.iinfo(rgba.dtype).max
    if rgba.ndim == 2:
        rgba = np.dstack([rgba, rgba, rgba, np.full_like(rgba, top)])
    if format and (top == 1 or (top > 255 and deep_type(format, "TIFF"))):
        texels = host.encode(format, rgba if format.is_integer else rgba / np.float32(top))
    elif top == 1:
        raise ScriptError(f"{path} holds floats; give `{buffer.name}` a FORMAT.")
    else:
        texels = (rgba >> 8 * (rgba.itemsize - 1)).astype(np.uint8)
    if buffer.type.size != texels.shape[2]:
        held = format if texels.shape[2] != 4 else "R8G8B8A8"
        raise ScriptError(f"a PNG gives {held} texels, but the type is {buffer.type.name}.")
    buffer.data = texels.flatten()
    buffer.reshape(texels.shape[1], texels.shape[0])


def files(buffer: Buffer) -> Iterator[tuple[str, bytes]]:
    """NAME.png, and NAME.npy too if PNG cannot hold the values. In 8 bits, floats are clamped to
    0..1 and integers to 0..255. Depth is grey."""
    from kazanpy.api.image_files import deep_type, encode_deep, encode_file

    format, rgba, name = buffer.type.need_format(), pixels(buffer), quote(buffer.name, safe="")
    if deep_type(format, "TIFF") not in (None, np.uint16):
        yield f"{name}.npy", encode_deep(rgba, format, "NPY")
    if deep_type(format, "PNG") is not None:
        yield f"{name}.png", encode_deep(rgba, format, "PNG")
        return
    if format.has_depth or format.has_stencil:
        rgba[..., 1:3] = rgba[..., :1]
    if format.is_integer:
        rgba = rgba / 255
    if 3 not in format.components:
        rgba[..., 3] = 1
    stored = FORMATS["R8G8B8A8_SRGB" if format.numeric is Numeric.SRGB else "R8G8B8A8_UNORM"]
    yield f"{name}.png", encode_file(host.encode(stored, rgba), "PNG")
