"""Moving a script's buffers to and from the device's images.

As in Amber, a buffer's bytes are the truth between commands. Every mip level starts at the first
byte, and stencil values follow all the depth values.
"""

import math
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from kazanpy.amber.outcome import ScriptError
from kazanpy.amber.script import Buffer
from kazanpy.device import Image
from kazanpy.device.limits import SAMPLE_COUNTS
from kazanpy.errors import UnsupportedError
from kazanpy.texel import host
from kazanpy.texel.formats import FORMATS, Numeric


def _planes(buffer: Buffer) -> list[NDArray[np.uint8]]:
    """Views of (texels, bytes): the colour or depth, and then any stencil."""
    planes, count = buffer.type.need_format().planes, buffer.count
    if count < math.prod(buffer.extent):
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
    texels = _planes(buffer)[0][: width * height].reshape(height, width, -1)
    return host.decode(buffer.type.need_format(), texels[region])


def files(buffer: Buffer) -> Iterator[tuple[str, bytes]]:
    """NAME.png. Floats are clamped to 0..1 and integers to 0..255; depth is grey."""
    from kazanpy.api.image_files import encode_file

    format, rgba = buffer.type.need_format(), pixels(buffer)
    if format.has_depth or format.has_stencil:
        rgba[..., 1:3] = rgba[..., :1]
    if format.is_integer:
        rgba = rgba / 255
    if 3 not in format.components:
        rgba[..., 3] = 1
    stored = FORMATS["R8G8B8A8_SRGB" if format.numeric is Numeric.SRGB else "R8G8B8A8_UNORM"]
    yield f"{quote(buffer.name, safe='')}.png", encode_file(host.encode(stored, rgba), "PNG")
