"""Guesses whether commands take less time to run than to compile well."""

from collections.abc import Sequence

from kazanpy.device.calls import Dispatches, Draws
from kazanpy.device.commands import Command, Dispatch, Draw, RenderPass

LIGHT_WORK = 1 << 19
"""Samples and vertices, in all. Quick code takes some tens of nanoseconds longer over each."""


def is_light(commands: Sequence[Command]) -> bool:
    """A wrong guess costs little, since good code takes over in the middle of a pass. A dispatch is
    never light: it may spend all its time in one call of its kernel."""
    if any(isinstance(each, Dispatch | Dispatches) for each in commands):
        return False
    passes = [each for each in commands if isinstance(each, RenderPass)]
    return sum(_samples(each) + sum(map(_vertices, each.draws)) for each in passes) <= LIGHT_WORK


def _samples(command: RenderPass) -> int:
    views = [each.view for each in (*command.colors, command.depth, command.stencil) if each]
    layers = command.view_mask.bit_count() or command.layers
    sizes = (view.width * view.height * view.samples * layers for view in views)
    return max(sizes, default=LIGHT_WORK + 1)


def _vertices(draw: Draw | Draws) -> float:
    if isinstance(draw, Draw):
        return LIGHT_WORK if draw.indirect else int(draw.count) * int(draw.instance_count)
    if draw.calls["indirect"].any():
        return LIGHT_WORK
    return float(draw.calls["numbers"][:, :2].prod(axis=1, dtype=float).sum())
