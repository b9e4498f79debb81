"""A frame like a game's: a shadow pass, a forward pass to half floats, and post-processing."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.space import Camera, transform
from kazanpy.compilers import compile_glsl
from kazanpy.device import GenerateMipmaps, submit
from kazanpy.device.commands import (
    Attachment,
    Bindings,
    CombinedImageSampler,
    Draw,
    IndexBuffer,
    RenderPass,
    VertexBuffer,
)
from kazanpy.device.pipeline import GraphicsPipeline
from kazanpy.device.resources import Buffer, Image, full_level_count
from kazanpy.raster.state.pipeline import (
    Blend,
    BlendFactor,
    ColorState,
    CullMode,
    LoadOp,
    PipelineState,
    StoreOp,
    Topology,
    VertexAttribute,
)
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from kazanpy.texel.descriptors.state import AddressMode, CompareOp, Sampler
from kazanpy.texel.encoding.formats import FORMATS

Floats = NDArray[np.floating[Any]]
TEXTURE_SIZE = 256
SURFACES = 10
"""Each has a colour map and a normal map."""
SUN = (24.0, 36.0, 12.0)

SOLID = PipelineState(
    attributes=tuple(
        VertexAttribute(location=i, binding=0, format=FORMATS[name], offset=12 * i)
        for i, name in enumerate([*["R32G32B32_SFLOAT"] * 3, "R32G32_SFLOAT"])
    ),
    cull_mode=CullMode.BACK,
    depth_test=True,
    depth_write=True,
)
TWO_SIDED = replace(SOLID, cull_mode=CullMode.NONE)
OVER = Blend(src_color=BlendFactor.SRC_ALPHA, dst_color=BlendFactor.ONE_MINUS_SRC_ALPHA)
GLASS = replace(SOLID, depth_write=False, colors=(ColorState(blend=OVER),))
SCREEN = PipelineState(topology=Topology.TRIANGLE_STRIP)


class Material(NamedTuple):
    macros: tuple[str, ...]
    state: PipelineState
    shape: str
    objects: int


MATERIALS = (
    Material((), SOLID, "rock", 25),
    Material(("NORMAL_MAP",), SOLID, "rock", 35),
    Material(("SPECULAR",), SOLID, "ring", 20),
    Material(("NORMAL_MAP", "SPECULAR"), SOLID, "ring", 30),
    Material(("EMISSIVE",), SOLID, "ball", 10),
    Material(("NORMAL_MAP", "DETAIL"), SOLID, "ground", 1),
    Material(("ALPHA_TEST",), TWO_SIDED, "bush", 70),
    Material(("SPECULAR",), GLASS, "ball", 10),
)
"""In the order of drawing."""


@cache
def _module(name: str, *macros: str) -> bytes:
    version, body = (Path(__file__).with_name("shaders") / name).read_text().split("\n", 1)
    source = "\n".join([version, *(f"#define {macro}" for macro in macros), body])
    return compile_glsl(source, name.partition(".")[2])


def _pipeline(state: PipelineState, *modules: bytes) -> GraphicsPipeline:
    return GraphicsPipeline([Stage(read_module(each, "application")) for each in modules], state)


def _uniforms(*parts: Any) -> Buffer:
    return Buffer(np.concatenate([np.ravel(part) for part in parts]).astype(np.float32))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _sheets(positions: Floats, repeats: float) -> dict[str, Any]:
    """A draw's arguments for grids of positions, indexed by sheet, row and column."""
    down, along = np.array(np.gradient(positions, axis=(1, 2)))
    sheets, rows, columns = positions.shape[:3]
    uv = np.dstack(np.meshgrid(np.linspace(0, repeats, columns), np.linspace(0, repeats, rows)))
    parts = positions, _unit(np.cross(along, down)), _unit(along), np.stack([uv] * sheets)
    a = np.arange(sheets * rows * columns).reshape(sheets, rows, columns)[:, :-1, :-1]
    indices = np.stack([a, a + 1, a + columns + 1, a, a + columns + 1, a + columns], axis=-1)
    vertices = np.concatenate(parts, axis=-1).astype(np.float32)
    return {
        "count": indices.size,
        "vertex_buffers": {0: VertexBuffer(Buffer(vertices), 44)},
        "index_buffer": IndexBuffer(Buffer(indices.astype(np.uint16)), 2),
    }


def _shapes(random: np.random.Generator) -> dict[str, dict[str, Any]]:
    s, t = np.meshgrid(np.linspace(-1, 1, 33), np.linspace(-1, 1, 17))

    def round_about(latitude: Floats) -> Floats:
        across = np.cos(latitude)
        return np.dstack([np.sin(np.pi * s) * across, np.sin(latitude), np.cos(np.pi * s) * across])

    ball = round_about(1.56 * t)  # short of the poles, which have no tangent
    lumps = 1 + 0.15 * np.sin(4 * ball + 1).prod(axis=-1, keepdims=True)
    ring = 0.8 * round_about(0 * t) + 0.3 * round_about(np.pi * t)
    card = np.array([[(-1, -1, 0), (1, -1, 0)], [(-1, 1, 0), (1, 1, 0)]], float)
    turns = [transform(rotate=random.uniform(-90, 90, 3).tolist())[:3, :3] for _ in range(12)]
    bush = np.stack([0.8 * card @ turn + random.uniform(-0.6, 0.6, 3) for turn in turns])
    return {
        "ball": _sheets(0.7 * ball[None], 2),
        "rock": _sheets((ball * lumps)[None], 2),
        "ring": _sheets(ring[None], 3),
        "bush": _sheets(bush, 1),
        "ground": _sheets(np.dstack([90 * s, 0 * s, -70 * t])[None], 30),
    }


