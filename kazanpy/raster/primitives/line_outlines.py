"""The parallelogram that stands for a line, in each mode of rasterization."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kazanpy.jit.graph.kinds import F64, I32
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.ops import (
    absolute,
    floor,
    fma,
    maximum,
    minimum,
    resize,
    round_to_int_unchecked,
    select,
    sqrt,
    to_float,
)
from kazanpy.raster.state.pipeline import LineMode
from kazanpy.raster.state.records import SUBPIXEL_BITS
from kazanpy.raster.state.screen import PIXEL

Point = Sequence[Value]
"""x and y, in subpixels."""

_HALF = PIXEL // 2


class Outline(NamedTuple):
    ends: Sequence[Point]
    across: Point
    """From the middle of an end to a corner."""
    length: Value
    """In pixels: how far the stipple counter goes."""
    shares: Sequence[Value] = ()
    """Where the ends are, if not at the line's own, which count as 0 and 1."""
    margin: float = 0.0
    """The pixels that have been added all round."""


def _rectangle(start: Point, end: Point, width: Value) -> Outline:
    dx, dy = (to_float(b - a) for a, b in zip(start, end, strict=True))
    length = sqrt(fma(dx, dx, dy * dy))
    scale = width * (PIXEL / 2) / maximum(length, 1.0)
    across = [round_to_int_unchecked(each * scale) for each in (-dy, dx)]
    return Outline([start, end], across, length / PIXEL)


def _smooth(start: Point, end: Point, width: Value) -> Outline:
    """Half a pixel larger all round, to take in the centres of pixels that it partly covers."""
    wider = _rectangle(start, end, width + 1.0)
    share = 0.5 / maximum(wider.length, 1 / PIXEL)
    steps = [
        round_to_int_unchecked(to_float(b - a) * share) for a, b in zip(start, end, strict=True)
    ]
    ends = [
        [at + sign * step for at, step in zip(point, steps, strict=True)]
        for point, sign in ((start, -1), (end, 1))
    ]
    return wider._replace(ends=ends, shares=[-share, 1.0 + share], margin=0.5)


def _next_border(point: Point, x_major: Value, forwards: Value) -> Value:
    """Along the major axis: the border before the first pixel whose diamond a line from this point
    would leave. A point on a diamond's edge counts as a little to the left, and less upwards."""
    cells = [each - 1 >> SUBPIXEL_BITS for each in point]
    x, y = (each - cell * PIXEL - _HALF for each, cell in zip(point, cells, strict=True))
    in_diamond = absolute(x) + absolute(y) < _HALF + resize(x > 0, I32)
    is_after = select(in_diamond, ~forwards, select(x_major, x, y) > 0)
    return (select(x_major, *cells) + resize(is_after, I32)) * PIXEL


def _bresenham(start: Point, end: Point, width: Value) -> Outline:
    """The line leaves a diamond in each column between two borders, and that diamond's centre is
    within half a pixel of it. Where two tie, the top-left rule chooses as the perturbation does."""
    dx, dy = (b - a for a, b in zip(start, end, strict=True))
    x_major = absolute(dx) >= absolute(dy)
    major, minor = select(x_major, dx, dy), select(x_major, dy, dx)
    first, last = (_next_border(point, x_major, major > 0) for point in (start, end))
    last = select(major > 0, maximum(first, last), minimum(first, last))
    run, ends, shares = to_float(select(major == 0, 1, major), F64), [], []
    for border in (first, last):
        share = to_float(border - select(x_major, *start), F64) / run
        rise = round_to_int_unchecked(to_float(floor(share * to_float(minor, F64) + 0.5)))
        x, y = select(x_major, border, start[0] + rise), select(x_major, start[1] + rise, border)
        ends.append([x, y])
        shares.append(to_float(share))
    half = round_to_int_unchecked(maximum(floor(width + 0.5), 1.0)) * _HALF
    across = [select(x_major, 0, half), select(x_major, half, 0)]
    return Outline(ends, across, to_float(absolute(last - first)) / PIXEL, shares)


OUTLINES: dict[LineMode, Callable[[Point, Point, Value], Outline]] = {
    LineMode.DEFAULT: _rectangle,
    LineMode.RECTANGULAR: _rectangle,
    LineMode.BRESENHAM: _bresenham,
    LineMode.RECTANGULAR_SMOOTH: _smooth,
}
