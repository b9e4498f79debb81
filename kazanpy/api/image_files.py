"""Image files, through Pillow."""

import io
import threading
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from kazanpy.api.arguments import suggest
from kazanpy.device.limits import MAX_IMAGE_SIZE
from kazanpy.errors import LimitError, UsageError
from kazanpy.files import open_file, read_file
from kazanpy.forks import delaying_forks
from kazanpy.texel.formats import Format

MAX_FILE_BYTES = 2 << 30

_filtering = threading.Lock()
"""The filters on warnings are the whole process's."""

_WITHOUT_ALPHA = {"JPEG", "PPM", "PDF", "EPS", "PCX"}


def _opened(file: BinaryIO, formats: list[str] | None = None) -> "PIL.ImageFile.ImageFile":
    too_large = PIL.Image.DecompressionBombWarning
    with delaying_forks(), _filtering, warnings.catch_warnings(action="ignore", category=too_large):
        return PIL.Image.open(file, formats=formats)


def read_pixels(path: Path, shrink: bool = False, data: bytes | None = None) -> NDArray[Any]:
    """With `shrink`, a picture that is too large for the device is scaled down, not refused.
    With `data`, `path` only names it in messages."""
    from PIL.ImageOps import exif_transpose

    try:
        file = open_file(path, MAX_FILE_BYTES, "an image") if data is None else io.BytesIO(data)
        with file, _opened(file) as picture:
            if max(picture.size) > MAX_IMAGE_SIZE and not shrink:
                raise LimitError(f"{path} is over {MAX_IMAGE_SIZE} pixels across; scale it down")
            pixels = pixels_of(exif_transpose(picture))
    except PIL.Image.DecompressionBombError:
        raise LimitError(f"{path} has more pixels than Pillow will open; scale it down") from None
    except PIL.UnidentifiedImageError:
        raise UsageError(f"{path} is not an image that Pillow can open") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read {path}: {reason}") from None
    return _shrunk(pixels, path) if max(pixels.shape) > MAX_IMAGE_SIZE else pixels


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


def read_blocks(path: Path, format: Format) -> tuple[tuple[int, int], list[bytes]]:
    """The size of a DDS file's picture, and the compressed blocks of each level."""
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
    for level in range(min(max(count, 1), max(size).bit_length())):
        columns, rows = format.blocks(max(size[0] >> level, 1), max(size[1] >> level, 1))
        end = start + columns * rows * format.size
        if end > len(data):
            raise UsageError(f"{path} ends within mip level {level}")
        levels.append(data[start:end])
        start = end
    return size, levels


def pixels_of(picture: PIL.Image.Image) -> NDArray[Any]:
    """RGBA bytes; or grey, where the picture has more than 8 bits."""
    if picture.mode == "F":
        return np.asarray(picture)
    if picture.mode.startswith("I"):
        return np.asarray(picture).clip(0, 65535).astype(np.uint16)
    return np.asarray(picture.convert("RGBA"))


def file_kind(path: Path) -> str:
    """Pillow's name for the kind of file that `path` should hold."""
    if (suffix := path.suffix.lower()) in (".png", ""):
        return "PNG"  # Asking Pillow would import all its plugins.
    suffixes = PIL.Image.registered_extensions()
    known = {suffix: kind for suffix, kind in suffixes.items() if kind in PIL.Image.SAVE}
    if suffix not in known:
        raise UsageError(f"cannot write {path}: no such kind of image. {suggest(suffix, known)}")
    return known[suffix]


def encode_file(rgba: NDArray[np.uint8], kind: str) -> bytes:
    picture, file = PIL.Image.fromarray(rgba), io.BytesIO()
    picture = picture.convert("RGB") if kind in _WITHOUT_ALPHA else picture
    file.name = "picture.png"  # Going by a name, Pillow imports one plugin and not five.
    try:
        picture.save(file, None if kind == "PNG" else kind)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot save as {kind} ({error}); use .png") from None
    return file.getvalue()
