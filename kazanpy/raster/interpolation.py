"""The values of a triangle's varyings at each lane's fragment."""

from collections.abc import Sequence

from kazanpy.jit.control import call, counting
from kazanpy.jit.kinds import F32, I32, LANES, PTR
from kazanpy.jit.memory import Pointer, Record, spill
from kazanpy.jit.ops import fma
from kazanpy.jit.value import Value, constant
from kazanpy.raster.frame import Worker
from kazanpy.raster.records import CORNERS, TRIANGLE
from kazanpy.raster.sample_tests import SampleTests
from kazanpy.raster.screen import Corner, Plane, Triangle
from kazanpy.raster.varyings import Varyings, Word
from kazanpy.spirv.interface import Interpolation

LOAD_CORNERS = (PTR, PTR, I32)


def load_corners(worker_pointer: Pointer, serials: Pointer, rows: Value) -> None:
    """A kernel: gives each lane the vertices and the planes of its own pending triangle.

    Nothing is set up for a triangle until one of its fragments is shaded, and the fragment kernel
    reads the same vectors whether its lanes share a triangle or not.
    """
    worker = Worker(worker_pointer)
    own, gather_rows = worker.own, worker.frame.gather_rows
    offsets = spill((serials.load(I32, LANES) - own.first_pending) * TRIANGLE.itemsize)
    call(gather_rows, own.pending.pointer, offsets.pointer, 1, own.triangles.pointer)
    with counting(0, CORNERS, once=True) as corner:
        call(gather_rows, worker.arena, own.triangles.at(corner), rows, own.corners.at(corner))
    triangle = Triangle([_corner(worker, corner) for corner in range(CORNERS)])
    planes = [*triangle.origin, *triangle.weights[0], *triangle.weights[1], *triangle.depth()]
    for position, value in enumerate(planes):
        own.planes[position] = value


def _corner(worker: Worker, corner: int) -> Corner:
    return Corner.of([worker.own.corners[corner][0][column].vector() for column in range(4)])


class Interpolator:
    """At one point of each lane's pixel, after `load_corners`."""

    def __init__(self, worker: Worker, varyings: Varyings, x: Value, y: Value) -> None:
        self._own, self._varyings = worker.own, varyings
        origin_x, origin_y, *slopes = (worker.own.planes[i].vector() for i in range(8))
        dx, dy = x - origin_x, y - origin_y
        corners = [_corner(worker, corner) for corner in range(CORNERS)]
        linear = [Plane(*slopes[i : i + 2]).at(dx, dy) for i in (0, 2)]
        self._offset, self._slope = (dx, dy), Plane(*slopes[4:])
        self._depths = [corner.z for corner in corners]
        self.reciprocal_w = _mix([corner.reciprocal_w for corner in corners], linear)
        w = 1.0 / self.reciprocal_w
        perspective = [b * c.reciprocal_w * w for b, c in zip(linear, corners[1:], strict=True)]
        self._weights = {
            Interpolation.PERSPECTIVE: perspective,
            Interpolation.NO_PERSPECTIVE: linear,
        }

    def depth(self, tests: SampleTests, dynamic: Record) -> Value:
        """Exactly what `coverage` finds there."""
        first = self._depths[0] + tests.bias(dynamic, self._slope, self._depths)
        return self._slope.at(*self._offset, first)

    def word(self, word: Word) -> Value:
        """Zero if no stage wrote it."""
        if word not in self._varyings.places:
            return constant(F32, 0.0)
        row, column, kind = self._varyings.places[word]
        values: list[Value] = [self._own.corners[c][row][column].vector() for c in range(CORNERS)]
        return values[0] if kind is Interpolation.FLAT else _mix(values, self._weights[kind])


def _mix(values: Sequence[Value], weights: Sequence[Value]) -> Value:
    """In differences, so that a value that all corners share comes out exactly."""
    first, second, third = values
    return fma(weights[1], third - first, fma(weights[0], second - first, first))
