"""Copies, blits, clears and mip generation, as the device's commands."""

from collections.abc import Sequence

from kazanpy.api.arguments import array, brief, enum, integer, number_within, rgba
from kazanpy.device.commands import Command
from kazanpy.device.resources import Image, ImageView
from kazanpy.device.transfers import (
    Aspect,
    BlitImage,
    ClearColorImage,
    ClearDepthStencilImage,
    CopyImage,
    GenerateMipmaps,
    ImageBlit,
    ImageCopy,
    ResolveImage,
    Subresource,
    SubresourceRange,
    Triple,
)
from kazanpy.errors import UsageError
from kazanpy.texel.descriptors.state import Filter


def plan_copy(
    source: ImageView,
    target: ImageView,
    *,
    region: Sequence[int] | None = None,
    offset: Sequence[int] | None = None,
) -> list[Command]:
    start, extent = _box("region", region, source)
    at = (0, 0, 0) if offset is None else _triple(_whole("offset", offset, 2, 3), 0)
    regions = [ImageCopy(_level(source), start, _level(target), at, extent)]
    kind = ResolveImage if source.samples > 1 and target.samples == 1 else CopyImage
    return [kind(source=_image(source), target=_image(target), regions=regions)]


def plan_blit(
    source: ImageView,
    target: ImageView,
    *,
    region: Sequence[int] | None = None,
    target_region: Sequence[int] | None = None,
    filter: str | None = None,
) -> list[Command]:
    if filter is None:
        filter = "nearest" if source.format.is_integer or _aspects(source) else "linear"
    blit = ImageBlit(
        _level(source),
        _corners("region", region, source),
        _level(target),
        _corners("target_region", target_region, target),
    )
    mode = enum("filter", filter, Filter)
    return [BlitImage(source=_image(source), target=_image(target), regions=[blit], filter=mode)]


def plan_clear(view: ImageView, value: object) -> list[Command]:
    image, levels = _image(view), _levels(view)
    if view.format.has_depth:
        depth, levels = number_within("depth", value, 0, 1), levels._replace(aspects=Aspect.DEPTH)
        return [ClearDepthStencilImage(image=image, depth=depth, ranges=[levels])]
    if view.format.has_stencil:
        stencil = integer("stencil", value, 0, 255)
        return [ClearDepthStencilImage(image=image, stencil=stencil, ranges=[levels])]
    return [ClearColorImage(image=image, color=rgba("color", value), ranges=[levels])]


def plan_mipmaps(view: ImageView) -> list[Command]:
    return [GenerateMipmaps(image=_image(view), range=_levels(view))] if view.levels > 1 else []


def plan_spread(source: ImageView, target: ImageView) -> list[Command]:
    """Copy to every sample of a whole image, whose samples lie in memory just as layers would."""
    layers, samples = target.layers, target.samples
    commands: list[Command] = []
    planes = Image(
        target.format,
        target.width,
        target.height,
        layers=layers * samples,
        memory=target.image.memory,
    )
    for plane in range(planes.layers):
        layer, z = divmod(plane // samples, source.depth)
        part = _level(source)._replace(base_layer=source.base_layer + layer, layers=1)
        extent = source.width, source.height, 1
        region = ImageCopy(part, (0, 0, z), Subresource(0, plane, 1), (0, 0, 0), extent)
        commands.append(CopyImage(source=_image(source), target=planes, regions=[region]))
    return commands


def _image(view: ImageView) -> Image:
    """Transfers take whole images, so a view in another format gets one on the same memory."""
    image = view.image
    if view.format in (image.format, *image.format.planes):
        return image
    if view.format.block != image.format.block:
        raise UsageError(f"a plain view of {image.format} cannot do this; use the image itself")
    counts = {"levels": image.levels, "layers": image.layers, "samples": image.samples}
    return Image(view.format, image.width, image.height, image.depth, **counts, memory=image.memory)


def _aspects(view: ImageView) -> Aspect | None:
    format = view.format
    return Aspect(Aspect.DEPTH * format.has_depth | Aspect.STENCIL * format.has_stencil) or None


def _level(view: ImageView) -> Subresource:
    return Subresource(view.base_level, view.base_layer, view.layers, _aspects(view))


def _levels(view: ImageView) -> SubresourceRange:
    layers = view.base_layer, view.layers
    return SubresourceRange(view.base_level, view.levels, *layers, _aspects(view))


def _whole(what: str, value: object, *lengths: int) -> list[int]:
    values = array(what, value)
    if values.ndim != 1 or len(values) not in lengths:
        raise UsageError(f"`{what}` must be {lengths[0]} whole numbers, not {brief(value)}")
    return [integer(what, item, -(2**31)) for item in values.tolist()]


def _triple(values: Sequence[int], third: int) -> Triple:
    x, y, z = (*values, third)[:3]
    return x, y, z


def _box(what: str, region: object, view: ImageView) -> tuple[Triple, Triple]:
    """The start and the extent."""
    if region is None:
        return (0, 0, 0), (view.width, view.height, view.depth)
    values = _whole(what, region, 4, 6)
    half = len(values) // 2
    return _triple(values[:half], 0), _triple(values[half:], view.depth)


def _corners(what: str, region: object, view: ImageView) -> tuple[Triple, Triple]:
    (x, y, z), (width, height, depth) = _box(what, region, view)
    return (x, y, z), (x + width, y + height, z + depth)
