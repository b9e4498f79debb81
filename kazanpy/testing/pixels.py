"""Any kind of image as an array, and arrays as files, with nothing lost."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from kazanpy.api import deep_files
from kazanpy.errors import UsageError

if TYPE_CHECKING:
    from kazanpy.api.image import Image

Pixels = NDArray[Any]
"""(height, width), or (height, width, 1 to 4 channels), perhaps with layers in front."""

SUFFIXES = (".png", ".npy")


def pixels_of(image: object) -> Pixels:
    if isinstance(image, PIL.Image.Image):
        values = _from_pillow(image)
    elif _is_kazanpy(image):
        values = _from_kazanpy(image)
    else:
        try:
            values = np.asarray(image)
        except ValueError:  # Ragged lists.
            values = np.asarray(None)
    if values.dtype.kind not in "buif" or values.itemsize > 8 or values.ndim < 2 or not values.size:
        raise UsageError(
            "a golden image must be a kazanpy.Image, a Pillow image or an array of real numbers "
            f"with a height and a width, not {type(image).__name__} ({describe(values)})"
        )
    return _canonical(values)


def _is_kazanpy(image: object) -> TypeGuard["Image"]:
    """By name, since importing the class would load LLVM for any array."""
    return any(each.__module__ == "kazanpy.api.image" for each in type(image).__mro__)


def _canonical(values: Pixels) -> Pixels:
    values = values[..., 0] if values.shape[2:] == (1,) else values
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))


def _from_pillow(image: PIL.Image.Image) -> Pixels:
    if image.mode in ("P", "PA"):  # Indices mean nothing without their palette.
        has_alpha = image.mode == "PA" or "transparency" in image.info
        has_alpha |= image.palette is not None and image.palette.mode == "RGBA"
        image = image.convert("RGBA" if has_alpha else "RGB")
    values = np.asarray(image)
    return values.view(np.uint8) != 0 if image.mode == "1" else values  # Pillow's True is 255.


def _from_kazanpy(image: "Image") -> Pixels:
    """Channels in RGBA order, and decoded if they have no bytes of their own."""
    from kazanpy.texel.encoding import host
    from kazanpy.texel.encoding.formats import find_format

    format, values = find_format(image.format), np.ascontiguousarray(image)
    count = host.storage(format)[1]
    values = values if count > 1 else values[..., None]
    if format.is_compressed or count < len(format.components):
        width, height = image.size[:2]
        decoded = host.decode(format, values.view(np.uint8))
        return decoded[..., :height, :width, sorted(format.components)]
    if count == 1:
        return values
    offsets = [channel.offset for _, channel in sorted(format.components.items())]
    return values[..., [offset // (8 * values.itemsize) for offset in offsets]]


def has_channels(values: Pixels) -> bool:
    return values.ndim > 2 and values.shape[-1] <= 4


def sheet(values: Pixels) -> Pixels:
    """(rows, width, channels), with layers one below another."""
    values = values if has_channels(values) else values[..., None]
    return values.reshape(-1, *values.shape[-2:])


def describe(values: Pixels) -> str:
    return f"{values.dtype} of shape {values.shape}"


def suffix_for(values: Pixels) -> str:
    """PNG wherever Pillow reads back the same array."""
    is_grey = values.ndim == 2 and values.dtype in (np.uint8, np.uint16)
    is_color = values.ndim == 3 and values.dtype == np.uint8 and has_channels(values)
    return ".png" if is_grey or is_color else ".npy"


def encode(values: Pixels) -> bytes:
    file = io.BytesIO()
    if suffix_for(values) == ".png":
        PIL.Image.fromarray(values).save(file, "PNG")
    else:
        np.save(file, values, allow_pickle=False)
    return file.getvalue()


def read(path: Path) -> Pixels:
    try:
        if path.suffix == ".npy":
            with path.open("rb") as file:
                return pixels_of(np.lib.format.read_array(file, allow_pickle=False))
        with path.open("rb") as file:
            if (deep := deep_files.read(file)) is not None:
                return pixels_of(deep)
        with PIL.Image.open(path, formats=["PNG"]) as picture:
            values = pixels_of(picture)
            # Older Pillows widen 16 bits to 32.
            return values.astype(np.uint16) if picture.mode == "I" else values
    except Exception as error:  # Damaged files make both libraries raise errors of many kinds.
        raise UsageError(f"The golden image cannot be read: {error}") from None
