"""Parts of images: choosing one, and the shape that a shader sees it in."""

from kazanpy.api.arguments import array, integer, integers
from kazanpy.device.resources import ImageView
from kazanpy.errors import UsageError
from kazanpy.spirv.grammar import Dim
from kazanpy.spirv.types import ImageType
from kazanpy.texel.descriptors.state import Swizzle
from kazanpy.texel.descriptors.views import ViewType

_TYPES = {
    Dim.D1: (ViewType.D1, ViewType.D1_ARRAY),
    Dim.D3: (ViewType.D3, ViewType.D3),
    Dim.Cube: (ViewType.CUBE, ViewType.CUBE_ARRAY),
}
"""Plain and arrayed. Every other shape is 2D."""


def narrowed(
    view: ImageView, level: object = None, layer: object = None, format: str | None = None
) -> ImageView:
    first_level, levels = _span("level", level, view.levels)
    first_layer, layers = _span("layer", layer, view.layers)
    return view.image.view(
        format or view.format,
        view.base_level + first_level,
        levels,
        view.base_layer + first_layer,
        layers,
    )


def _span(what: str, value: object, available: int) -> tuple[int, int]:
    if value is None:
        return 0, available
    first, count = integers(what, value, 2) if array(what, value).ndim else (value, 1)
    first = integer(what, first, 0, available - 1)
    return first, integer(f"{what} count", count, 1, available - first)


def type_for(view: ImageView, declared: ImageType) -> ViewType:
    """The shape that a shader declares, if the image can have it."""
    type = _TYPES.get(declared.dim, (ViewType.D2, ViewType.D2_ARRAY))[declared.arrayed]
    is_flat = declared.dim not in (Dim.Cube, Dim.SubpassData) and not declared.arrayed
    needs = {
        "a height of 1": declared.dim != Dim.D1 or view.height == 1,
        "a `size` of two numbers": declared.dim == Dim.D3 or view.image.depth == 1,
        "a `size` of three numbers": declared.dim != Dim.D3 or view.layers == 1,
        "several `samples`": view.samples > 1 or not declared.multisampled,
        "one sample, such as a resolved copy": view.samples == 1 or declared.multisampled,
        "six square `layers` for each cube": declared.dim != Dim.Cube or view.is_cube,
        "one layer, such as a `view`": not is_flat or view.layers == 1,
        "just six `layers`": type != ViewType.CUBE or view.layers == 6,
    }
    for need, is_met in needs.items():
        if not is_met:
            raise UsageError(f"it takes an image with {need}")
    return view.type if declared.dim == Dim.SubpassData else type


def shaped(view: ImageView, type: ViewType, swizzle: tuple[Swizzle, ...]) -> ImageView:
    part = view.base_level, view.levels, view.base_layer, view.layers
    return view.image.view(view.format, *part, type=type, swizzle=swizzle)


def overlap(a: ImageView, b: ImageView) -> bool:
    return (
        a.image is b.image
        and -a.levels < a.base_level - b.base_level < b.levels
        and -a.layers < a.base_layer - b.base_layer < b.layers
    )
