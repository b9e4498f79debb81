"""Image files, through Pillow."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from kazanpy.api.arguments import suggest
from kazanpy.device.limits import MAX_IMAGE_SIZE
from kazanpy.errors import LimitError, UsageError
from kazanpy.texel.formats import Format

_WITHOUT_ALPHA = {"JPEG", "PPM", "PDF", "EPS", "PCX"}


def read_pixels(path: Path) -> NDArray[Any]:
    from PIL.ImageOps import exif_transpose

    try:
        with (
            warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning),
            PIL.Image.open(path) as picture,
        ):
            if max(picture.size) > MAX_IMAGE_SIZE:
                raise LimitError(f"{path} is over {MAX_IMAGE_SIZE} pixels across; scale it down")
            return pixels_of(exif_transpose(picture))
    except PIL.Image.DecompressionBombError:
        raise LimitError(f"{path} has more pixels than Pillow will open; scale it down") from None
    except PIL.UnidentifiedImageError:
        raise UsageError(f"{path} is not an image that Pillow can open") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read {path}: {reason}") from None


def read_blocks(path: Path, format: Format) -> tuple[tuple[int, int], list[bytes]]:
    """The size of a DDS file's picture, and the compressed blocks of each level."""
    try:
        data = path.read_bytes()
        with PIL.Image.open(io.BytesIO(data), formats=["DDS"]) as picture:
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
