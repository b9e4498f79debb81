"""From clip space to the screen, and the arithmetic of a triangle there."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from kazanpy.jit.graph.kinds import F32
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.memory import Record
from kazanpy.jit.language.ops import (
    bitcast,
    clamp,
    fma,
    maximum,
    minimum,
    round_to_int_unchecked,
    select,
    to_bits,
    to_float,
)
from kazanpy.raster.state.records import SUBPIXEL_BITS

PIXEL = 1 << SUBPIXEL_BITS

GUARD_BAND = (-7680.0, 24064.0)
"""Triangles are clipped to this range of pixels, not to the viewport. It holds the largest target,
and the difference of two coordinates in it fits in 23 bits, so a float holds that exactly, even
after the widest line or point has been spread round them."""

NOT_FINITE = 1 << 30
"""An outcode. Triangles with such a vertex are dropped."""

LEAST_W = 2.0**-100


def plane_distances(position: Sequence[Value], viewport: Record) -> list[Value]:
    """How far a clip position is inside each clipping plane, in its own precision."""
    *across, z, w = position
    clips = viewport.clips_depth != 0
    near = fma(w, -to_float(viewport.near_plane, w.kind), z)
    distances = [w - LEAST_W, select(clips, near, 0.0), select(clips, w - z, 0.0)]
    for axis, value in enumerate(across):
        scaled = value * to_float(viewport.scale[axis], w.kind)
        low, high = (to_float(viewport.offset[axis] - edge, w.kind) for edge in GUARD_BAND)
        distances += [scaled + low * w, -(scaled + high * w)]
    return distances


def project(position: Sequence[Value], viewport: Record) -> list[Value]:
    """x and y in subpixels as I32, depth, and 1/w."""
    reciprocal = 1.0 / position[3]
    # Dividing makes z = w land exactly on the far plane.
    normalised = [position[0] * reciprocal, position[1] * reciprocal, position[2] / position[3]]
    x, y, z = (
        fma(to_float(value), viewport.scale[axis], viewport.offset[axis])
        for axis, value in enumerate(normalised)
    )
    snapped = [round_to_int_unchecked(clamp(each, *GUARD_BAND) * PIXEL) for each in (x, y)]
    return [*snapped, z, to_float(reciprocal)]


def is_finite(position: Sequence[Value]) -> Value:
    return reduce(maximum, [to_bits(each) & 0x7FFFFFFF for each in position]) < 0x7F800000


def screen_row(
    position: Sequence[Value], viewport: Record, own_planes: Sequence[Value]
) -> list[Value]:
    """Row 0 of a vertex. Outside any plane, 1/w is -1 and x is the outcode: a bit for each.
    `own_planes` are the shader's clip and cull distances."""
    distances = [*plane_distances(position, viewport), *own_planes]
    bits = [select(distance >= 0.0, 0, 1 << plane) for plane, distance in enumerate(distances)]
    outcode = reduce(operator.or_, bits) | select(is_finite(position), 0, NOT_FINITE)
    x, y, z, reciprocal = project(position, viewport)
    inside = outcode == 0
    return [select(inside, x, outcode), y, z, select(inside, reciprocal, -1.0)]


class Corner(NamedTuple):
    """Row 0 of a vertex."""

    x: Value
    y: Value
    z: Value
    reciprocal_w: Value

    @staticmethod
    def of(words: Sequence[Value]) -> "Corner":
        x, y, z, w = words
        return Corner(to_bits(x), to_bits(y), bitcast(z, F32), bitcast(w, F32))


class Plane(NamedTuple):
    """How much a value changes for each pixel along x and along y."""

    along_x: Value
    along_y: Value

    def at(self, dx: Value, dy: Value, origin: Value | None = None) -> Value:
        """At an offset from corner 0. Offsets are exact, so precision is the same everywhere."""
        rest = self.along_y * dy if origin is None else fma(self.along_y, dy, origin)
        return fma(self.along_x, dx, rest)


class Triangle:
    def __init__(self, corners: Sequence[Corner]) -> None:
        self.corners = first, *others = corners
        self.origin = [to_float(each) / PIXEL for each in (first.x, first.y)]
        (x1, y1), (x2, y2) = (
            (to_float(other.x - first.x) / PIXEL, to_float(other.y - first.y) / PIXEL)
            for other in others
        )
        # Kahan's difference of products: within 2 ulp, and never of the wrong sign.
        product = x2 * y1
        self.area = fma(x1, y2, -product) - fma(x2, y1, -product)
        """Twice the area. With y down, it is positive if the corners run clockwise."""
        scale = 1.0 / self.area
        self.weights = Plane(y2 * scale, -x2 * scale), Plane(-y1 * scale, x1 * scale)
        """The barycentric weights of corners 1 and 2."""

    def depth(self) -> Plane:
        return self.plane([corner.z for corner in self.corners])

    def plane(self, values: Sequence[Value]) -> Plane:
        """Through a value at each corner."""
        rises = [value - values[0] for value in values[1:]]
        return Plane(*(fma(a, rises[0], b * rises[1]) for a, b in zip(*self.weights, strict=True)))

    def bounds(self, viewport: Record, reach: int) -> tuple[list[Value], list[Value]]:
        """The first and last pixel, in x and y, that may be drawn and may have a sample in the
        triangle. Samples lie up to `reach` subpixels from the pixel's centre."""
        low, high = [], []
        for axis in range(2):
            values = [corner[axis] for corner in self.corners]
            least, most = reduce(minimum, values), reduce(maximum, values)
            first = least + (PIXEL // 2 - 1 - reach) >> SUBPIXEL_BITS
            low.append(maximum(first, viewport.low[axis]))
            high.append(minimum(most + (reach - PIXEL // 2) >> SUBPIXEL_BITS, viewport.high[axis]))
        return low, high
