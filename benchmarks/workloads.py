"""The frames that are timed. All but `application` are one pass or one dispatch.

To profile one:

    commands, output = WORKLOADS["mesh"]()
    recording = kazanpy.device.record(commands)
    recording.submit()
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.application import passes
from kazanpy.api.space import Camera, transform
from kazanpy.compilers.stored import load_spirv
from kazanpy.device import GenerateMipmaps, submit
from kazanpy.device.commands import (
    Attachment,
    CombinedImageSampler,
    Command,
    Dispatch,
    Draw,
    IndexBuffer,
    RenderPass,
    VertexBuffer,
)
from kazanpy.device.pipeline import ComputePipeline, GraphicsPipeline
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
from kazanpy.texel.descriptors.state import Sampler
from kazanpy.texel.encoding.formats import FORMATS

SHADERS = Path(__file__).with_name("shaders")
Size = tuple[int, int]
FULL_HD = (1920, 1080)
BODIES = 8192
BODIES_A_GROUP = 128
"""As in bodies.comp."""

STRIP = PipelineState(topology=Topology.TRIANGLE_STRIP)
LIT = PipelineState(
    attributes=tuple(
        VertexAttribute(location=i, binding=0, format=FORMATS["R32G32B32_SFLOAT"], offset=12 * i)
        for i in range(2)
    ),
    cull_mode=CullMode.BACK,
    depth_test=True,
    depth_write=True,
)
LIGHTS = [(6, 8, 7, 1), (-8, 2, 5, 1), (1, -7, 4, 1)]
LIGHT_COLORS = [(0.8, 0.75, 0.7, 0), (0.2, 0.3, 0.5, 0), (0.3, 0.2, 0.15, 0)]


class Frame(NamedTuple):
    commands: Sequence[Command]
    output: Image | Buffer
    """A buffer holds rows of four floats."""


@cache
def spirv(name: str) -> bytes:
    return load_spirv(SHADERS / name)


def graphics_pipeline(vertex: str, fragment: str, state: PipelineState) -> GraphicsPipeline:
    stages = [Stage(read_module(spirv(name), name)) for name in (vertex, fragment)]
    return GraphicsPipeline(stages, state)


def floats(*parts: ArrayLike) -> bytes:
    return b"".join(np.asarray(part, np.float32).tobytes() for part in parts)


def frame(size: Size, draws: Sequence[Draw], samples: int = 1) -> Frame:
    """With more than one sample, only the resolved colour is kept."""
    output = Image("R8G8B8A8_UNORM", *size)
    color = Image(output.format, *size, samples=samples) if samples > 1 else output
    depth = Image("D32_SFLOAT", *size, samples=samples)
    store, resolve = (StoreOp.DONT_CARE, output.view()) if samples > 1 else (StoreOp.STORE, None)
    cleared = partial(Attachment, load=LoadOp.CLEAR, store=store)
    render_pass = RenderPass(
        colors=[cleared(view=color.view(), clear=(0.2, 0.2, 0.2, 1.0), resolve=resolve)],
        depth=cleared(view=depth.view(), clear=(1.0,)),
        draws=draws,
    )
    return Frame([render_pass], output)


def torus(around: int, across: int, thickness: float) -> dict[str, Any]:
    """A draw's arguments for a ring about z, of `2 * around * across` indexed triangles."""
    u, v = np.meshgrid(*(np.linspace(0, 2 * np.pi, n, endpoint=False) for n in (around, across)))
    normal = np.dstack([np.cos(u) * np.cos(v), np.sin(u) * np.cos(v), np.sin(v)])
    position = np.dstack([np.cos(u), np.sin(u), np.zeros_like(u)]) + thickness * normal
    a = np.arange(u.size, dtype=np.uint32).reshape(u.shape)
    b, c, d = np.roll(a, -1, 1), np.roll(a, (-1, -1), (0, 1)), np.roll(a, -1, 0)
    vertices, indices = np.dstack([position, normal]), np.stack([a, b, c, a, c, d], axis=-1)
    return {
        "count": indices.size,
        "vertex_buffers": {0: VertexBuffer(Buffer(vertices.astype(np.float32)), 24)},
        "index_buffer": IndexBuffer(Buffer(indices), 4),
    }


def lit_frame(
    size: Size,
    pipeline: GraphicsPipeline,
    geometry: dict[str, Any],
    objects: Sequence[tuple[ArrayLike, ArrayLike]],
    samples: int = 1,
) -> Frame:
    """One draw for each (model matrix, colour)."""
    camera = Camera(position=(0, 0, 6), near=1, far=20)
    matrix = camera.view_projection(size[0] / size[1])
    uniforms = Buffer(floats(matrix.T, [*camera.position, 1], LIGHTS, LIGHT_COLORS))
    shared = {"pipeline": pipeline, "bindings": {(0, 0): [uniforms]}, **geometry}
    pushes = [floats(np.transpose(model), color) for model, color in objects]
    return frame(size, [Draw(push_constants=push, **shared) for push in pushes], samples)


