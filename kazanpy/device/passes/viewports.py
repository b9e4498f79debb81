"""The state that is data, as the rasterizer reads it."""

import math
from collections.abc import Sequence

from kazanpy.device.executor.native import Executor
from kazanpy.device.passes.variants import VARIANT
from kazanpy.device.physical.limits import VIEWPORT_BOUNDS
from kazanpy.device.stream.state import DATA, FACES
from kazanpy.jit.graph.kinds import F64, PTR
from kazanpy.jit.graph.value import TRUE, Value
from kazanpy.jit.language.control import counting, when
from kazanpy.jit.language.memory import Pointer, Record
from kazanpy.jit.language.ops import (
    below,
    ceil,
    clamp,
    is_finite,
    maximum,
    minimum,
    select,
    to_float,
    to_int_unchecked,
)
from kazanpy.jit.language.records import offset_of
from kazanpy.jit.native.routines import family
from kazanpy.jit.running.kernel import rarely_run
from kazanpy.raster.state.pipeline import StencilValues, Viewport
from kazanpy.raster.state.records import DYNAMIC, MAX_VIEWPORTS, VIEWPORT

_SHOWN = f"Viewport({', '.join(f'{name}={{:g}}' for name in Viewport._fields)})"


def _viewport(
    queue: Executor, variant: Record, given: Record, scissor: Record, out: Record
) -> None:
    """In doubles, where sums of singles are exact enough to round only once."""
    values, (least, most) = [getattr(given, name) for name in Viewport._fields], VIEWPORT_BOUNDS
    x, y, width, height = (to_float(value, F64) for value in values[:4])
    inside, confined = TRUE, variant.draws_points == 0
    for axis, (start, size) in enumerate(((x, width), (y, height))):
        ends = start, start + size
        for end in ends:
            inside &= (end >= float(least)) & (end <= float(most))
        out.scale[axis], out.offset[axis] = to_float(size * 0.5), to_float(start + size * 0.5)
        # Triangles are not clipped to the viewport, so it limits the pixels, by their centres.
        # That cuts wide lines too. Only points may reach past it, by half their size.
        low, high = (ceil(pick(*ends) - 0.5) for pick in (minimum, maximum))
        left = to_float(scissor.offset[axis], F64)
        right = left + to_float(scissor.extent[axis], F64, signed=False)
        first = maximum(select(confined, low, float(least)), left)
        end = minimum(select(confined, high, float(most)), right)
        out.low[axis] = maximum(
            to_int_unchecked(minimum(first, float(most))), queue.render_pass.low[axis]
        )
        out.high[axis] = (
            minimum(to_int_unchecked(maximum(end, 0.0)), queue.render_pass.end[axis]) - 1
        )
    queue.require(inside, f"{_SHOWN} must lie between {least} and {most}.", *values)
    _depths(queue, variant, values, out)


def _depths(queue: Executor, variant: Record, viewport: Sequence[Value], out: Record) -> None:
    state, (near, far) = queue.own.state, (to_float(value, F64) for value in viewport[4:])
    is_free, clamps = variant.unrestricted_depth != 0, variant.clamps_depth != 0
    fits = (near >= 0.0) & (near <= 1.0) & (far >= 0.0) & (far <= 1.0)
    fits |= is_free & is_finite(near) & is_finite(far)
    queue.require(fits, f"the depths of {_SHOWN} must lie between 0 and 1.", *viewport)
    as_opengl = state.negative_one_to_one != 0
    out.scale[2] = to_float(select(as_opengl, (far - near) * 0.5, far - near))
    out.offset[2] = to_float(select(as_opengl, (far + near) * 0.5, near))
    out.near_plane = to_float(select(as_opengl, -1, 0))
    for end, (pick, limit) in enumerate(((minimum, -math.inf), (maximum, math.inf))):
        own = select(
            state.depth_clamp_mode != 0, state.depth_clamp_range[end], to_float(pick(near, far))
        )
        bound = select(clamps, own + 0.0, limit)
        out.depth_range[end] = select(is_free, bound, clamp(bound, 0.0, 1.0))
    out.clips_depth = variant.clips_depth


@family((PTR,))
@rarely_run
def describe_dynamic(pointer: Pointer) -> None:
    """Gives the next draw a DYNAMIC record. It ends after the first viewport, unless the draw can
    choose another. Those past the count are the first again."""
    queue = Executor(pointer)
    state, draw = queue.own.state, queue.own.next_draw
    variant, given = Record(draw.variant, VARIANT), state.viewport_count
    count = select(variant.chooses_viewports != 0, MAX_VIEWPORTS, 1)
    size = offset_of(DYNAMIC, "viewports") + count * VIEWPORT.itemsize
    dynamic = Record(queue.scratch(size), DYNAMIC)
    dynamic.pointer.fill(0, size)
    draw.dynamic = dynamic.pointer
    for row in DATA:
        if row.name in (DYNAMIC.names or ()) and row.name != "viewports":
            dynamic.at(row.name).copy_from(state.at(row.name), DYNAMIC[row.name].itemsize)
    dynamic.line_width = select(state.line_width > 0.0, state.line_width, 1.0)
    dynamic.line_stipple[0] = clamp(state.line_stipple[0], 1, 256)
    for side, face in enumerate(FACES):
        for place, value in enumerate(StencilValues._fields):
            dynamic.stencil[side][place] = getattr(state, f"{face}_{value}") & 0xFF
    with when(variant.discards == 0), counting(0, count) as i:
        own = select(below(i, given), i, 0)
        _viewport(queue, variant, state.viewports[own], state.scissors[own], dynamic.viewports[i])
