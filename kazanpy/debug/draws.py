"""What became of each draw, and the likely cause if nothing of it shows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.debug.places import Calls
from kazanpy.device.calls import DrawState
from kazanpy.device.commands import RenderPass
from kazanpy.device.listening import Heard
from kazanpy.raster.census import Lot
from kazanpy.raster.explained import Fate
from kazanpy.raster.state import ColorState, PipelineState
from kazanpy.shader.probes.events import Event
from kazanpy.spirv.grammar import ExecutionModel

ADVICE = {
    "empty": "it has no whole primitive; look at its counts of vertices and instances",
    "rasterizer_discard": "the pipeline has `rasterizer_discard` on",
    "not_finite": "its positions are NaN or infinite; checked mode finds where that starts",
    "behind": "it is behind the eye (w <= 0); look at where the camera is and which way it faces",
    "off_screen": "it is to one side of the view; look at the camera and the transform",
    "opengl_depth": "its z is from -w to 0, as OpenGL's projections make it; Vulkan's depth range "
    "is 0 to w, so use a projection for that, or set z = (z + w) / 2",
    "too_near": "it is nearer than the near plane",
    "too_far": "it is beyond the far plane",
    "clip_distance": "its clip or cull distances are negative",
    "no_area": "its triangles have no area; look at the positions, and for a zero matrix or scale",
    "winding": "it is culled for its winding: `cull_mode` is {cull_mode} and `front_face` is "
    "{front_face}. A flipped y axis or a mirroring transform reverses the winding",
    "layer": "it goes to a layer that the pass lacks",
    "scissor": "it lies outside the scissor, or the viewport lies outside the image",
    "too_small": "it covers no sample; it is too small or too thin",
    "sample_mask": "the pipeline's `sample_mask` leaves no sample",
    "depth_bounds": "its fragments fail the depth bounds test",
    "stencil_test": "its fragments fail the stencil test; look at the reference, the masks and "
    "what the buffer holds",
    "depth_test": "its fragments fail the depth test ({depth_compare}); something nearer is there "
    "already, or the depth's clear value does not suit the comparison",
    "discarded": "the shader discards its fragments, or leaves them no coverage",
    "write_mask": "the colour write mask is empty",
    "no_output": "no fragment shader output goes to a colour attachment",
    "unchanged": "it writes the colours that were there already; look at the shader's output, and "
    "at its alpha if it is blended",
}

_CLIPPED = {
    Lot.OPENGL_DEPTH: "opengl_depth",
    Lot.TOO_NEAR: "too_near",
    Lot.TOO_FAR: "too_far",
    Lot.DISTANCE: "clip_distance",
    Lot.BEHIND: "behind",
    Lot.ASIDE: "off_screen",
    Lot.NOT_FINITE: "not_finite",
}
_IN_SIGHT = (Lot.OPENGL_DEPTH, Lot.TOO_NEAR, Lot.TOO_FAR, Lot.DISTANCE)
_REJECTED = {
    Fate.FAILED_DEPTH_BOUNDS: "depth_bounds",
    Fate.FAILED_STENCIL: "stencil_test",
    Fate.FAILED_DEPTH: "depth_test",
    Fate.DISCARDED: "discarded",
}
_CHANGED = len(Fate)

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class DrawSummary:
    pass_name: str
    draw: int
    name: str
    primitives: int
    """Those that leave the last shader: clipped + culled + rasterized."""
    clipped: int
    """Wholly outside the view."""
    culled: int
    rasterized: int
    rejected: int
    written: int
    cause: str | None
    """A key of ADVICE, if nothing shows."""
    advice: str | None


def _lost_primitives(lots: Counts, is_scissored: bool) -> str:
    """Half of any closed mesh faces away, and much of a large one is out of view. So the cause is
    what stopped the primitives that got furthest."""
    if not lots.any():
        return "empty"
    if lots[Lot.SCISSORED] or (lots[Lot.RASTERIZED] and is_scissored):
        return "scissor"
    if lots[Lot.NO_LAYER]:
        return "layer"
    slight = lots[Lot.TOO_SMALL] + lots[Lot.RASTERIZED]
    if lots[Lot.FACING] > 2 * slight:
        return "winding"
    clipped = max(_CLIPPED, key=lambda lot: (lots[lot] > 0 and lot in _IN_SIGHT, lots[lot]))
    if lots[clipped] > slight + lots[Lot.NO_AREA]:
        return _CLIPPED[clipped]
    return "too_small" if slight else "no_area"


class Census:
    """Collects a pass's counts."""

    def __init__(self, calls: Calls, command: RenderPass) -> None:
        self._calls, self._command = calls, command
        self._lots: dict[int, Counts] = defaultdict(lambda: np.zeros(len(Lot), np.int64))
        self._fates: dict[int, Counts] = defaultdict(lambda: np.zeros(_CHANGED + 1, np.int64))

    def hear(self, heard: Heard) -> None:
        counts = self._lots if heard.event == Event.PRIMITIVES else self._fates
        counts[self._calls.draw(heard.call)] += heard.words.sum(axis=0)

    def summaries(self) -> Iterator[DrawSummary]:
        rows = self._calls.run.calls
        for draw, call in zip(*np.unique(rows["position"], return_index=True), strict=True):
            lots, fates, stages = self._lots[draw], self._fates[draw], self._calls.stages(call)
            state = self._calls.run.states[rows["state"][call]]
            assert isinstance(state, DrawState)
            names = [self._calls.draw_label(draw), *dict.fromkeys(stage.name for stage in stages)]
            clipped, rasterized = int(lots[list(_CLIPPED)].sum()), int(lots[Lot.RASTERIZED])
            cause = self._cause(state, rows[call], lots, fates)
            yield DrawSummary(
                pass_name=self._calls.pass_name(),
                draw=int(draw),
                name=" ".join(filter(None, names)),
                primitives=int(lots.sum()),
                clipped=clipped,
                culled=int(lots.sum()) - clipped - rasterized,
                rasterized=rasterized,
                rejected=int(fates[: Fate.WRITTEN].sum()),
                written=int(fates[Fate.WRITTEN]),
                cause=cause,
                advice=cause and ADVICE[cause].format(**_settings(state.pipeline.state)),
            )

    def _cause(self, state: DrawState, call: Any, lots: Counts, fates: Counts) -> str | None:
        fixed, colors = state.pipeline.state, self._command.colors
        if fixed.rasterizer_discard:
            return "rasterizer_discard"
        if fates[_CHANGED] or (fates[Fate.WRITTEN] and not any(colors)):
            return None
        if fates[Fate.WRITTEN]:
            last = state.stages[-1].stage
            slots = last.outputs.slots if last.model == ExecutionModel.Fragment else ()
            written = [i for i in {s.location for s in slots} if i < len(colors) and colors[i]]
            states = [*fixed.colors, *[ColorState()] * len(colors)]
            if not written:
                return "no_output"
            return "unchanged" if any(states[i].write_mask for i in written) else "write_mask"
        if fates.any():
            return _REJECTED[max(_REJECTED, key=lambda fate: fates[fate])]
        given = filter(None, (*colors, self._command.depth, self._command.stencil))
        samples = max((each.view.samples for each in given), default=self._command.samples)
        if lots[Lot.RASTERIZED] and not fixed.sample_mask % (1 << samples):
            return "sample_mask"
        (x, y, width, height), scissor = call["viewport"][:4], call["scissor"]
        low, high = (pick([x, y], [x + width, y + height]) for pick in (np.minimum, np.maximum))
        is_scissored = (scissor[:2] > low).any() or (scissor[:2] + scissor[2:] < high).any()
        return _lost_primitives(lots, bool(is_scissored))


def _settings(state: PipelineState) -> dict[str, str]:
    names = ("cull_mode", "front_face", "depth_compare")
    return {name: str(getattr(state, name).name).lower() for name in names}
