"""A pass that a command buffer is in the middle of."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from kazanpy import device as core


class Rendering:
    """The device's passes hold only draws. So a barrier or a clear in the middle splits the pass,
    and only its first part loads, and only its last resolves or drops anything."""

    def __init__(
        self, frame: core.RenderPass, following: Sequence[list[core.RenderPass]] = ()
    ) -> None:
        self.frame = frame
        self.following = following
        """The later subpasses."""
        self.suspends = False
        self.afterwards: list[Any] = []
        """What waits for the draws so far."""
        self.draws: list[Any] = []
        """Ranges of the buffer's own log, and what secondary buffers have drawn."""

    def keep_contents(self) -> None:
        self.frame = _changed(self.frame, lambda each: replace(each, load=core.LoadOp.LOAD))

    def finish(self, *, last: bool) -> list[Any]:
        """The commands for what has been recorded since the last call."""
        part = replace(self.frame, draws=self.draws)
        if not last or self.suspends:
            part = _changed(
                part, lambda each: replace(each, store=core.StoreOp.STORE, resolve=None)
            )
        attachments = filter(None, [*part.colors, part.depth, part.stencil])
        matters = part.draws or any(
            each.resolve or each.load == core.LoadOp.CLEAR for each in attachments
        )
        commands = [part] * bool(matters) + self.afterwards
        self.draws, self.afterwards = [], []
        if not last:
            self.keep_contents()
        return commands


def _changed(
    frame: core.RenderPass, change: Callable[[core.Attachment], core.Attachment]
) -> core.RenderPass:
    depth, stencil, *colors = (
        each and change(each) for each in (frame.depth, frame.stencil, *frame.colors)
    )
    return replace(frame, colors=colors, depth=depth, stencil=stencil)
