"""The operands of a sampling instruction, and how a view's shape divides them."""

from collections.abc import Sequence
from dataclasses import dataclass

from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.lanes import quad_lane
from kazanpy.texel.descriptors.views import ViewState, ViewType

SHAPES = {  # filtered axes, and whether a layer follows them
    ViewType.D1: (1, False),
    ViewType.D2: (2, False),
    ViewType.D3: (3, False),
    ViewType.CUBE: (2, False),
    ViewType.D1_ARRAY: (1, True),
    ViewType.D2_ARRAY: (2, True),
    ViewType.CUBE_ARRAY: (2, True),
}


@dataclass(frozen=True, eq=False)
class Lookup:
    """The operands of one sampling instruction. With neither `lod` nor `gradients`, derivatives
    are taken across each quad of lanes: (0, 0), (1, 0), (0, 1), (1, 1)."""

    coordinates: Sequence[Value]
    """Normalised (a direction, for a cube), then the layer of an array. Any more are ignored."""
    lod: Value | None = None
    bias: Value | None = None
    gradients: tuple[Sequence[Value], Sequence[Value]] | None = None
    """Of the coordinates, along x and along y."""
    offset: Sequence[Value] | None = None
    """In whole texels."""
    reference: Value | None = None
    """To compare with depth, by the sampler's `compare`, or LESS_OR_EQUAL if it has none."""
    min_lod: Value | None = None

    @property
    def uniform(self) -> bool:
        along_x, along_y = self.gradients or ((), ())
        operands = [*self.coordinates, *along_x, *along_y, *(self.offset or ())]
        optional = [self.lod, self.bias, self.reference, self.min_lod]
        return all(value is None or value.uniform for value in operands + optional)

    def changes(self, count: int) -> tuple[Sequence[Value], Sequence[Value]]:
        """The gradients of the first coordinates, whether they are given or not."""
        if self.gradients:
            return self.gradients[0][:count], self.gradients[1][:count]
        both = [x - quad_lane(x, [0] * 4) for x in self.coordinates[:count]]
        return [quad_lane(x, [1] * 4) for x in both], [quad_lane(x, [2] * 4) for x in both]


def split(view: ViewState, coordinates: Sequence[Value]) -> tuple[Sequence[Value], Value | None]:
    """The coordinates along the axes, and the layer."""
    count, arrayed = SHAPES[view.type]
    return coordinates[:count], coordinates[count] if arrayed and len(coordinates) > count else None
