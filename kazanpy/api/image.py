"""Images: what passes draw to and textures sample."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from kazanpy.api import arguments
from kazanpy.device import resources
from kazanpy.errors import UsageError
from kazanpy.files import write_atomically
from kazanpy.texel.formats import FORMATS, Numeric, find_format

DEFAULT_FORMAT = "R8G8B8A8_UNORM"


class Image:
    """A `size` of (width, height) texels, with row 0 at the top.

    A new image is all zero, or all 1 (the far plane) if it holds depth. `np.asarray(image)` is a
    writable view of the stored values.
    """

    def __init__(
        self, size: Sequence[int], *, format: str = DEFAULT_FORMAT, mipmaps: bool = False
    ) -> None:
        width, height = arguments.integers("size", size, 2, low=1)
        mipmaps = arguments.boolean("mipmaps", mipmaps)
        levels = resources.full_level_count(width, height) if mipmaps else 1
        self._image = resources.Image(find_format(format), width, height, levels=levels)
        self._sampled = self._image.view()
        self._attached = self._image.view(levels=1)
        if self._image.format.has_depth:
            for level in range(levels):
                self._image.write([1.0], level)

    @classmethod
    def from_array(
        cls, pixels: ArrayLike, *, format: str | None = None, mipmaps: bool = True
    ) -> Self:
        """A copy of (height, width) grey, or of (height, width, 1 to 4) channels.

        Floats are linear values. uint8 and uint16 span 0 to 1, and are taken as already encoded
        if the format is sRGB.
        """
        if hasattr(pixels, "getbands"):
            from kazanpy.api.image_files import pixels_of

            pixels = pixels_of(pixels)  # type: ignore[arg-type]
        values = arguments.array("pixels", pixels)
        if values.ndim == 2:
            values = np.repeat(values[..., None], 3, axis=2)
        if values.ndim != 3 or not 1 <= values.shape[2] <= 4:
            raise UsageError(f"pixels must be (height, width, 1 to 4 channels), not {values.shape}")
        format = format or (DEFAULT_FORMAT if values.itemsize == 1 else "R32G32B32A32_SFLOAT")
        image = cls(values.shape[1::-1], format=format, mipmaps=mipmaps)
        image._store(values)
        image.generate_mipmaps()
        return image

    @classmethod
    def open(
        cls, path: str | os.PathLike[str], *, format: str | None = None, mipmaps: bool = True
    ) -> Self:
        """Read any file that Pillow can."""
        from kazanpy.api.image_files import read_pixels

        return cls.from_array(read_pixels(Path(path)), format=format, mipmaps=mipmaps)

    @property
    def size(self) -> tuple[int, int]:
        return self._image.width, self._image.height

    @property
    def format(self) -> str:
        return self._image.format.name

    def generate_mipmaps(self) -> None:
        """Bring the smaller levels up to date, after drawing or writing to the image."""
        self._image.generate_mipmaps()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write 8-bit RGBA, as PNG or whatever else the suffix says. Depth is saved as grey."""
        from kazanpy.api.image_files import encode_file, file_kind

        write_atomically(Path(path), encode_file(self._rgba8(), file_kind(Path(path))))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._image.texels(), dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<kazanpy.Image {self.size[0]}x{self.size[1]} {self.format}>"

    def _repr_png_(self) -> bytes:
        from kazanpy.api.image_files import encode_file

        return encode_file(self._rgba8(), "PNG")

    def __getstate__(self) -> tuple[tuple[int, int], str, bool, NDArray[np.uint8]]:
        # The device's objects hold raw addresses, which a copy must not inherit.
        return self.size, self.format, self._image.levels > 1, self._image.memory.data

    def __setstate__(self, state: tuple[tuple[int, int], str, bool, NDArray[np.uint8]]) -> None:
        size, format, mipmaps, data = state
        Image.__init__(self, size, format=format, mipmaps=mipmaps)
        self._image.memory.data[:] = data

    def _encoded(self) -> resources.Image:
        """The same memory, with no conversion to or from sRGB."""
        format = FORMATS[self.format.replace("SRGB", "UNORM")]
        return resources.Image(format, *self.size, memory=self._image.memory)

    def _store(self, values: NDArray[Any]) -> None:
        if values.dtype.kind in "fb" or self._image.format.is_integer:
            self._image.write(values)
        elif values.dtype.kind != "u" or values.itemsize > 2:
            raise UsageError(
                f"pixels of {values.dtype} could span 0 to 1 or 0 to 255. "
                "Give floats, uint8 or uint16, or name an integer format."
            )
        elif self._is_rgba8() and values.itemsize == 1 and values.shape[2] == 4:
            self._image.texels()[...] = values
        else:
            self._encoded().write(values / np.float32(np.iinfo(values.dtype).max))

    def _is_rgba8(self) -> bool:
        return self.format in ("R8G8B8A8_UNORM", "R8G8B8A8_SRGB")

    def _rgba8(self) -> NDArray[np.uint8]:
        if self._is_rgba8():
            return self._image.texels()
        format, values = self._image.format, self._encoded().read()
        if len(format.components) == 1:
            values[..., 1:3] = values[..., :1]
        if format.numeric not in (Numeric.UINT, Numeric.SINT):
            values = np.rint(np.nan_to_num(values).clip(0, 1) * 255)
        elif 3 not in format.components:
            values[..., 3] = 255
        return values.clip(0, 255).astype(np.uint8)
