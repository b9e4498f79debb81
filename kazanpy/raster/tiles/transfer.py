"""Moves a tile between an image's rows and the tile's planes."""

from kazanpy.jit.graph.kinds import I32, I64, INTEGERS, LANES, PTR
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import counting, when
from kazanpy.jit.language.lanes import join, shuffle
from kazanpy.jit.language.memory import Pointer, Record, stack
from kazanpy.jit.language.ops import maximum, minimum, resize
from kazanpy.jit.native.routines import family
from kazanpy.raster.state.frame import Worker
from kazanpy.raster.state.records import PLANE, SURFACE, TILE
from kazanpy.raster.state.samples import BLOCK_X, BLOCK_Y

_ROW_MAJOR = [4 * y + x for x, y in zip(BLOCK_X, BLOCK_Y, strict=True)]
"""For each lane, its pixel's position in a block that is read row by row."""


@family((PTR, PTR), int, bool)
def transfer(
    texel_size: int, storing: bool, worker_pointer: Pointer, surface_pointer: Pointer
) -> None:
    """A kernel. Four rows at a time pass through a strip on the stack, so that only the copies
    to and from the image need to know where the render area ends."""
    worker, surface = Worker(worker_pointer), Record(surface_pointer.as_steady(), SURFACE)
    frame, tile = worker.frame, worker.own.tile
    left, top = worker.own.origin[0], worker.own.origin[1]
    first = maximum(left, frame.low[0])
    size = (minimum(left + (TILE - 1), frame.high[0]) + 1 - first) * texel_size
    words, kind = -(-texel_size // 4), INTEGERS[8 * min(texel_size, 4)]
    pitch = TILE * texel_size
    strip = stack(4 * pitch)
    layer = surface.address + resize(worker.own.layer, I64) * surface.layer_pitch

    def copy_rows(sample: Value, y: Value) -> None:
        start = layer + resize(sample, I64) * surface.sample_pitch + first * texel_size
        with counting(maximum(y, frame.low[1]), minimum(y + 4, frame.high[1] + 1)) as row:
            outer = start + resize(row, I64) * surface.row_pitch
            inner = strip + (row - y) * pitch + (first - left) * texel_size
            target, source = (outer, inner) if storing else (inner, outer)
            with when(size == pitch):
                target.store(source.load(I32, pitch // 4))
            with when(size != pitch):
                target.copy_from(source, size)

    with counting(0, surface.samples) as sample, counting(0, TILE, 4) as y:
        if not storing:
            copy_rows(sample, top + y)
        with counting(0, TILE, 4) as x:
            block = tile + (surface.first_plane + sample) * PLANE + (y * TILE + x * 4) * 4
            planes = [block + word * frame.samples * PLANE for word in range(words)]
            rows = [strip + row * pitch + x * texel_size for row in range(4)]
            if storing:
                texels = join([resize(plane.load(I32, LANES), kind) for plane in planes])
                for row, at in enumerate(rows):
                    lanes = [_ROW_MAJOR.index(4 * row + column) for column in range(4)]
                    at.store(shuffle(texels, [w * LANES + i for i in lanes for w in range(words)]))
            else:
                texels = join([at.load(kind, 4 * words) for at in rows])
                for word, plane in enumerate(planes):
                    plane.store(
                        resize(shuffle(texels, [i * words + word for i in _ROW_MAJOR]), I32)
                    )
        if storing:
            copy_rows(sample, top + y)
