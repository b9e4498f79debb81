"""The part of a pass that does not depend on its draws. Most are the same in every frame."""

import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.attachments import Attachments
from kazanpy.device.commands import Attachment, RenderPass
from kazanpy.device.resources.tables import tables_address
from kazanpy.errors import LimitError
from kazanpy.jit.kernel import Kernel
from kazanpy.jit.target import current_target
from kazanpy.raster.records import BATCH, FRAME, TILE

MAX_TILES = 1 << 20
"""In all the layers of a pass."""

_MOST_KEPT = 512


class Canvas:
    """It holds addresses but no images, so it is of use only with a command that it is for."""

    def __init__(self, command: RenderPass, kernels: Mapping[str, Kernel]) -> None:
        attachments, mask = Attachments(command), command.view_mask
        self.kernels, self.targets, self.area = kernels, attachments.targets, attachments.area
        self.views = [view for view in range(mask.bit_length()) if mask >> view & 1] or [0]
        self.planes = self.targets.first_planes[-1]
        self._layers = 1 if mask else command.layers
        self._across = -(-(self.area.x + self.area.width) // TILE)
        self._in_layer = self._across * -(-(self.area.y + self.area.height) // TILE)
        self.tile_count = self._in_layer * self._layers
        if self.tile_count > MAX_TILES:
            raise LimitError(f"a pass has over {MAX_TILES * TILE * TILE:,} pixels in its layers.")
        # A batch whose every triangle covers every tile should still fit in the arena.
        self.largest_batch = min(BATCH, (1 << 21) // max(self._in_layer, 1))
        self._frames: dict[tuple[int, bool, bool], NDArray[np.uint8]] = {}

    def frame(self, command: RenderPass, view: int, *, first: bool, last: bool) -> NDArray[Any]:
        """The fixed part of a round's record, as bytes."""
        if (view, first, last) in self._frames:
            return self._frames[view, first, last]
        frame, attachments, area = np.zeros((), FRAME), Attachments(command), self.area
        for name, kernel in self.kernels.items():
            if name in (FRAME.names or ()):
                frame[name] = kernel.address
        frame["samples"], frame["tables"] = self.targets.samples, tables_address()
        frame["low"], frame["high"] = area[:2], (area.x + area.width - 1, area.y + area.height - 1)
        frame["tiles_across"], frame["tiles_in_layer"] = self._across, self._in_layer
        frame["layers"], frame["tile_count"] = self._layers, self.tile_count
        frame["view_index"] = view
        frame["clears"] = attachments.touch_every_tile(first=first, last=last)
        for index, surface in enumerate(attachments.surfaces(view, first=first, last=last)):
            frame["surfaces"][index], frame["surface_count"] = surface, index + 1
        return self._frames.setdefault((view, first, last), frame.reshape(1).view(np.uint8))


_canvases: dict[Hashable, Canvas] = {}


def _identity(attachment: Attachment | None) -> Hashable:
    """A dead reference equals no other. The text tells zeros of either sign apart."""
    if attachment is None:
        return None
    views = weakref.ref(attachment.view), attachment.resolve and weakref.ref(attachment.resolve)
    return (
        *views,
        attachment.load,
        attachment.store,
        attachment.resolve_mode,
        repr(tuple(attachment.clear)),
    )


def canvas_of(command: RenderPass, kernels: Callable[[], Mapping[str, Kernel]]) -> Canvas:
    attachments = map(_identity, (command.depth, command.stencil, *command.colors))
    shape = command.area and tuple(command.area), command.layers, command.view_mask, command.samples
    key = *attachments, shape, current_target()
    if (canvas := _canvases.get(key)) is None:
        if len(_canvases) >= _MOST_KEPT:
            _canvases.clear()
        canvas = _canvases[key] = Canvas(command, kernels())
    return canvas
