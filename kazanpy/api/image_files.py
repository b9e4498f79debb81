"""Image files: through Pillow, or `deep_files` where 8 bits are too few."""

import io
import threading
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from kazanpy.api import block_files, deep_files
from kazanpy.api.arguments import suggest
from kazanpy.device.physical.limits import MAX_IMAGE_SIZE
from kazanpy.errors import LimitError, UsageError
from kazanpy.files import open_file, read_file
from kazanpy.forks import delaying_forks
from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.formats import Format, Numeric

MAX_FILE_BYTES = 2 << 30

_filtering = threading.Lock()
"""The filters on warnings are the whole process's."""

_WITHOUT_ALPHA = {"JPEG", "PPM", "PDF", "EPS", "PCX"}


def _opened(file: BinaryIO, formats: list[str] | None = None) -> "PIL.ImageFile.ImageFile":
    too_large = PIL.Image.DecompressionBombWarning
    with delaying_forks(), _filtering, warnings.catch_warnings(action="ignore", category=too_large):
        return PIL.Image.open(file, formats=formats)


def read_pixels(
    path: Path, shrink: bool = False, data: bytes | None = None, integers: bool = False
) -> NDArray[Any]:
    """RGBA of uint8, uint16 or float32; or (height, width) grey, of the last two.

    With `shrink`, a picture that is too large for the device is scaled down, not refused.
    With `data`, `path` only names it in messages. With `integers`, wider ones keep their type."""
    from PIL.ImageOps import exif_transpose

    def check_size(size: tuple[int, ...]) -> None:
        if max(size) > MAX_IMAGE_SIZE and not shrink:
            raise LimitError(f"{path} is over {MAX_IMAGE_SIZE} pixels across; scale it down")

    try:
        file = open_file(path, MAX_FILE_BYTES, "an image") if data is None else io.BytesIO(data)
        with file:
            if (deep := deep_files.read(file)) is not None:
                check_size(deep.shape)
                pixels = _grey_or_rgba(deep, integers)
            else:
                with _opened(file) as picture:
                    check_size(picture.size)
                    pixels = pixels_of(exif_transpose(picture), integers)
    except PIL.Image.DecompressionBombError:
        raise LimitError(f"{path} has more pixels than Pillow will open; scale it down") from None
    except PIL.UnidentifiedImageError:
        raise UsageError(f"{path} is not an image that Pillow can open") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read {path}: {reason}") from None
    return _shrunk(pixels, path) if max(pixels.shape) > MAX_IMAGE_SIZE else pixels


def _grey_or_rgba(pixels: NDArray[Any], integers: bool) -> NDArray[Any]:
    """Pillow keeps 16-bit grey in 32 bits, so 65,535 stands for 1 in wider integers too."""
    if pixels.dtype.kind in "fb":
        pixels = pixels.astype(np.float32)
    elif pixels.dtype != np.uint8 and not integers:
        fits = 0 <= pixels.min() <= pixels.max() <= 65535
        pixels = pixels.astype(np.uint16) if fits else (pixels / 65535).astype(np.float32)
    if pixels.shape[2] == 1 and pixels.dtype != np.uint8:
        return pixels[..., 0]
    opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    rgba = np.full((*pixels.shape[:2], 4), opaque, pixels.dtype)
    colors = 1 if pixels.shape[2] < 3 else 3
    rgba[..., :3] = pixels[..., :colors]
    if pixels.shape[2] > colors:
        rgba[..., 3] = pixels[..., colors]
    return rgba