def _noise(random: np.random.Generator) -> Floats:
    """It tiles, has detail at every scale, and has a deviation of 1."""
    frequencies = np.fft.fftfreq(TEXTURE_SIZE)
    falloff = (np.hypot(*np.meshgrid(frequencies, frequencies)) + 0.02) ** -2
    noise = np.fft.ifft2(np.fft.fft2(random.normal(size=falloff.shape)) * falloff).real
    return np.asarray((noise - noise.mean()) / noise.std())


def _texture(format: str, colors: Floats, alpha: Floats | float = 1.0) -> CombinedImageSampler:
    image = Image(format, TEXTURE_SIZE, TEXTURE_SIZE, levels=full_level_count(TEXTURE_SIZE))
    image.write(np.dstack([colors, np.broadcast_to(alpha, colors.shape[:2])]).clip(0, 1))
    submit([GenerateMipmaps(image=image)])
    return CombinedImageSampler(image.view(), Sampler())


def _surface(random: np.random.Generator) -> dict[tuple[int, int], list[CombinedImageSampler]]:
    height = _noise(random)
    colors = random.uniform(0.08, 0.45, 3) * (1 + 0.3 * height[..., None])
    normals = _unit(np.dstack([*np.gradient(-1.5 * height)[::-1], np.ones_like(height)]))
    return {
        (1, 1): [_texture("R8G8B8A8_SRGB", colors)],
        (1, 2): [_texture("R8G8B8A8_UNORM", 0.5 + 0.5 * normals)],
    }


def _leaves(random: np.random.Generator) -> dict[tuple[int, int], list[CombinedImageSampler]]:
    radius = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, TEXTURE_SIZE)] * 2))
    colors = np.array([0.08, 0.25, 0.04]) * (1 + 0.3 * _noise(random)[..., None])
    return {(1, 1): [_texture("R8G8B8A8_SRGB", colors, 0.9 + _noise(random) - 2 * radius**4)]}


def _placement(random: np.random.Generator, shape: str) -> Floats:
    if shape == "ground":
        return transform()
    scale, x, z = random.uniform((0.6, -20, -22), (1.4, 20, 11)).tolist()
    turn = random.uniform(-60, 60, 3).tolist()
    return transform(scale=scale, rotate=turn, translate=(x, 0.8 * scale, z))


def passes(size: tuple[int, int]) -> tuple[list[RenderPass], Image]:
    """The shadow map is about as wide as the picture: 2048 texels for 1920 pixels."""
    random = np.random.default_rng(7)
    shapes, leaves = _shapes(random), _leaves(random)
    surfaces = [_surface(random) for _ in range(SURFACES)]
    side = 1 << (size[0] - 1).bit_length()
    shadow_map, depth = Image("D32_SFLOAT", side, side), Image("D32_SFLOAT", *size)
    scene, output = Image("R16G16B16A16_SFLOAT", *size), Image("R8G8B8A8_UNORM", *size)
    edge = AddressMode.CLAMP_TO_EDGE
    clamped = Sampler(address_u=edge, address_v=edge)
    comparing = replace(clamped, compare=CompareOp.LESS)

    eye = Camera(position=(0, 5, 16), target=(0, 0, 1), near=0.5, far=150)
    sun = Camera(position=SUN, height=64, near=1, far=160)
    matrices = eye.view_projection(size[0] / size[1]).T, sun.view_projection(1).T
    constants = {(0, 0): [_uniforms(*matrices, eye.position, 1, _unit(np.array(SUN)), 0)]}
    shadows = {(0, 1): [CombinedImageSampler(shadow_map.view(), comparing)]}

    from_sun, screen = _module("object.vert", "SHADOW"), _module("screen.vert")
    casters = {
        SOLID: _pipeline(SOLID, from_sun),
        TWO_SIDED: _pipeline(TWO_SIDED, from_sun, _module("cutout.frag")),
    }
    casting, forward = [], [Draw(pipeline=_pipeline(SCREEN, screen, _module("sky.frag")), count=4)]
    for macros, state, shape, objects in MATERIALS:
        pipeline = _pipeline(state, _module("object.vert"), _module("object.frag", *macros))
        draw = partial(Draw, **shapes[shape])
        for _ in range(objects):
            tint = [*random.uniform(0.7, 1, 3), 0.5 if state is GLASS else 1]
            maps = leaves if shape == "bush" else surfaces[len(forward) % SURFACES]
            block = _uniforms(_placement(random, shape).T, tint)
            own: Bindings = {**constants, **maps, (1, 0): [block]}
            forward.append(draw(pipeline=pipeline, bindings={**own, **shadows}))
            if state in casters and shape != "ground":
                casting.append(draw(pipeline=casters[state], bindings=own))
    post = Draw(
        pipeline=_pipeline(SCREEN, screen, _module("post.frag")),
        count=4,
        bindings={(0, 0): [CombinedImageSampler(scene.view(), clamped)]},
    )
    far = partial(Attachment, load=LoadOp.CLEAR, clear=(1.0,))
    covered = partial(Attachment, load=LoadOp.DONT_CARE)
    return [
        RenderPass(depth=far(view=shadow_map.view()), draws=casting),
        RenderPass(
            colors=[covered(view=scene.view())],
            depth=far(view=depth.view(), store=StoreOp.DONT_CARE),
            draws=forward,
        ),
        RenderPass(colors=[covered(view=output.view())], draws=[post]),
    ], output