def blend(size: Size = FULL_HD) -> Frame:
    """16 alpha-blended full-screen quads."""
    over = Blend(
        src_color=BlendFactor.SRC_ALPHA,
        dst_color=BlendFactor.ONE_MINUS_SRC_ALPHA,
        dst_alpha=BlendFactor.ONE_MINUS_SRC_ALPHA,
    )
    state = PipelineState(topology=Topology.TRIANGLE_STRIP, colors=(ColorState(blend=over),))
    pipeline = graphics_pipeline("screen.vert", "blend.frag", state)
    colors = np.random.default_rng(1).uniform((0.3, 0.3, 0.3, 0.2), (1, 1, 1, 0.6), (16, 4))
    return frame(size, [Draw(pipeline=pipeline, count=4, push_constants=floats(c)) for c in colors])


def mesh(size: Size = FULL_HD, around: int = 1000, across: int = 500) -> Frame:
    """A million indexed triangles under three specular lights."""
    model = transform(scale=1.9, rotate=(-45, 15, 0), translate=(0, 0.3, 0))
    pipeline = graphics_pipeline("lit.vert", "lit.frag", LIT)
    return lit_frame(size, pipeline, torus(around, across, 0.45), [(model, (0.9, 0.6, 0.3, 1))])


def texture(size: Size = FULL_HD) -> Frame:
    """A receding floor, with three trilinear look-ups a pixel."""
    image = Image("R8G8B8A8_UNORM", 1024, 1024, levels=full_level_count(1024))
    random = np.random.default_rng(2)
    # Detail at every scale, so that no mip level is flat.
    octaves = [
        random.random((1024 // n, 1024 // n, 3)).repeat(n, 0).repeat(n, 1) for n in (1, 8, 64)
    ]
    image.write(np.average(octaves, axis=0, weights=(1, 2, 5)))
    submit([GenerateMipmaps(image=image)])
    camera = Camera(position=(0, 3, 6), target=(0.5, 0, 0), near=0.5)
    draw = Draw(
        pipeline=graphics_pipeline("floor.vert", "floor.frag", STRIP),
        count=4,
        bindings={(0, 0): [CombinedImageSampler(image.view(), Sampler())]},
        push_constants=floats(camera.view_projection(size[0] / size[1]).T),
    )
    return frame(size, [draw])


def march(size: Size = FULL_HD) -> Frame:
    """A full-screen ray marcher, of up to 48 divergent steps."""
    pipeline = graphics_pipeline("screen.vert", "march.frag", STRIP)
    return frame(size, [Draw(pipeline=pipeline, count=4, push_constants=floats(size[0] / size[1]))])


def overdraw(size: Size = FULL_HD) -> Frame:
    """100 large lit meshes, in random depth order."""
    random = np.random.default_rng(3)
    objects = [
        (
            transform(
                scale=1.5,
                rotate=random.uniform(-50, 50, 3).tolist(),
                translate=random.uniform((-3.5, -1.8, -4), (3.5, 1.8, 0.5)).tolist(),
            ),
            random.uniform(0.2, 1, 4),
        )
        for _ in range(100)
    ]
    return lit_frame(
        size, graphics_pipeline("lit.vert", "lit.frag", LIT), torus(48, 24, 0.5), objects
    )


def draws(size: Size = FULL_HD, count: int = 5000) -> Frame:
    """5,000 draws of 32 triangles, each with its own push constants."""
    random = np.random.default_rng(5)
    objects = [
        (
            transform(
                scale=0.065,
                rotate=random.uniform(-90, 90, 3).tolist(),
                translate=random.uniform((-5, -2.8, -2), (5, 2.8, 0.5)).tolist(),
            ),
            random.uniform(0.2, 1, 4),
        )
        for _ in range(count)
    ]
    return lit_frame(
        size, graphics_pipeline("lit.vert", "lit.frag", LIT), torus(4, 4, 0.5), objects
    )


def msaa(size: Size = FULL_HD) -> Frame:
    """8 lit meshes of 33,000 triangles, with 4 samples, resolved."""
    random = np.random.default_rng(6)
    objects = [
        (
            transform(
                scale=0.9,
                rotate=random.uniform(-50, 50, 3).tolist(),
                translate=(2.2 * column - 3.3, 2.4 * row - 1.2, random.uniform(-1, 0)),
            ),
            random.uniform(0.2, 1, 4),
        )
        for row, column in np.ndindex(2, 4)
    ]
    pipeline = graphics_pipeline("lit.vert", "lit.frag", LIT)
    return lit_frame(size, pipeline, torus(128, 128, 0.45), objects, samples=4)


def compute(size: Size = FULL_HD) -> Frame:
    """The forces among 8,192 bodies, with shared memory and barriers; fewer at a smaller size."""
    groups = -(-BODIES * size[0] // (FULL_HD[0] * BODIES_A_GROUP))
    count = groups * BODIES_A_GROUP
    bodies = np.random.default_rng(4).uniform((-1, -1, -1, 0.5), (1, 1, 1, 2), (count, 4))
    forces = Buffer(16 * count)
    dispatch = Dispatch(
        pipeline=ComputePipeline(Stage(read_module(spirv("bodies.comp"), "bodies.comp"))),
        groups=(groups, 1, 1),
        bindings={(0, 0): [Buffer(bodies.astype(np.float32))], (0, 1): [forces]},
    )
    return Frame([dispatch], forces)


def application(size: Size = FULL_HD) -> Frame:
    """393 draws, 21 textures and 12 pipelines: shadows, normal maps, foliage, post-processing."""
    return Frame(*passes(size))


WORKLOADS: dict[str, Callable[..., Frame]] = {
    each.__name__: each
    for each in (blend, mesh, texture, march, overdraw, draws, msaa, compute, application)
}
