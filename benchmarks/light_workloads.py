"""Frames so light that a driver's own work on each call and each submission decides their time."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.vulkan.layouts import UNSIZED_COUNT
from benchmarks.workloads import LIT, Frame, floats, frame, graphics_pipeline
from kazanpy.api.space import Camera, transform
from kazanpy.device.commands import (
    Bindings,
    CombinedImageSampler,
    Descriptor,
    Draw,
    IndexBuffer,
    VertexBuffer,
)
from kazanpy.device.resources import Buffer, Image, ImageView, full_level_count
from kazanpy.raster.state.pipeline import VertexAttribute
from kazanpy.texel.descriptors.state import AddressMode, Filter, Sampler
from kazanpy.texel.encoding.formats import FORMATS

SIZE = (256, 256)
TEXTURES = 1000
"""As many as mosaic.frag has tiles."""
TEXTURE_FORMATS = (
    "R8G8B8A8_UNORM",
    "B8G8R8A8_SRGB",
    "R8G8_UNORM",
    "R8_UNORM",
    "R5G6B5_UNORM_PACK16",
    "A2B10G10R10_UNORM_PACK32",
    "R16G16B16A16_SFLOAT",
    "B10G11R11_UFLOAT_PACK32",
)
SAMPLERS = tuple(
    Sampler(mag_filter=texel, min_filter=texel, mipmap_mode=level, address_u=edge, address_v=edge)
    for texel, level, edge in product(
        (Filter.LINEAR, Filter.NEAREST),
        (Filter.LINEAR, Filter.NEAREST),
        (AddressMode.REPEAT, AddressMode.CLAMP_TO_EDGE),
    )
)
_UV = VertexAttribute(location=2, binding=0, format=FORMATS["R32G32_SFLOAT"], offset=24)
_STATE = replace(LIT, attributes=(*LIT.attributes, _UV))


def _cube(fragment: str) -> dict[str, Any]:
    """A draw's arguments for a cube from -1 to 1."""
    vertices = [
        [*np.roll([sign * (2 * u - 1), 2 * v - 1, sign], axis), *np.roll([0, 0, sign], axis), u, v]
        for axis, sign, v, u in product(range(3), (1, -1), (0, 1), (0, 1))
    ]
    indices = 4 * np.arange(6)[:, None] + [0, 1, 3, 0, 3, 2]
    return {
        "pipeline": graphics_pipeline("cube.vert", fragment, _STATE),
        "count": indices.size,
        "vertex_buffers": {0: VertexBuffer(Buffer(floats(vertices)), 32)},
        "index_buffer": IndexBuffer(Buffer(indices.astype(np.uint16)), 2),
    }


def _texture(seed: int, size: int, format: str = "R8G8B8A8_UNORM") -> ImageView:
    """Waves of colour, with mip levels."""
    image = Image(format, size, size, levels=full_level_count(size))
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, 3)
    waves = np.sin(np.linspace(0, 2 * np.pi, size, endpoint=False))
    texels = 0.6 + 0.35 * np.sin((waves[:, None] + waves)[..., None] * 0.8 + phases)
    for level in range(image.levels):
        side = size >> level
        image.write(texels.reshape(side, -1, side, 1 << level, 3).mean(axis=(1, 3)), level)
    return image.view()


def _look(tint: ArrayLike = (1, 1, 1, 1)) -> Buffer:
    return Buffer(floats(Camera(position=(0, 0, 6), near=1, far=20).view_projection(1).T, tint))


def _textured(view: ImageView, tint: ArrayLike = (1, 1, 1, 1)) -> Bindings:
    return {(0, 0): [_look(tint)], (0, 1): [CombinedImageSampler(view, Sampler())]}


def _grid(columns: int, rows: int, bindings: list[Bindings]) -> Frame:
    """Cubes side by side, which cover about as much of the frame however many they are."""
    random, geometry, draws = np.random.default_rng(7), _cube("cube.frag"), []
    for (row, column), bound in zip(np.ndindex(rows, columns), bindings, strict=True):
        model = transform(
            scale=1.25 / np.sqrt(columns * rows),
            rotate=random.uniform(20, 50, 3).tolist(),
            translate=(4.5 * (column + 0.5) / columns - 2.25, 4.5 * (row + 0.5) / rows - 2.25, 0),
        )
        draws.append(Draw(bindings=bound, push_constants=floats(model.T), **geometry))
    return frame(SIZE, draws)


def cube() -> Frame:
    """1 draw of a lit, textured, depth-tested cube."""
    return _grid(1, 1, [_textured(_texture(0, 256))])


def cubes() -> Frame:
    """20 draws of smaller cubes, each with its own push constants."""
    return _grid(5, 4, [_textured(_texture(0, 256))] * 20)


def sets() -> Frame:
    """400 draws, each with a set of a uniform buffer and a texture that is updated every frame."""
    views = [_texture(seed, 64) for seed in range(8)]
    tints = np.random.default_rng(8).uniform(0.5, 1, (400, 4))
    return _grid(20, 20, [_textured(views[at % 8], tint) for at, tint in enumerate(tints)])


def bindless(count: int = TEXTURES) -> Frame:
    """1,000 textures of 8 formats with 8 samplers, from a partially bound array of a million."""
    spacing = UNSIZED_COUNT // TEXTURES
    pictures: list[Descriptor | None] = [None] * UNSIZED_COUNT
    for at, kind in enumerate(np.random.default_rng(9).permutation(count).tolist()):
        view = _texture(at, 8, TEXTURE_FORMATS[kind % 8])
        pictures[at * spacing] = CombinedImageSampler(view, SAMPLERS[kind // 8 % 8])
    mosaic = Buffer(np.array([count, spacing], np.int32))
    wall = transform(scale=(2, 2, 0.05), rotate=(-10, 15, 3))
    bindings: Bindings = {(0, 0): [_look()], (0, 1): [mosaic], (1, 0): pictures}
    draw = Draw(bindings=bindings, push_constants=floats(wall.T), **_cube("mosaic.frag"))
    return frame(SIZE, [draw])


LIGHT_WORKLOADS: dict[str, Callable[..., Frame]] = {
    each.__name__: each for each in (cube, cubes, sets, bindless)
}
UPDATING = ("sets",)
"""The workloads that write their descriptor sets again in every frame."""
