"""Differences within a 2x2 quad, whose four lanes are (0, 0), (1, 0), (0, 1) and (1, 1).

Plain and coarse derivatives are the fine ones. Vulkan allows it, they cost the same here, and
lavapipe does likewise.
"""

from collections.abc import Sequence

from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.lanes import quad_lane
from kazanpy.jit.language.ops import absolute
from kazanpy.shader.floats import Rule, componentwise
from kazanpy.spirv.grammar import Op


def _difference(x: Value, ahead: Sequence[int], behind: Sequence[int]) -> Value:
    return constant(x.kind, 0.0) if x.uniform else quad_lane(x, ahead) - quad_lane(x, behind)


def along_x(x: Value) -> Value:
    return _difference(x, (1, 1, 3, 3), (0, 0, 2, 2))


def along_y(x: Value) -> Value:
    return _difference(x, (2, 3, 2, 3), (0, 1, 0, 1))


def _width(x: Value) -> Value:
    return absolute(along_x(x)) + absolute(along_y(x))


DERIVATIVES: dict[Op, Rule] = {
    **dict.fromkeys((Op.DPdx, Op.DPdxFine, Op.DPdxCoarse), componentwise(along_x)),
    **dict.fromkeys((Op.DPdy, Op.DPdyFine, Op.DPdyCoarse), componentwise(along_y)),
    **dict.fromkeys((Op.Fwidth, Op.FwidthFine, Op.FwidthCoarse), componentwise(_width)),
}
