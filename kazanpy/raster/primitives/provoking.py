"""Brings a triangle's provoking vertex to the front, where all later kernels look for it."""

from kazanpy.jit.graph.kinds import LANES
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import counting
from kazanpy.jit.language.memory import Pointer, Record
from kazanpy.raster.shaders.arrayed_variables import pass_on
from kazanpy.raster.state.frame import Worker, draw_at, program_of
from kazanpy.raster.state.records import CORNERS, PRIMITIVES


def turn_triangles(
    worker_pointer: Pointer, draw_pointer: Pointer, list_pointer: Pointer, count: Value
) -> None:
    """A kernel: makes the last corner of each the first, which keeps its winding."""
    draw, triangles = draw_at(draw_pointer), Record(list_pointer, PRIMITIVES)
    with counting(0, count, LANES) as first:
        corners = [triangles.corners[corner].vector(first) for corner in range(CORNERS)]
        for corner in range(CORNERS):
            triangles.corners[corner][first] = corners[corner - 1]
    pass_on(Worker(worker_pointer), draw, program_of(draw).after_turning, triangles, count)
