"""Explains what each draw did, and what happened at one pixel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kazanpy.api import arguments
from kazanpy.api.image import Image
from kazanpy.debug import subjects, wording
from kazanpy.debug.draws import Census, DrawSummary
from kazanpy.debug.fragments import Fragment, Pixel
from kazanpy.debug.places import Calls
from kazanpy.debug.values import plain
from kazanpy.device.commands import RenderPass
from kazanpy.device.instruments.listening import Heard, Run
from kazanpy.errors import UsageError
from kazanpy.float_modes import in_default_modes
from kazanpy.free_memory import within_memory
from kazanpy.shader.bindings import Probes
from kazanpy.terminal import as_html
from kazanpy.texel.encoding.host import storage


@dataclass(repr=False)
class Explanation:
    """What `explain` saw of each draw, and of the fragments at one pixel."""

    pixel: tuple[int, ...] | None
    color: Any
    """What the finished image stores at the pixel; None without a pixel or an image."""
    draws: list[DrawSummary]
    fragments: list[Fragment]
    result: Any = field(compare=False)
    """What the subject gave."""

    def to_dict(self) -> dict[str, Any]:
        return dict(plain(self))

    def __str__(self) -> str:
        if self.pixel is None:
            return "\n".join(wording.draw_table(self.draws))
        return "\n".join(wording.pixel_story(self.pixel, self.color, self.draws, self.fragments))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return as_html(self)


@in_default_modes
@within_memory
def explain(
    subject: subjects.Subject,
    pixel: Sequence[int] | None = None,
    *,
    trace: bool = False,
    in_pass: int | None = None,
) -> Explanation:
    """Render with instrumented code, and say what each draw did and what happened at (x, y).

    `subject` is a scene, a model, the path of either, draws, or a function that renders. The pixel
    is followed through the passes of the finished image's size, or else through pass `in_pass`.
    """
    at = None if pixel is None else arguments.integers("pixel", pixel, 2)
    if arguments.boolean("trace", trace) and at is None:
        raise UsageError("a trace is of one pixel; say which, with `pixel` or --pixel X,Y")
    wanted = None if in_pass is None else f"passes[{arguments.integer('in_pass', in_pass)}]"
    explainer = _Explainer(at, trace)
    result = subjects.run(subject, explainer)
    passes = [each for each in explainer.passes if wanted in (None, each.name)]
    if wanted and not passes:
        names = ", ".join(each.name for each in explainer.passes) or "none"
        raise UsageError(f"{wanted} is not a render pass. The render passes are: {names}.")
    draws = [draw for each in passes for draw in each.draws]
    if at is None:
        return Explanation(None, None, draws, [], result)
    picture = getattr(result, "image", result)  # A model gives a `Rendering`.
    image = picture if isinstance(picture, Image) and not wanted else None
    sizes = [image.size[:2]] if image else [each.size for each in passes]
    if sizes and not any(at[0] < width and at[1] < height for width, height in sizes):
        raise UsageError(f"pixel {at} is outside the image, which is {sizes[-1][0]}x{sizes[-1][1]}")
    fragments = [fragment for each in passes if each.size in sizes for fragment in each.fragments]
    return Explanation(at, _stored_at(image, *at) if image else None, draws, fragments, result)


def _stored_at(image: Image, x: int, y: int) -> Any:
    values = np.asarray(image)
    has_channels = storage(image._sampled.format)[1] > 1
    return (values[..., y, x, :] if has_channels else values[..., y, x]).copy()


@dataclass
class _Pass:
    name: str
    size: tuple[int, ...]
    draws: list[DrawSummary]
    fragments: list[Fragment]


class _Explainer:
    """A `Listener`."""

    def __init__(self, pixel: tuple[int, ...] | None, trace: bool) -> None:
        self.probes = Probes(explains=True, traces=trace)
        self.pixel = (pixel[0], pixel[1]) if pixel else (-1, -1)
        self.passes: list[_Pass] = []
        self._count = 0

    @contextmanager
    def hearing(self, run: Run) -> Iterator[Callable[[Heard], None]]:
        calls, command = Calls(run, self._count), run.command
        self._count += 1
        if not isinstance(command, RenderPass):
            yield lambda heard: None
            return
        census, pixel = Census(calls, command), Pixel(calls, command)
        yield lambda heard: (census if heard.event in Census.EVENTS else pixel).hear(heard)
        views = [each.view for each in (*command.colors, command.depth, command.stencil) if each]
        size = (views[0].width, views[0].height) if views else (0, 0)
        heard = list(census.summaries()), list(pixel.fragments())
        self.passes.append(_Pass(calls.pass_name(), size, *heard))
