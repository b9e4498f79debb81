"""Rejects whole triangles that lie behind all that a tile holds where they are.

A tile is 4x4 *cells*, each with a bound on its depths. A bound is found when a draw first needs
it. That draw can only bring depths nearer, so it holds until the draw ends.
"""

import operator
from collections.abc import Sequence
from functools import reduce

from kazanpy.jit.graph.kinds import I32, LANES
from kazanpy.jit.graph.value import FALSE, Value
from kazanpy.jit.language import lanes
from kazanpy.jit.language.control import Var, counting
from kazanpy.jit.language.memory import Record
from kazanpy.jit.language.ops import maximum, minimum, select
from kazanpy.raster.state.records import PLANE, TILE
from kazanpy.raster.state.sample_tests import SampleTests, depth_word
from kazanpy.raster.state.targets import Targets
from kazanpy.texel.descriptors.state import CompareOp
from kazanpy.texel.sampling.filtering import COMPARISONS

_FURTHEST = {
    CompareOp.LESS: maximum,
    CompareOp.LESS_OR_EQUAL: maximum,
    CompareOp.GREATER: minimum,
    CompareOp.GREATER_OR_EQUAL: minimum,
}


def may_show(
    tests: SampleTests,
    targets: Targets,
    own: Record,
    live: Value,
    box: tuple[Sequence[Value], Sequence[Value]],
    depths: Sequence[Value],
) -> Value:
    """Those of the live triangles that may pass the depth test. `box` is the first and the last
    pixel that each may cover in the tile, and `depths` its least and its greatest."""
    format, test = targets.depth, tests.depth
    if not format or not test or test.compare not in _FURTHEST or tests.writes_stencil:
        return live
    furthest = _FURTHEST[test.compare]

    def in_order(word: Value) -> Value:
        return select(word < 0, -(word & 0x7FFFFFFF), word) if test.signed else word

    nearest = in_order(depth_word(format, depths[furthest is minimum]))
    (left, top), (right, bottom) = ([each >> 4 for each in corner] for corner in box)
    rows = (16 << 4 * bottom) - (1 << 4 * top) & 0x1111
    cells = select(live, ((2 << right) - (1 << left)) * rows, 0)
    wanted = lanes.reduce(cells, operator.or_)
    with lanes.each_bit(wanted & ~own.bounded_cells) as cell:
        start = targets.depth_plane(own.tile) + (cell >> 2) * (16 * TILE * 4) + (cell & 3) * 256
        used = (1 << format.channels[0].bits) - 1
        bound = Var(in_order(start.load(I32, LANES) & used))
        with counting(0, 4 * targets.samples, once=True) as turn:
            row = start + (turn >> 2) * PLANE + (turn & 3) * (4 * TILE * 4)
            words = [(row + offset).load(I32, LANES) & used for offset in range(0, 256, 64)]
            bound.value = reduce(furthest, map(in_order, words), bound.value)
        own.cell_bounds[cell] = lanes.reduce(bound.value, furthest)
    own.bounded_cells |= wanted
    shows = Var(FALSE, LANES)
    with lanes.each_bit(wanted) as cell:
        passes = COMPARISONS[test.compare](nearest, own.cell_bounds[cell])
        shows.value |= passes & (cells & 1 << cell != 0)
    return shows.value
