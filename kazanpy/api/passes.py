"""Render passes: draws, and the images that they go to."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from kazanpy import device
from kazanpy.api.arguments import about, brief, integers, number, rgba
from kazanpy.api.draw import Draw
from kazanpy.api.image import Image
from kazanpy.api.pipeline import per_attachment
from kazanpy.device.commands import Attachment, Command, RenderPass
from kazanpy.device.resources import Image as DeviceImage
from kazanpy.errors import UsageError
from kazanpy.raster.state import LoadOp, StoreOp

DEFAULT_SIZE = (512, 512)
BLACK = (0.0, 0.0, 0.0, 1.0)

Color = tuple[float, ...]


def render(
    draws: Draw | Iterable[Draw],
    *,
    size: Sequence[int] | None = None,
    color: Image | Sequence[Image] | None = None,
    depth: Image | None = None,
    clear_color: ArrayLike | None = None,
    clear_depth: float | None = None,
    timeout: float | None = None,
) -> Image:
    """Run one pass, and return its first colour image, or `depth` if `color` is empty.

    With no `color`, a new image of `size` is made, and cleared to black. Images that are given keep
    what they hold, unless there is a clear value.
    """
    size = None if size is None else integers("size", size, 2, low=1)
    if depth is not None and not isinstance(depth, Image):
        raise UsageError(f"`depth` must be a kazanpy.Image, not {brief(depth)}")
    if color is None:
        color = Image(size or (depth.size if depth else DEFAULT_SIZE))
        clear_color = BLACK if clear_color is None else clear_color
    colors = list(color) if isinstance(color, list | tuple) else [color]
    images = [image for image in colors if isinstance(image, Image)]
    if len(images) != len(colors):
        raise UsageError(f"`color` must be a kazanpy.Image or a list of them, not {brief(color)}")
    clears = clear_colors(clear_color, len(images))
    listed = list(draws) if isinstance(draws, Iterable) else [draws]
    command = plan_pass(listed, images, depth, clears, clear_depth)
    result = images[0] if images else depth
    assert result is not None
    if size not in (None, result.size):
        raise UsageError(f"`size` is {size}, but the pass draws to {result!r}; leave `size` out")
    submit([command], timeout)
    return result


def submit(commands: Sequence[Command], timeout: float | None) -> None:
    if timeout is not None and number("timeout", timeout) <= 0:
        raise UsageError(f"`timeout` must be above 0 seconds, not {timeout}")
    device.submit(commands, timeout=timeout)


def clear_colors(value: object, count: int) -> list[Color | None]:
    """One colour for every attachment, or a list with one for each."""
    if isinstance(value, list | tuple) and any(isinstance(item, Iterable) for item in value):
        each = [None if item is None else rgba("clear_color", item) for item in value]
        return per_attachment("clear_color", each, count)
    return [None if value is None else rgba("clear_color", value)] * count


def pass_size(colors: Sequence[Image], depth: Image | None) -> tuple[int, int]:
    """Check that these can be drawn to together."""
    images = [*colors, depth] if depth else list(colors)
    if not images:
        raise UsageError("the pass has no attachments; give `color` or `depth`")
    if len({image.size for image in images}) > 1:
        raise UsageError(f"attachments must be of one size, unlike {', '.join(map(repr, images))}")
    if len(set(images)) < len(images):
        raise UsageError("one image is attached twice; give each output its own")
    if depth and not depth._image.format.has_depth:
        raise UsageError(f"`depth` is {depth.format}; it needs a depth format, such as D32_SFLOAT")
    for image in colors:
        if image._image.format.has_depth or image._image.format.has_stencil:
            raise UsageError(f"`color` is {image.format}, which belongs in `depth`")
    return images[0].size


def plan_pass(
    draws: Sequence[Draw],
    colors: Sequence[Image],
    depth: Image | None,
    clears: Sequence[Color | None],
    clear_depth: float | None,
) -> RenderPass:
    size = pass_size(colors, depth)
    commands = []
    for index, draw in enumerate(draws):
        with about(f"draws[{index}]"):
            if not isinstance(draw, Draw):
                raise UsageError(f"expected a kazanpy.Draw, not {brief(draw)}")
            if any(image is depth or image in colors for image in draw._bound.images):
                raise UsageError("it samples an image that the pass draws to; use two images")
            commands.append(draw._command(len(colors)))
    if clear_depth is not None and not 0 <= number("clear_depth", clear_depth) <= 1:
        raise UsageError(f"`clear_depth` must be from 0 to 1, not {clear_depth}")
    far = None if clear_depth is None else (float(clear_depth), 0.0, 0.0, 0.0)
    depth_attachment = _attach(depth, far) if depth else None
    if not depth and any(draw.pipeline._state.depth_test for draw in draws):
        depth_attachment = Attachment(
            view=DeviceImage("D32_SFLOAT", *size).view(),
            load=LoadOp.CLEAR,
            store=StoreOp.DONT_CARE,
            clear=far or (1.0, 0.0, 0.0, 0.0),
        )
    attachments = [_attach(image, clear) for image, clear in zip(colors, clears, strict=True)]
    return RenderPass(colors=attachments, depth=depth_attachment, draws=commands)


def _attach(image: Image, clear: Color | None) -> Attachment:
    if clear is None:
        return Attachment(view=image._attached)
    return Attachment(view=image._attached, load=LoadOp.CLEAR, clear=clear)
