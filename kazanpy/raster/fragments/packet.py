"""The fragments that share the lanes for one run of the fragment shader."""

from collections.abc import Sequence

from kazanpy.jit.graph.kinds import I32, LANES
from kazanpy.jit.graph.value import Value, broadcast, constant
from kazanpy.jit.language.control import block, either, when
from kazanpy.jit.language.lanes import LANE
from kazanpy.jit.language.memory import Pointer, Record
from kazanpy.jit.language.ops import select
from kazanpy.raster.state.samples import LANE_X, LANE_Y
from kazanpy.raster.tiles.pending import Packing


class Packet:
    """A whole block, or 16 loose fragments."""

    def __init__(
        self, own: Record, tile: Pointer, packing: Packing, index: Value, whole: Value, loose: Value
    ) -> None:
        self._whole = index < whole
        number, first = (
            select(self._whole, index, 0),
            select(self._whole, 0, (index - whole) * LANES),
        )
        self._block: Value = own.whole_blocks[number]
        self._pixels: Value = own.loose_pixels.vector(first)
        listed = tile + self._block * 64 if packing.simple else own.whole_serials.at(number * LANES)
        self.serials = Pointer(
            select(self._whole, listed.address, own.loose_serials.at(first).address)
        )
        self.running = LANE < select(self._whole, LANES, loose - first)
        one = constant(I32, 1)

        def of_block() -> list[Value]:
            x, y = (self._block & 15) * 4 + LANE_X, (self._block >> 4) * 4 + LANE_Y
            return [x, y, one if packing.simple else own.whole_coverage.vector(number * LANES)]

        def of_pixels() -> list[Value]:
            pixel = self._pixels  # in bits: y5-2, x5-2, y1, x1, y0, x0
            x = pixel >> 2 & 60 | pixel >> 1 & 2 | pixel & 1
            y = pixel >> 6 & 60 | pixel >> 2 & 2 | pixel >> 1 & 1
            coverage = one if packing.simple else own.loose_coverage.vector(first)
            return [x, y, select(self.running, coverage, 0)]

        x, y, self.coverage = either(self._whole, of_block, of_pixels)
        """A bit for each of the fragment's samples. A helper has none."""
        self.rasterized = self.coverage
        """It keeps any samples that the fragment kernel's own tests take from `coverage`."""
        self.x: Value = x + own.origin[0]
        self.y: Value = y + own.origin[1]

    def load(self, planes: Sequence[Pointer]) -> list[Value]:
        return either(
            self._whole,
            lambda: [(plane + self._block * 64).load(I32, LANES) for plane in planes],
            lambda: [(plane + self._pixels * 4).load(I32) for plane in planes],
        )

    def update(
        self, planes: Sequence[Pointer], words: Sequence[Value], lanes: Value, merged: bool = True
    ) -> None:
        """Stores the words of some lanes. `merged` says that a whole block needs no mask."""
        with block() as done:
            with when(self._whole):
                for plane, word in zip(planes, words, strict=True):
                    at = plane + self._block * 64
                    kept = word if merged else select(lanes, word, at.load(I32, LANES))
                    at.store(broadcast(kept, LANES))
                done.leave()
            for plane, word in zip(planes, words, strict=True):
                (plane + self._pixels * 4).store(word, lanes)
