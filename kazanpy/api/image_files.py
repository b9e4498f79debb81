"""Image files, through Pillow."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from kazanpy.api.arguments import suggest
from kazanpy.device.limits import MAX_IMAGE_SIZE
from kazanpy.errors import LimitError, UsageError

_WITHOUT_ALPHA = {"JPEG", "PPM", "PDF", "EPS", "PCX"}


def read_pixels(path: Path) -> NDArray[Any]:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning),
            PIL.Image.open(path) as picture,
        ):
            if max(picture.size) > MAX_IMAGE_SIZE:
                raise LimitError(f"{path} is over {MAX_IMAGE_SIZE} pixels across; scale it down")
            return pixels_of(PIL.ImageOps.exif_transpose(picture))
    except PIL.Image.DecompressionBombError:
        raise LimitError(f"{path} has more pixels than Pillow will open; scale it down") from None
    except PIL.UnidentifiedImageError:
        raise UsageError(f"{path} is not an image that Pillow can open") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read {path}: {reason}") from None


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
    try:
        (picture.convert("RGB") if kind in _WITHOUT_ALPHA else picture).save(file, kind)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot save as {kind} ({error}); use .png") from None
    return file.getvalue()
