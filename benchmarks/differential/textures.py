"""Cases for sampling: formats, view types, samplers and GLSL's look-up functions.

Coordinates keep away from the places where a choice of texel changes, and levels of detail from
those where a choice of level or filter does. Gradients lie along the axes and are powers of two,
so that every way to estimate the scale gives the same level.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.differential import tolerances
from benchmarks.differential.case import (
    Case,
    Choices,
    Output,
    fill,
    formats,
    prefix,
    screen_pipeline,
    stage,
    wide_format,
)
from kazanpy import device
from kazanpy.device import AddressMode, Filter, Image, ImageView, Sampler
from kazanpy.device.physical.format_features import FormatFeature
from kazanpy.device.resources import full_level_count
from kazanpy.texel.descriptors.state import NO_SWIZZLE, ReductionMode, Swizzle
from kazanpy.texel.descriptors.views import ViewType
from kazanpy.texel.encoding.formats import FORMATS, Format

SIDE = 16
MARGIN = 1 / 64
"""Of a texel."""
ARGUMENTS = np.dtype(
    [
        ("place", "f4", 4),
        ("dx", "f4", 4),
        ("dy", "f4", 4),
        ("lod", "f4"),
        ("reference", "f4"),
        ("padding", "f4", 2),
    ]
)


class Shape(NamedTuple):
    glsl: str
    axes: int
    arrayed: bool = False
    cube: bool = False


SHAPES = {
    ViewType.D1: Shape("1D", 1),
    ViewType.D2: Shape("2D", 2),
    ViewType.D3: Shape("3D", 3),
    ViewType.CUBE: Shape("Cube", 2, cube=True),
    ViewType.D1_ARRAY: Shape("1DArray", 1, True),
    ViewType.D2_ARRAY: Shape("2DArray", 2, True),
    ViewType.CUBE_ARRAY: Shape("CubeArray", 2, True, True),
}


def _view(choose: Choices, format: Format, type: ViewType) -> ImageView:
    shape = SHAPES[type]
    size = [
        choose.pick(name, [1, 2, 3, 4, 5, 8, 13, 16, 32])
        for name in ("width", "height", "depth")[: shape.axes]
    ]
    if shape.axes == 3:
        size[2] = max(size[2], 2)
    most = full_level_count(*size)
    if shape.cube:  # The value at a corner is free, and all of a small face is near one.
        size = [max(size[0], 8)] * 2
        most = full_level_count(size[0]) - 2
    levels = min(choose.pick("levels", [1, 2, 3, 6, 6]), most)
    layers, base_layer = (
        (3 if shape.arrayed else 1) * (6 if shape.cube else 1),
        choose.pick("base_layer", [0, 1]) * (shape.axes < 3),
    )
    image = fill(Image(format, *size, levels=levels, layers=layers + base_layer), choose.random)
    swizzle = list(NO_SWIZZLE)
    if not (format.has_depth or format.has_stencil) and choose.one_in(4, "swizzled"):
        swizzle = [choose.pick(f"swizzle.{name}", Swizzle) for name in "rgba"]
    base_level = min(choose.pick("base_level", [0, 0, 1]), levels - 1)
    return image.view(None, base_level, None, base_layer, layers, type=type, swizzle=swizzle)


def _sampler(choose: Choices, view: ImageView, compares: bool, function: str) -> Sampler:
    format = view.format
    # BC6H spans the range of half floats, in which a filter's error has no useful bound.
    filters = (
        [Filter.NEAREST] if format.is_integer or format.name.startswith("BC6") else list(Filter)
    )
    # With a swizzle, a border of opaque black is undefined.
    colors = [
        c
        for c in device.BorderColor
        if c.name.startswith("INT") == format.is_integer
        and ("OPAQUE_BLACK" not in c.name or view.swizzle == NO_SWIZZLE)
    ]
    reduces = not compares and len(filters) > 1 and function != "Gather"
    return Sampler(
        mag_filter=choose.pick("mag_filter", filters),
        min_filter=choose.pick("min_filter", filters),
        mipmap_mode=choose.pick("mipmap_mode", filters),
        address_u=choose.pick("address_u", AddressMode),
        address_v=choose.pick("address_v", AddressMode),
        address_w=choose.pick("address_w", AddressMode),
        border_color=choose.pick("border_color", colors),
        lod_bias=choose.pick("lod_bias", [0, 0, -0.75, 1.25])
        + (0.125 if function in ("Grad", "Implicit") else 0),
        min_lod=choose.pick("min_lod", [0, 0, 0, 0.25, 1]),
        max_lod=choose.pick("max_lod", [1000, 1000, 1, 2.25]),
        compare=choose.pick("compare", device.CompareOp) if compares else None,
        reduction=choose.pick("reduction", [*ReductionMode, *[ReductionMode(0)] * 9])
        if reduces
        else ReductionMode(0),
    )


def _clear_of_boundaries(places: NDArray[Any], size: int, levels: int) -> NDArray[Any]:
    sizes = np.maximum(size >> np.arange(levels), 1)
    halves = 2 * places[..., None] * sizes
    clear: NDArray[Any] = (abs(halves - np.rint(halves)) > 2 * MARGIN).all(axis=-1)
    return clear


def _axis(
    random: np.random.Generator,
    size: int,
    levels: int,
    reach: tuple[float, float],
    steps: NDArray[Any],
) -> NDArray[Any]:
    """A coordinate for each row of `steps`, and that plus each step in the row."""
    tries = random.uniform(*reach, (200, len(steps), 1)) + steps
    best = _clear_of_boundaries(tries, size, levels).all(axis=-1).argmax(axis=0)
    chosen: NDArray[Any] = tries[best, np.arange(len(steps))]
    return chosen


def _arguments(random: np.random.Generator, view: ImageView, function: str) -> NDArray[Any]:
    """Pixels of a quad share a place, but for the steps that make its implicit gradients."""
    shape, quads = SHAPES[view.type], SIDE**2 // 4
    sizes = (view.width, view.height, view.depth)[: shape.axes]
    arguments = np.zeros((quads, 4), ARGUMENTS)
    place, scales = arguments["place"], 2.0 ** random.integers(-2, 4, (2, quads, 1))
    axes = random.integers(0, shape.axes, quads), random.integers(0, shape.axes, quads)
    for axis, size in enumerate(sizes):
        dx, dy = (
            scale / size * (chosen == axis)[:, None]
            for scale, chosen in zip(scales, axes, strict=True)
        )
        arguments["dx"][..., axis], arguments["dy"][..., axis] = dx, dy
        steps = (dx * [0, 1, 0, 1] + dy * [0, 0, 1, 1]) * (function == "Implicit")
        reach = [(0.0, 1.0), (0.2, 0.8)][axis] if shape.cube else (-1.3, 2.3)
        place[..., axis] = _axis(random, size, view.levels, reach, steps)
    if shape.cube:
        place[..., :2] = 2 * place[..., :2] - 1
        place[..., 2] = random.choice([-1, 1], (quads, 1))
        order = random.permuted(np.tile([0, 1, 2], (quads, 1, 1)), axis=-1)
        length = random.choice([0.5, 1, 4], (quads, 1, 1))
        for name, scale in (("place", 1), ("dx", 2), ("dy", 2)):
            arguments[name][..., :3] = (
                np.take_along_axis(arguments[name], order, -1) * length * scale
            )
    if shape.arrayed:
        place[..., shape.axes + shape.cube] = random.integers(-1, 4, (quads, 1)) + random.uniform(
            -0.4, 0.4, (quads, 1)
        )
    quarters = random.integers(-4, 4 * view.levels, (quads, 1)) / 4
    arguments["lod"] = quarters + 0.125 if function == "Lod" else quarters % 2 - 1
    arguments["reference"] = random.random((quads, 4))
    if function == "Fetch":
        arguments["lod"] = level = random.integers(0, view.levels, (quads, 4))
        for axis, size in enumerate(sizes):
            place[..., axis] = random.integers(0, np.maximum(size >> level, 1))
        place[..., shape.axes] = random.integers(0, view.layers, (quads, 4))
    return arguments.reshape(SIDE // 2, SIDE // 2, 2, 2).swapaxes(1, 2).copy()


def _call(choose: Choices, shape: Shape, function: str, compares: bool) -> str:
    space = shape.axes + shape.cube
    count = space + shape.arrayed
    parts = [f"a.place.{'xyzw'[:count]}"]
    if function == "Fetch":
        return (
            f"texelFetch(source, {'int' if count == 1 else f'ivec{count}'}({parts[0]}), int(a.lod))"
        )
    if function == "Size":
        rest = ", 0" * (3 - shape.axes - shape.arrayed)
        return f"ivec4(textureQueryLevels(source), textureSize(source, 0){rest})"
    if compares and (function == "Gather" or count == 4):
        parts.append("a.reference")
    elif compares:
        parts = [f"vec{max(count, 2) + 1}({parts[0]}{', 0' * (count == 1)}, a.reference)"]
    name = "texture"
    if function != "Gather" and count == space and not shape.cube and choose.one_in(4, "projects"):
        name += "Proj"
        parts = [f"vec{4 if compares else count + 1}({parts[0]}, 1) * 4"]
    name += function.replace("Implicit", "")
    parts += {"Lod": ["a.lod"], "Grad": [f"a.{d}.{'xyz'[:space]}" for d in ("dx", "dy")]}.get(
        function, []
    )
    if not shape.cube and choose.one_in(3, "offset"):
        name += "Offset"
        parts.append(["-3", "ivec2(7, -8)", "ivec3(-1, 2, 5)"][space - 1])
    if function == "Gather" and not compares:
        parts.append(str(choose.pick("component", range(4))))
    if function == "Implicit" and not compares and choose.one_in(2, "biased"):
        parts.append("a.lod")
    return f"{name}(source, {', '.join(parts)})"


def _functions(shape: Shape, compares: bool) -> list[str]:
    """Those that GLSL has. A quad's steps could cross a cube's edge, where gradients are free."""
    flat, gathers = not shape.cube, shape.axes == 2
    usable = {
        "Lod": not compares or (flat and not (gathers and shape.arrayed)),
        "Grad": not (compares and shape.cube and shape.arrayed),
        "Implicit": flat,
        "Gather": gathers,
    }
    rare = [] if compares else ["Size", *["Fetch"] * flat]
    return [name for name, has in usable.items() if has] * 3 + rare


def sampling(choose: Choices) -> Case:
    every = formats(FormatFeature.SAMPLED_IMAGE)
    kinds = {
        "depth": [f for f in every if f.has_depth or f.has_stencil],
        "compressed": [f for f in every if f.is_compressed],
        "common": [FORMATS[f"R8G8B8A8_{each}"] for each in ("UNORM", "UNORM", "SRGB")],
        "plain": [f for f in every if not (f.is_compressed or f.has_depth or f.has_stencil)],
    }
    kind = choose.pick("kind", [*kinds, "plain", "plain"])
    format = choose.pick("format", kinds[kind])
    unusable = {"depth": ("3D",), "compressed": ("1D", "1DArray", "3D")}.get(kind, ())
    type = choose.pick(
        "type", [t for t in [*SHAPES, ViewType.D2] if SHAPES[t].glsl not in unusable]
    )
    shape, compares = SHAPES[type], format.has_depth and not choose.one_in(4, "plain_depth")
    function = choose.pick("function", _functions(shape, compares))
    view = _view(choose, format, type)
    sampler = _sampler(choose, view, compares, function)
    call = _call(choose, shape, function, compares)
    if kind == "depth" and function not in ("Gather", "Size") and not compares:
        call += ".r"  # the other components are undefined
    choose.made["call"] = call
    fragment = stage(
        "sample.frag",
        SAMPLER=f"{prefix(format)}sampler{shape.glsl}{'Shadow' * compares}",
        TYPE=prefix(format) + "vec4",
        CALL=call,
        SIDE=SIDE,
    )
    arguments = device.Buffer(_arguments(choose.random, view, function))
    bindings: device.Bindings = {
        (0, 0): [device.CombinedImageSampler(view, sampler)],
        (0, 1): [arguments],
    }
    draw = device.Draw(pipeline=screen_pipeline(fragment), count=3, bindings=bindings)
    target = Image(wide_format(format), SIDE, SIDE)
    needs, axes = FormatFeature.SAMPLED_IMAGE, 0
    if Filter.LINEAR in (sampler.mag_filter, sampler.min_filter):
        axes += shape.axes
    if axes := axes + (sampler.mipmap_mode == Filter.LINEAR):
        needs |= FormatFeature.SAMPLED_IMAGE_FILTER_LINEAR
    if sampler.reduction:
        needs |= FormatFeature.SAMPLED_IMAGE_FILTER_MINMAX
    weighs = function in ("Lod", "Grad", "Implicit") and not sampler.reduction
    return Case(
        [device.RenderPass(colors=[device.Attachment(view=target.view())], draws=[draw])],
        [Output("color", target, tolerances.sampled(format, axes * weighs))],
        [(format, needs)],
    )
