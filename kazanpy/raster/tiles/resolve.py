"""Resolves a tile's samples while they are still in the cache."""

import operator
from collections.abc import Sequence
from functools import reduce

from kazanpy.errors import UsageError
from kazanpy.jit.graph.kinds import I32, LANES, PTR
from kazanpy.jit.graph.value import Value, broadcast
from kazanpy.jit.language.control import counting
from kazanpy.jit.language.memory import Pointer, Record
from kazanpy.jit.language.ops import (
    maximum,
    maximum_unsigned,
    minimum,
    minimum_unsigned,
    shift_right_unsigned,
)
from kazanpy.jit.native.routines import family
from kazanpy.raster.state.frame import Worker
from kazanpy.raster.state.pipeline import ResolveMode
from kazanpy.raster.state.records import PLANE, SURFACE, TILE
from kazanpy.raster.state.targets import word_count
from kazanpy.texel.encoding.codec import pack, unpack
from kazanpy.texel.encoding.formats import FORMATS_BY_NUMBER, Format, Numeric

_COMBINE = {ResolveMode.AVERAGE: operator.add, ResolveMode.MIN: minimum, ResolveMode.MAX: maximum}
_COMBINE_UNSIGNED = {ResolveMode.MIN: minimum_unsigned, ResolveMode.MAX: maximum_unsigned}
_EVEN_BYTES = 0x00FF00FF


def _average_bytes(words: Sequence[Value], to_even: bool) -> Value:
    """Two channels at a time, each with a byte of room for its sum."""
    halves, bits = [], len(words).bit_length() - 1
    for shift in (0, 8):
        total = reduce(operator.add, [word >> shift & _EVEN_BYTES for word in words])
        rounded = total + len(words) // 2 * 0x00010001
        if to_even:
            rounded -= ~total >> bits & 0x00010001
        halves.append((shift_right_unsigned(rounded, bits) & _EVEN_BYTES) << shift)
    return halves[0] | halves[1]


def combine(
    format: Format, mode: ResolveMode, texels: Sequence[Sequence[Value]], *, to_even: bool = False
) -> list[Value]:
    """Halves round up unless `to_even`, which costs more but lets no bias build up."""
    is_bytes = format.numeric is Numeric.UNORM and all(each.bits == 8 for each in format.channels)
    if is_bytes and mode == ResolveMode.AVERAGE:
        return [_average_bytes([texel[0] for texel in texels], to_even)]
    colors = [unpack(format, texel) for texel in texels]
    if mode == ResolveMode.AVERAGE:
        colors = [[channel / float(len(texels)) for channel in color] for color in colors]
    combine = _COMBINE_UNSIGNED[mode] if format.numeric is Numeric.UINT else _COMBINE[mode]
    while len(colors) > 1:  # in pairs, so that equal samples sum exactly
        pairs = zip(colors[::2], colors[1::2], strict=True)
        colors = [list(map(combine, left, right)) for left, right in pairs]
    return pack(format, colors[0])


@family((PTR, PTR), FORMATS_BY_NUMBER.__getitem__, ResolveMode, int)
def resolve(
    format: Format,
    mode: ResolveMode,
    samples: int,
    worker_pointer: Pointer,
    surface_pointer: Pointer,
) -> None:
    """A kernel: leaves the result in sample 0."""
    if mode == ResolveMode.AVERAGE and format.is_integer:
        raise UsageError(f"the samples of {format} cannot be averaged.")
    start = Worker(worker_pointer).own.tile + Record(surface_pointer, SURFACE).first_plane * PLANE
    with counting(0, TILE * TILE * 4, 4 * LANES) as offset:
        planes = [start + offset + word * samples * PLANE for word in range(word_count(format))]
        texels = [[(p + s * PLANE).load(I32, LANES) for p in planes] for s in range(samples)]
        for plane, word in zip(planes, combine(format, mode, texels), strict=True):
            plane.store(broadcast(word, LANES))
