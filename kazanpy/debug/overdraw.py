"""Finds the draws that later ones paint over."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from kazanpy.device.commands import RenderPass
from kazanpy.device.instruments.listening import Call, Heard
from kazanpy.jit.graph.kinds import LANES
from kazanpy.raster.state.pipeline import ColorComponent, ColorState
from kazanpy.spirv.grammar import ExecutionModel, Op


class Paint(NamedTuple):
    """What a draw does to the colour attachments, by their numbers."""

    masks: dict[int, ColorComponent]
    """The write masks of those that an output goes to."""
    opaque: set[int]
    """Those in which nothing is left of what it draws over."""

    @staticmethod
    def of(call: Call, command: RenderPass) -> "Paint":
        last, fixed, colors = call.stages[-1], call.state, command.colors
        slots = last.outputs.slots if last.model == ExecutionModel.Fragment else ()
        states = [*fixed.colors, *[ColorState()] * len(colors)]
        written = {i: states[i] for s in slots if (i := s.location) < len(colors) and colors[i]}
        reads_back = fixed.logic_op is not None or Op.ImageRead in last.opcodes
        opaque = {i for i, each in written.items() if each == ColorState() and not reads_back}
        return Paint({i: each.write_mask for i, each in written.items()}, opaque)


class Overdraw:
    def __init__(self) -> None:
        self._tiles: dict[tuple[int, ...], dict[int, int]] = defaultdict(lambda: defaultdict(int))
        """For each tile and draw, a bit for each sample written."""

    def hear(self, draw: int, heard: Heard) -> None:
        tiles, maps = (
            heard.identities[::LANES],
            heard.words.reshape(-1, LANES * heard.words.shape[1]),
        )
        for tile, bits in zip(tiles.tolist(), maps, strict=True):
            self._tiles[tuple(tile)][draw] |= int.from_bytes(bits.tobytes())

    def hidden(self, paints: Mapping[int, Paint]) -> dict[int, int]:
        """Those of which no sample is left, each with the last draw over some part of it."""
        showing: set[int] = set()
        under: dict[int, int] = {}
        for tile in self._tiles.values():
            covered: dict[int, int] = defaultdict(int)
            above: list[int] = []
            for draw, bits in sorted(tile.items(), reverse=True):
                masks, opaque = paints[draw]
                if any(bits & ~covered[index] for index, mask in masks.items() if mask):
                    showing.add(draw)
                elif draw not in showing:
                    last = next((other for other in above if tile[other] & bits), -1)
                    under[draw] = max(under.get(draw, -1), last)
                for index in opaque:
                    covered[index] |= bits
                above += [draw] * bool(opaque)
        return {draw: last for draw, last in under.items() if draw not in showing and last >= 0}
