"""Cube maps: from a direction to a place on a face, and from one face over an edge to the next."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from kazanpy.jit.graph.program import lane_count
from kazanpy.jit.graph.value import Value, broadcast
from kazanpy.jit.language.control import subroutine
from kazanpy.jit.language.lanes import quad_lane
from kazanpy.jit.language.memory import Array, table
from kazanpy.jit.language.ops import absolute, below, clamp, fma, select
from kazanpy.texel.access.lookup import Lookup

_FACES = (  # the directions of s, of t and of the face itself; 1, 2 and 3 are x, y and z
    (-3, -2, 1),
    (3, -2, -1),
    (1, 3, 2),
    (1, -3, -2),
    (1, -2, 3),
    (-1, -2, -3),
)
_UNDER_ONE = 1 - 2.0**-24
"""Times any size, it is still under that size."""


def on_face(coordinate: Value) -> Value:
    return clamp(coordinate, 0.0, _UNDER_ONE)


def project(lookup: Lookup) -> tuple[Lookup, Value]:
    """The same look-up in a face's own coordinates, and that face."""
    direction = lookup.coordinates[:3]
    x, y, z = map(absolute, direction)
    along_z, along_y = (z >= x) & (z >= y), y >= x

    def major(of_x: Value | int, of_y: Value | int, of_z: Value | int) -> Value:
        return select(along_z, of_z, select(along_y, of_y, of_x))

    negative = major(*direction) < 0.0
    sign = select(negative, -1.0, 1.0)

    def turned(x: Value, y: Value, z: Value) -> tuple[Value, Value, Value]:
        """In the axes of _FACES."""
        return major(-z * sign, x, x * sign), major(-y, z * sign, -y), major(x, y, z) * sign

    *across, distance = turned(*direction)
    inverse = 1.0 / distance
    ratios = [each * inverse for each in across]

    def projected(change: Sequence[Value]) -> list[Value]:
        *sideways, outwards = turned(*change[:3])
        pairs = zip(sideways, ratios, strict=True)
        return [(each - ratio * outwards) * (0.5 * inverse) for each, ratio in pairs]

    # Differences are those of the direction, since the lanes of a quad may be on different faces.
    # They are fine ones, as in lavapipe, so that pictures agree.
    with_x, with_y = lookup.gradients or (
        [quad_lane(x, (1, 1, 3, 3)) - quad_lane(x, (0, 0, 2, 2)) for x in direction],
        [quad_lane(x, (2, 3, 2, 3)) - quad_lane(x, (0, 1, 0, 1)) for x in direction],
    )
    flat = replace(
        lookup,
        coordinates=[*(fma(ratio, 0.5, 0.5) for ratio in ratios), *lookup.coordinates[3:]],
        gradients=(projected(with_x), projected(with_y)),
        offset=None,
    )
    return flat, major(0, 2, 4) + select(negative, 1, 0)


@cache
def _neighbours() -> bytes:
    """For each face's left, right, top and bottom edge: the face beyond it times 8, plus the edge
    that it is there times 2, plus 1 if it runs the other way."""
    entries = []
    for s, t, normal in _FACES:
        for outwards, along in ((-s, t), (s, t), (-t, s), (t, s)):
            face = [each[2] for each in _FACES].index(outwards)
            its_s, its_t, _ = _FACES[face]
            edge = (-its_s, its_s, -its_t, its_t).index(normal)
            entries.append(8 * face + 2 * edge + (-along in (its_s, its_t)))
    return np.array(entries, np.int32).tobytes()


def _cross(x: Value, y: Value, face: Value, size: Value) -> list[Value]:
    sideways, inside, last = ~below(x, size), below(x, size) & below(y, size), size - 1
    edge = select(sideways, select(x < 0, 0, 1), select(y < 0, 2, 3))
    entry = Array(table(_neighbours()), np.int32)[4 * face + edge]
    along = clamp(select(sideways, y, x), 0, last)
    along = select(entry & 1 == 0, along, last - along)
    across, upright = select(entry & 2 == 0, 0, last), entry & 4 == 0
    beyond = select(upright, across, along), select(upright, along, across), entry >> 3
    return [select(inside, *choice) for choice in zip((x, y, face), beyond, strict=True)]


def across_edge(x: Value, y: Value, face: Value, size: Value) -> list[Value]:
    """The x, y and face of a texel that may lie just off its face. Past a corner, where there is
    no texel, it is one of the three that meet there."""
    return subroutine(_cross, *(broadcast(each, lane_count()) for each in (x, y, face, size)))
