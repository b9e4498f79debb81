"""The files that a model names. None is ever fetched from a network."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from kazanpy import files
from kazanpy.api.image import Image
from kazanpy.errors import SceneError
from kazanpy.model.limits import MAX_FILE_BYTES

WITHOUT_MATERIALS = "load the model with `materials=False`"


def read_file(path: Path) -> bytes:
    try:
        return files.read_file(path, MAX_FILE_BYTES, "a model's file")
    except OSError as error:
        raise SceneError(f"cannot read {path.name}: {error.strerror}") from None


def find(folder: Path, reference: str) -> Path | None:
    """The file that was meant, on whatever system the reference was written."""
    if re.match(r"(?!file:)[a-z][a-z\d+.-]+://", reference, re.IGNORECASE):
        raise SceneError(
            f"{reference} is a URL, and kazanpy fetches nothing. "
            "Save the file beside the model, and name it by its path."
        )
    spellings = [text.replace("\\", "/") for text in (unquote(reference), reference)]
    # An exporter's absolute path is of its own machine, and one that starts // is a network's.
    paths = [text for text in spellings if not re.match(r"//|file:", text, re.IGNORECASE)]
    for text in paths + [text.rpartition("/")[2] for text in spellings]:
        with suppress(OSError, ValueError):
            if (path := files.locate(folder, text)).is_file():
                return path
    return None


def find_texture(folder: Path, reference: str) -> Path:
    if path := find(folder, reference):
        return path
    raise SceneError(
        f"the texture `{reference}` is missing. Put it in {folder.absolute()}, "
        f"or {WITHOUT_MATERIALS}."
    )


def decode_image(name: str, data: bytes, srgb: bool) -> Image:
    from kazanpy.api.image_files import read_pixels

    pixels = read_pixels(Path(name), shrink=True, data=data)
    return Image.from_array(pixels, format="R8G8B8A8_SRGB" if srgb else "R8G8B8A8_UNORM")


def open_image(folder: Path, reference: str, srgb: bool) -> Image:
    path = find_texture(folder, reference)
    return decode_image(path.name, read_file(path), srgb)