def _shrunk(pixels: NDArray[Any], path: Path) -> NDArray[Any]:
    """Averaged a channel at a time, since a texture's alpha need not mean opacity."""
    height, width = pixels.shape[:2]
    across, down = (max(n * MAX_IMAGE_SIZE // max(width, height), 1) for n in (width, height))
    warnings.warn(
        f"{path} is {width}x{height}, over the limit of {MAX_IMAGE_SIZE} pixels across, "
        f"so it is scaled to {across}x{down}.",
        stacklevel=4,
    )
    result = np.empty((down, across, *pixels.shape[2:]), pixels.dtype)
    for channel in np.ndindex(pixels.shape[2:]):
        plane = PIL.Image.fromarray(pixels[..., *channel].astype(np.float32))
        small = np.asarray(plane.resize((across, down), PIL.Image.Resampling.BOX))
        result[..., *channel] = small if pixels.dtype.kind == "f" else np.rint(small)
    return result


def read_blocks(path: Path, format: Format | None) -> block_files.Blocks | None:
    """The compressed blocks of each level, unless the file is to be read as pixels."""
    if path.suffix.lower() not in block_files.SUFFIXES:
        return _read_dds(path, format) if format and format.is_compressed else None
    try:
        return block_files.parse(path, read_file(path, MAX_FILE_BYTES, "an image"), format)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None


def _read_dds(path: Path, format: Format) -> block_files.Blocks:
    try:
        data = read_file(path, MAX_FILE_BYTES, "an image")
        with _opened(io.BytesIO(data), ["DDS"]) as picture:
            size, (decoder, _, _, settings) = picture.size, picture.tile[0]
    except (OSError, ValueError, NotImplementedError, PIL.Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is not a DDS file that Pillow can open"
        raise UsageError(f"cannot read {path} as {format}: {reason}") from None
    held = f"BC{settings[0]}" if decoder == "bcn" and settings else "uncompressed"
    if not format.name.startswith(held):
        raise UsageError(f"{path} is {held}, not {format}; name its own format, or none")
    # Pillow reads only the first level. The header has the count of levels, and maybe an extension.
    count, start = int.from_bytes(data[28:32], "little"), 148 if data[84:88] == b"DX10" else 128
    levels = []
    for level in range(block_files.level_count(size, count)):
        end = start + block_files.level_size(format, size, level)
        if end > len(data):
            raise UsageError(f"{path} ends within mip level {level}")
        levels.append(data[start:end])
        start = end
    return block_files.Blocks(format, size, levels)


def pixels_of(picture: PIL.Image.Image, integers: bool = False) -> NDArray[Any]:
    """RGBA bytes; or grey, where the picture has more than 8 bits."""
    if picture.mode.startswith(("F", "I")):
        return _grey_or_rgba(np.asarray(picture)[..., None], integers)
    return np.asarray(picture.convert("RGBA"))


def file_kind(path: Path) -> str:
    """The kind of file that `path` should hold, by Pillow's name where it has one."""
    if (suffix := path.suffix.lower()) in (".png", ""):
        return "PNG"  # Asking Pillow would import all its plugins.
    if kind := deep_files.FLOAT_KINDS.get(suffix):
        try:
            deep_files.library(kind)
        except ValueError as error:
            raise UsageError(f"cannot write {path}: {error}") from None
        return kind
    suffixes = PIL.Image.registered_extensions()
    known = {suffix: kind for suffix, kind in suffixes.items() if kind in PIL.Image.SAVE}
    known |= deep_files.FLOAT_KINDS
    if suffix not in known:
        raise UsageError(f"cannot write {path}: no such kind of image. {suggest(suffix, known)}")
    return known[suffix]


def deep_type(format: Format, kind: str) -> type | None:
    """What a kind of file stores a format's channels as, unless that is bytes."""
    plain = (format.decoded if format.is_compressed else format).planes[0]
    bits = max(channel.bits for channel in plain.components.values())
    if kind in deep_files.FLOAT_KINDS.values():
        return host.value_type(plain).type
    is_shallow = not format.name.startswith("BC6H") if format.is_compressed else bits <= 8
    if is_shallow or kind not in ("PNG", "TIFF"):
        return None
    if plain.numeric in (Numeric.UNORM, Numeric.UINT) and bits <= 16:
        return np.uint16
    if kind == "TIFF":
        return host.value_type(plain).type
    return np.uint16 if plain.numeric is Numeric.UNORM else None


def encode_deep(rgba: NDArray[Any], format: Format, kind: str) -> bytes:
    """Linear values, perhaps with layers in front, for which `deep_type` gives a type."""
    channels = sorted((format.decoded if format.is_compressed else format).planes[0].components)
    if kind == "NPY":
        pixels = rgba[..., channels if len(channels) > 1 else channels[0]]
    else:
        pixels = rgba.reshape(-1, *rgba.shape[-2:])
        pixels = pixels[..., channels if len(channels) == 1 else slice(4 if 3 in channels else 3)]
    if deep_type(format, kind) is np.uint16:
        pixels = (pixels if format.is_integer else np.rint(pixels * 65535.0)).astype(np.uint16)
    try:
        return deep_files.encode(np.ascontiguousarray(pixels), kind)
    except ValueError as error:
        raise UsageError(f"cannot save as {kind}: {error}") from None


def encode_file(rgba: NDArray[np.uint8], kind: str) -> bytes:
    picture, file = PIL.Image.fromarray(rgba), io.BytesIO()
    picture = picture.convert("RGB") if kind in _WITHOUT_ALPHA else picture
    file.name = "picture.png"  # Going by a name, Pillow imports one plugin and not five.
    try:
        picture.save(file, None if kind == "PNG" else kind)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot save as {kind} ({error}); use .png") from None
    return file.getvalue()
