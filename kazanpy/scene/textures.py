"""A scene's texture tables, as images."""

import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from kazanpy.api import arguments
from kazanpy.api.image import DEFAULT_FORMAT, Image, laid_out
from kazanpy.api.submitting import at_once
from kazanpy.api.texture import Texture
from kazanpy.device.physical.limits import MAX_IMAGE_LAYERS
from kazanpy.device.resources import Image as DeviceImage
from kazanpy.device.resources import ImageLayout
from kazanpy.errors import LimitError, SceneError
from kazanpy.scene.patterns import PATTERNS, paint
from kazanpy.scene.tables import Table, keywords, listed, one_of, path_in, pick, table

MAX_PATTERN_SIZE = 4096

SAMPLER_KEYS = keywords(Texture)
_SOURCES = ("file", "pixels", "pattern", "view")
_TEXTURE_KEYS = {
    "file": ("file",),
    "pixels": ("pixels", "size"),
    "pattern": ("pattern", "size", "colors", "cells", "seed"),
    None: ("size", "scale", "layers", "samples"),
}
VIEW_KEYS = keywords(Image.view)


@dataclass(frozen=True)
class TextureSource:
    options: Table
    image: Image | None
    """None for an empty texture or a view, which is made anew for each frame."""

    def image_for(self, scene_size: tuple[int, ...]) -> Image:
        return self.image or Image(self._size(scene_size), **pick(self.options, keywords(Image)))

    def bytes_for(self, scene_size: tuple[int, ...]) -> int:
        """Without allocating them."""
        if self.image or "view" in self.options:
            return self.image._image.memory_size if self.image else 0
        storage = pick(self.options, keywords(Image))
        return laid_out(ImageLayout, self._size(scene_size), **storage).memory_size

    def _size(self, scene_size: tuple[int, ...]) -> Any:
        scale = arguments.number("scale", self.options.get("scale", 1))
        if not 0 < scale <= 1024:
            raise SceneError(f"`scale` must be above 0 and at most 1024, not {scale}")
        return self.options.get("size", [math.ceil(length * scale) for length in scene_size])


def read_texture(value: object, folder: Path) -> TextureSource:
    source = one_of(table(value), *_SOURCES)
    if source == "view":
        return TextureSource(table(value, ("view", *VIEW_KEYS, *SAMPLER_KEYS)), None)
    keys = (*_TEXTURE_KEYS[source], *_SOURCES, "format", "mipmaps")
    options = table(value, (*keys, *SAMPLER_KEYS))
    storage = pick(options, ("format", "mipmaps"))
    one_of(options, "size", "scale")
    if source is None:
        return TextureSource(options, None)
    if source == "file" and isinstance(options["file"], list):
        image = _read_layers(options["file"], storage, folder)
    elif source == "file":
        image = Image.open(path_in(folder, options["file"]), **storage)
    else:
        pixels = options["pixels"] if source == "pixels" else _pattern(options)
        values = arguments.array("pixels", pixels).astype(float)
        storage.setdefault("format", DEFAULT_FORMAT)
        storage.setdefault("mipmaps", True)
        if source == "pixels" and "size" in options:
            image = Image(options["size"], **storage)
            image.write(values)
            with at_once():
                image.generate_mipmaps()
        else:
            image = Image.from_array(values, **storage)
    return TextureSource(options, image)


def _read_layers(files: list[object], storage: Table, folder: Path) -> Image:
    if len(files) > MAX_IMAGE_LAYERS:
        raise LimitError(f"`file` lists {len(files):,} layers; the limit is {MAX_IMAGE_LAYERS}")
    layers = []
    for file in files:
        layers.append(Image.open(path_in(folder, file), **storage))
        one = layers[-1]._image  # if so many of it are too large, no more need be read
        ImageLayout(one.format, one.width, one.height, levels=one.levels, layers=len(files))
    if len({(each.size, each.format, each._image.levels) for each in layers}) != 1:
        raise SceneError(f"`file` must list images of one size and format, not {layers}")
    first = layers[0]._image
    whole = DeviceImage(first.format, *layers[0].size, levels=first.levels, layers=len(layers))
    for (index, layer), level in product(enumerate(layers), range(first.levels)):
        whole.texels(level, index)[...] = layer._image.texels(level)
    return Image._of(whole.view())


def _pattern_size(options: Table) -> tuple[int, ...]:
    size = arguments.integers("size", options.get("size", (256, 256)), 2, low=1)
    if max(size) > MAX_PATTERN_SIZE:
        raise LimitError(f"a pattern's `size` is at most {MAX_PATTERN_SIZE}; it tiles")
    return size


def pattern_bytes(value: object) -> int:
    if one_of(options := table(value), *_SOURCES) != "pattern":
        return 0
    storage: Table = {"mipmaps": True} | pick(options, ("format", "mipmaps"))
    return laid_out(ImageLayout, _pattern_size(options), **storage).memory_size


def _pattern(options: Table) -> arguments.Floats:
    size = _pattern_size(options)
    colors = listed("colors", options.get("colors", [[1, 1, 1], [0.5, 0.5, 0.5]]))
    if len(colors) != 2:
        raise SceneError(f"`colors` must be two colours, not {arguments.brief(colors)}")
    return paint(
        arguments.choose("pattern", options["pattern"], PATTERNS),
        size,
        np.array([arguments.rgba("colors", color) for color in colors]),
        arguments.integer("cells", options.get("cells", 8), 1, MAX_PATTERN_SIZE),
        arguments.integer("seed", options.get("seed", 0)),
    )
