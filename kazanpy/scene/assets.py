"""The named things of a scene: cameras, meshes, textures, buffers and pipelines."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kazanpy.api import arguments, fixed_function
from kazanpy.api.arguments import about
from kazanpy.api.image import DEFAULT_FORMAT, Image, laid_out
from kazanpy.api.pipeline import Pipeline
from kazanpy.api.shader import Shader, graphics_shaders
from kazanpy.api.space import Camera
from kazanpy.api.texture import Texture
from kazanpy.device.limits import MAX_BUFFER_SIZE, MAX_IMAGE_LAYERS, check_total
from kazanpy.device.resources import Image as DeviceImage
from kazanpy.device.resources import ImageLayout
from kazanpy.errors import LimitError, SceneError
from kazanpy.scene.mesh import Mesh
from kazanpy.scene.mesh_files import read_mesh
from kazanpy.scene.patterns import PATTERNS, paint
from kazanpy.scene.shapes import SHAPES
from kazanpy.scene.tables import Table, keywords, listed, named, one_of, path_in, pick, table

T = TypeVar("T")

OUTPUT = "output"
MAX_PATTERN_SIZE = 4096

PIPELINE_KEYS = ("shaders", *keywords(Pipeline))
SAMPLER_KEYS = keywords(Texture)
_SOURCES = ("file", "pixels", "pattern", "view")
_TEXTURE_KEYS = {
    "file": ("file",),
    "pixels": ("pixels", "size"),
    "pattern": ("pattern", "size", "colors", "cells", "seed"),
    None: ("size", "scale", "layers", "samples"),
}
VIEW_KEYS = keywords(Image.view)
_INDEX_TYPES = {name: np.dtype(name) for name in ("uint8", "uint16", "uint32")}


@dataclass(frozen=True, eq=False)
class Lens:
    """A camera, and its aspect if the scene fixes that."""

    camera: Camera
    aspect: float | None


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


class Assets:
    """Reads each file once, however many draws and frames use it."""

    def __init__(self, scene: Table, folder: Path) -> None:
        self._folder = folder
        self._shaders: dict[str, list[Shader]] = {}
        self._pipelines: dict[str, Pipeline] = {}
        self._meshes: dict[str, Mesh] = {}
        self._loaded_bytes = 0
        check_total("the patterns", sum(_each(scene, "textures", _pattern_bytes).values()))
        check_total("the buffers", 4 * sum(_each(scene, "buffers", _word_count).values()))
        self.cameras = _each(scene, "cameras", _read_lens)
        self.meshes = _each(scene, "meshes", self._read_mesh)
        self.textures = _each(scene, "textures", self._read_texture)
        self.pipelines = _each(scene, "pipelines", self._check_pipeline)
        self.buffers = _each(scene, "buffers", _read_buffer)
        if OUTPUT in self.textures:
            raise SceneError(
                f"textures.{OUTPUT} is the picture; set its `size` and `format` at the top level"
            )
        self.textures[OUTPUT] = TextureSource(pick(scene, ["format"]), None)

    def lens(self, value: object) -> Lens:
        with about("camera"):
            if isinstance(value, str):
                return named("camera", value, self.cameras)
            return _read_lens(value)

    def mesh(self, value: object) -> Mesh:
        with about("mesh"):
            if isinstance(value, str):
                return named("mesh", value, self.meshes)
            if (key := repr(value)) not in self._meshes:
                self._meshes[key] = self._read_mesh(value)
            return self._meshes[key]

    def pipeline(self, draw: Table) -> Pipeline:
        base = draw.get("pipeline", {})
        with about("pipeline"):
            base = named("pipeline", base, self.pipelines) if isinstance(base, str) else base
            _check_state_tables(table(base, PIPELINE_KEYS))
        options = table(base | pick(draw, PIPELINE_KEYS), None, "shaders")
        if (key := repr(options)) not in self._pipelines:
            files = listed("shaders", options.pop("shaders"))
            shaders = [shader for file in files for shader in self._load(file, {})]
            self._pipelines[key] = Pipeline(*shaders, **options)
        return self._pipelines[key]

    def _check_pipeline(self, value: object) -> Table:
        options = table(value, PIPELINE_KEYS)
        if "shaders" in options:
            self.pipeline(options)
        else:
            _check_state_tables(options)
        return options

    def compute_shader(self, value: object) -> Shader:
        with about("shader"):
            return self._load(value, {"stage": "compute"})[0]

    def _load(self, value: object, defaults: Table) -> list[Shader]:
        if (key := repr((value, defaults))) not in self._shaders:
            given = value if isinstance(value, dict) else {"file": value}
            options = defaults | table(given, ("file", *keywords(Shader)), "file")
            path = path_in(self._folder, options.pop("file"))
            is_one = "stage" in options or "entry_point" in options
            self._shaders[key] = (
                [Shader(path, **options)] if is_one else graphics_shaders(path, **options)
            )
        return self._shaders[key]

    def _read_mesh(self, value: object) -> Mesh:
        options = table(value)
        source = one_of(options, "attributes", "file", "shape")
        if source == "shape":
            shape = arguments.choose("shape", options["shape"], SHAPES)
            return shape(**pick(table(options, ("shape", *keywords(shape))), keywords(shape)))
        if source == "file":
            fit = arguments.boolean("fit", table(options, ("file", "fit")).get("fit", False))
            return read_mesh(path_in(self._folder, options["file"]), fit)
        table(options, ("attributes", "indices", "index_type", "file", "shape"))
        if source is None:
            raise SceneError("a mesh needs `attributes`, `file` or `shape`")
        columns = arguments.mapping("attributes", options["attributes"])
        return Mesh(
            {name: arguments.array(name, values) for name, values in columns.items()},
            _indices(options) if "indices" in options else None,
        )

    def _read_texture(self, value: object) -> TextureSource:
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
            image = self._read_layers(options["file"], storage)
        elif source == "file":
            image = Image.open(path_in(self._folder, options["file"]), **storage)
        else:
            pixels = options["pixels"] if source == "pixels" else _pattern(options)
            values = arguments.array("pixels", pixels).astype(float)
            storage.setdefault("format", DEFAULT_FORMAT)
            storage.setdefault("mipmaps", True)
            if source == "pixels" and "size" in options:
                image = Image(options["size"], **storage)
                image.write(values)
                image.generate_mipmaps()
            else:
                image = Image.from_array(values, **storage)
        self._loaded_bytes += image._image.memory_size
        check_total("the textures so far", self._loaded_bytes)
        return TextureSource(options, image)

    def _read_layers(self, files: list[object], storage: Table) -> Image:
        if len(files) > MAX_IMAGE_LAYERS:
            raise LimitError(f"`file` lists {len(files):,} layers; the limit is {MAX_IMAGE_LAYERS}")
        layers = []
        for file in files:
            layers.append(Image.open(path_in(self._folder, file), **storage))
            one = layers[-1]._image  # if so many of it are too large, no more need be read
            ImageLayout(one.format, one.width, one.height, levels=one.levels, layers=len(files))
        if len({(each.size, each.format, each._image.levels) for each in layers}) != 1:
            raise SceneError(f"`file` must list images of one size and format, not {layers}")
        first = layers[0]._image
        whole = DeviceImage(first.format, *layers[0].size, levels=first.levels, layers=len(layers))
        for (index, layer), level in product(enumerate(layers), range(first.levels)):
            whole.texels(level, index)[...] = layer._image.texels(level)
        return Image._of(whole.view())


def _check_state_tables(pipeline: Table) -> None:
    """A draw may override these, and then no `Pipeline` would look at their keys."""
    blends = pipeline.get("blend")
    for blend in blends if isinstance(blends, list) else [blends]:
        fixed_function.read_blend(blend)
    fixed_function.read_stencil(pipeline.get("stencil"))
    fixed_function.read_depth_bias(pipeline.get("depth_bias"))


def _indices(mesh: Table) -> NDArray[Any]:
    indices = arguments.array("indices", mesh["indices"])
    if "index_type" not in mesh:
        return indices
    dtype = arguments.choose("index_type", mesh["index_type"], _INDEX_TYPES, "VK_INDEX_TYPE_")
    for index in indices.ravel().tolist():
        arguments.integer("indices", index, -1, 256**dtype.itemsize - 1)
    return arguments.whole(indices).astype(dtype)


def _word_count(buffer: object) -> int:
    if isinstance(buffer, list):
        return len(buffer)
    return arguments.integer("a buffer", buffer, 1, MAX_BUFFER_SIZE // 4)


def _read_buffer(value: object) -> NDArray[np.uint8]:
    """A count of zero words, or the words: whole numbers as they are, and others as float32."""
    if not isinstance(value, list):
        return np.zeros(4 * _word_count(value), np.uint8)
    words = np.zeros(len(value), np.uint32)
    for index, word in enumerate(value):
        if isinstance(word, float):
            words.view(np.float32)[index] = arguments.number_within("a word", word, -3.4e38, 3.4e38)
        else:
            words[index] = arguments.integer("a word", word, -(2**31), 2**32 - 1) % 2**32
    return words.view(np.uint8)


def _each(scene: Table, kind: str, read: Callable[[object], T]) -> dict[str, T]:
    things = {}
    for name, value in arguments.mapping(kind, scene.get(kind)).items():
        with about(f"{kind}.{name}"):
            things[name] = read(value)
    return things


def _read_lens(value: object) -> Lens:
    options = dict(table(value, (*keywords(Camera), "aspect"), "position"))
    aspect = options.pop("aspect", None)
    return Lens(Camera(**options), None if aspect is None else arguments.number("aspect", aspect))


def _pattern_size(options: Table) -> tuple[int, ...]:
    size = arguments.integers("size", options.get("size", (256, 256)), 2, low=1)
    if max(size) > MAX_PATTERN_SIZE:
        raise LimitError(f"a pattern's `size` is at most {MAX_PATTERN_SIZE}; it tiles")
    return size


def _pattern_bytes(value: object) -> int:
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
