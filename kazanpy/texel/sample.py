"""Sampling, fetching and querying images in native code, by Vulkan's "Sampling Operations".

`image` is a uniform IMAGE record that describes a real image. Other operands may be uniform or
varying and may hold anything: every load stays inside the image. A lane's result depends on no lane
outside its quad. If every operand is uniform, so is the result.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product

from kazanpy.errors import UnsupportedError
from kazanpy.jit.control import Var, loop
from kazanpy.jit.kinds import F32, I32, LANES
from kazanpy.jit.lanes import any_lane, extract, quad_lane
from kazanpy.jit.memory import Record
from kazanpy.jit.ops import (
    below,
    clamp,
    fma,
    maximum,
    minimum,
    minimum_unsigned,
    round_to_int_unchecked,
    select,
    to_bits,
    to_float,
)
from kazanpy.jit.value import FALSE, TRUE, Value, as_value, broadcast, constant
from kazanpy.texel.addressing import FRACTION_BITS, ONE, Axis, Tap
from kazanpy.texel.codec import unpack
from kazanpy.texel.descriptor import LEVEL_SLOTS, ViewState, ViewType
from kazanpy.texel.filtering import Blender, ByteBlender, CompareBlender, FloatBlender
from kazanpy.texel.formats import encode_texel
from kazanpy.texel.levels import Level
from kazanpy.texel.state import BorderColor, CompareOp, Filter, Sampler

MAX_LOD_BIAS = 16.0

_SHAPES = {  # filtered axes, and whether a layer follows them
    ViewType.D1: (1, False),
    ViewType.D2: (2, False),
    ViewType.D3: (3, False),
    ViewType.D1_ARRAY: (1, True),
    ViewType.D2_ARRAY: (2, True),
}
_BORDERS = {
    BorderColor.FLOAT_TRANSPARENT_BLACK: (0, 0, 0, 0),
    BorderColor.INT_TRANSPARENT_BLACK: (0, 0, 0, 0),
    BorderColor.FLOAT_OPAQUE_BLACK: (0, 0, 0, 1),
    BorderColor.INT_OPAQUE_BLACK: (0, 0, 0, 1),
    BorderColor.FLOAT_OPAQUE_WHITE: (1, 1, 1, 1),
    BorderColor.INT_OPAQUE_WHITE: (1, 1, 1, 1),
}
_ZERO = constant(I32, 0)


@dataclass(frozen=True, eq=False)
class Lookup:
    """The operands of one sampling instruction. With neither `lod` nor `gradients`, derivatives
    are taken across each quad of lanes: (0, 0), (1, 0), (0, 1), (1, 1)."""

    coordinates: Sequence[Value]
    """Normalised, then the layer of an array. Any more are ignored."""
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


def _shape(view: ViewState) -> tuple[int, bool]:
    if view.type not in _SHAPES:
        raise UnsupportedError("cube maps cannot be sampled. Use a 2D array of the six faces.")
    return _SHAPES[view.type]


def _split(view: ViewState, coordinates: Sequence[Value]) -> tuple[Sequence[Value], Value | None]:
    """The coordinates along the axes, and the layer."""
    count, arrayed = _shape(view)
    return coordinates[:count], coordinates[count] if arrayed and len(coordinates) > count else None


def _length_squared(changes: Sequence[Value], sizes: Sequence[Value]) -> Value:
    first, *rest = (x * to_float(size) for x, size in zip(changes, sizes, strict=False))
    return reduce(lambda total, x: fma(x, x, total), rest, first * first)


def _footprint_lod(image: Record, view: ViewState, lookup: Lookup) -> Value:
    sizes = [image.width, image.height, image.depth][: _shape(view)[0]]
    if lookup.gradients:
        along_x, along_y = (_length_squared(changes, sizes) for changes in lookup.gradients)
    else:
        # Lane 1 of a quad gets the change along x, and lane 2 that along y.
        both = _length_squared([x - quad_lane(x, [0] * 4) for x in lookup.coordinates], sizes)
        along_x, along_y = quad_lane(both, [1] * 4), quad_lane(both, [2] * 4)
    squared = maximum(maximum(along_x, along_y), 0.0)  # no NaN, whose bits depend on the CPU
    # A float's bits are a piecewise linear log2. Halved, it is at most 0.044 low: within Vulkan's
    # four bits of mipmap precision, and the same approximation as lavapipe's, so pictures agree.
    return to_bits(squared) - (127 << 23) >> 24 - FRACTION_BITS


def _in_steps(lod: Value | float, limit: float = 1024.0) -> Value:
    """Levels in fixed point. NaN counts as the lowest."""
    return round_to_int_unchecked(clamp(as_value(lod, F32), -limit, limit) * float(ONE))


def _biased_lod(image: Record, view: ViewState, sampler: Sampler, lookup: Lookup) -> Value:
    lod = _footprint_lod(image, view, lookup) if lookup.lod is None else _in_steps(lookup.lod)
    bias = sampler.lod_bias if lookup.bias is None else lookup.bias + sampler.lod_bias
    return lod + _in_steps(bias, MAX_LOD_BIAS)


def _level_of_detail(image: Record, view: ViewState, sampler: Sampler, lookup: Lookup) -> Value:
    """The specification's lambda times ONE, but never negative, since that selects what 0 does."""
    lod = _biased_lod(image, view, sampler, lookup)
    if lookup.min_lod is not None:
        lod = maximum(lod, _in_steps(lookup.min_lod))
    lod = maximum(lod, _in_steps(max(0.0, sampler.min_lod)))
    if sampler.max_lod < LEVEL_SLOTS:
        lod = minimum(lod, _in_steps(max(0.0, sampler.max_lod)))
    return lod


class _Sampling:
    """One look-up, with all that its levels share."""

    def __init__(self, image: Record, view: ViewState, sampler: Sampler, lookup: Lookup) -> None:
        self.image, self.view, self.sampler = image, view, sampler
        self.lod = _level_of_detail(image, view, sampler, lookup)
        coordinates, layer = _split(view, lookup.coordinates)
        modes = sampler.address_u, sampler.address_v, sampler.address_w
        offsets = lookup.offset or [_ZERO] * 3
        self.axes = [
            Axis(broadcast(coordinate, LANES), mode, offset)
            for coordinate, mode, offset in zip(coordinates, modes, offsets, strict=False)
        ]
        self.layer = _ZERO
        if layer is not None:
            self.layer = round_to_int_unchecked(clamp(layer, 0.0, to_float(image.layers - 1)))

        format = view.format
        minify, magnify = (
            TRUE if filter == Filter.LINEAR and not format.is_integer else FALSE
            for filter in (sampler.min_filter, sampler.mag_filter)
        )
        self.linear = select(self.lod > 0, minify, magnify)
        self.blends_levels = (
            view.mipmapped and sampler.mipmap_mode == Filter.LINEAR and not format.is_integer
        )
        self.blender: Blender = FloatBlender(format)
        if lookup.reference is not None and not format.is_integer:
            compare = CompareOp.LESS_OR_EQUAL if sampler.compare is None else sampler.compare
            self.blender = CompareBlender(format, compare, lookup.reference)
        elif ByteBlender.suits(format) and (self.blends_levels or self.linear.constant != 0):
            self.blender = ByteBlender(format)

    def _open(self, words: Sequence[Value], taps: Sequence[Tap]) -> list[Value]:
        inside = reduce(Value.__and__, [tap.inside for tap in taps])
        if inside.constant != 1:  # every format holds 0 and 1 exactly, so a border is a texel
            texel = encode_texel(self.view.format, _BORDERS[self.sampler.border_color])
            border = [int.from_bytes(texel[i : i + 4], "little") for i in range(0, len(texel), 4)]
            words = [select(inside, *choice) for choice in zip(words, border, strict=True)]
        return self.blender.open(words)

    def _mix(self, first: Sequence[Value], second: Sequence[Value], weight: Value) -> list[Value]:
        weight = broadcast(weight, LANES)
        return [self.blender.mix(x, y, weight) for x, y in zip(first, second, strict=True)]

    def _row(self, level: Level, taps: Sequence[Tap]) -> Value:
        """The byte offset of a row, from the taps of every axis but the first."""
        steps = (tap.texel * stride for tap, stride in zip(taps, level.strides[1:], strict=False))
        return sum(steps, level.start + self.layer * level.plane_pitch)

    def within_level(self, number: Value) -> list[Value]:
        level = Level(self.image, self.view, number)
        sized = list(zip(self.axes, level.sizes, strict=False))
        if self.linear.constant == 0:
            taps = [axis.nearest(size) for axis, size in sized]
            offset = self._row(level, taps[1:]) + taps[0].texel * level.texel_size
            return self._open(level.load(offset), taps)
        spans = [axis.linear(size, self.linear) for axis, size in sized]
        # The first axis changes fastest, so the corners pair off along each axis in turn.
        corners = [corner[::-1] for corner in product(*(span[:2] for span in reversed(spans)))]
        rows = [self._row(level, corner[1:]) for corner in corners[::2]]
        texels = level.load_pairs(rows, spans[0][0].texel, spans[0][1].texel)
        values = [self._open(words, corner) for words, corner in zip(texels, corners, strict=True)]
        for *_, weight in spans:
            values = [self._mix(values[i], values[i + 1], weight) for i in range(0, len(values), 2)]
        return values[0]

    def footprint(self, component: int) -> list[Value]:
        """One component of each texel that a bilinear look-up in the base level would blend."""
        level = Level(self.image, self.view, _ZERO)
        (left, right, _), (top, bottom, _) = (
            axis.linear(size, TRUE) for axis, size in zip(self.axes, level.sizes, strict=False)
        )
        texels = (
            self._open(level.load(self._row(level, [y]) + x.texel * level.texel_size), [x, y])
            for x, y in ((left, bottom), (right, bottom), (right, top), (left, top))
        )
        return [self.blender.close(texel)[component] for texel in texels]

    def across_levels(self) -> list[Value]:
        if not self.view.mipmapped:
            return self.within_level(_ZERO)
        last = self.image.levels - 1
        lod = minimum(self.lod, last << FRACTION_BITS)
        if not self.blends_levels:
            return self.within_level(lod + (ONE // 2 - 1) >> FRACTION_BITS)
        weight = lod & ONE - 1
        number, finishing = Var(lod >> FRACTION_BITS), Var(FALSE)
        with loop() as levels:  # at most twice round, and half the code of two copies
            values = self.within_level(number.value)
            levels.leave(finishing.value)
            finer = [Var(value) for value in values]
            levels.leave(~any_lane(weight != 0))
            number.value = lod + (ONE - 1) >> FRACTION_BITS
            finishing.value = TRUE
        return self._mix([variable.value for variable in finer], values, weight)


def _check_filterable(view: ViewState) -> None:
    if not view.padded:
        raise UnsupportedError("a texel buffer cannot be filtered. Fetch its texels.")
    if view.multisampled:
        raise UnsupportedError("a multisampled image cannot be filtered. Resolve or fetch it.")
    if view.format.channels[0].bits == 64:
        raise UnsupportedError(f"{view.format} cannot be sampled. Use 32-bit channels.")


def sample(image: Record, view: ViewState, sampler: Sampler, lookup: Lookup) -> list[Value]:
    """Filtered RGBA; with a reference, the share of texels that pass is in R.

    Channels that the format lacks are uniform constants. Integer formats are never blended.
    """
    _check_filterable(view)
    sampling = _Sampling(image, view, sampler, lookup)
    rgba = sampling.blender.close(sampling.across_levels())
    return [extract(value, 0) for value in rgba] if lookup.uniform else rgba


def gather(
    image: Record, view: ViewState, sampler: Sampler, lookup: Lookup, component: int
) -> list[Value]:
    """One component of the texels (i0, j1), (i1, j1), (i1, j0) and (i0, j0) of a 2D base level."""
    _check_filterable(view)
    unblended = replace(
        sampler, mag_filter=Filter.NEAREST, min_filter=Filter.NEAREST, mipmap_mode=Filter.NEAREST
    )
    values = _Sampling(image, view, unblended, lookup).footprint(component)
    return [extract(value, 0) for value in values] if lookup.uniform else values


def query_lod(image: Record, view: ViewState, sampler: Sampler, lookup: Lookup) -> list[Value]:
    """The level that a look-up would read, and its level of detail before any clamp."""
    level = minimum(
        _level_of_detail(image, view, sampler, lookup), image.levels - 1 << FRACTION_BITS
    )
    if sampler.mipmap_mode == Filter.NEAREST:
        level = level + (ONE // 2 - 1) & -ONE
    return [
        to_float(lod) / float(ONE) for lod in (level, _biased_lod(image, view, sampler, lookup))
    ]


def _existing_level(image: Record, view: ViewState, level: Value | None) -> tuple[Level, Value]:
    """The level or one that stands in for it, and whether the view has it."""
    if level is None or level.constant == 0:
        return Level(image, view, _ZERO), TRUE
    number = minimum_unsigned(level, image.levels - 1) if view.mipmapped else _ZERO
    return Level(image, view, number), number == level


def locate(
    image: Record,
    view: ViewState,
    coordinates: Sequence[Value],
    level: Value | None = None,
    offset: Sequence[Value] | None = None,
    sample: Value | None = None,
) -> tuple[Value, Value]:
    """The byte offset of a texel with integer coordinates, and whether the view has that texel."""
    found, inside = _existing_level(image, view, level)
    indices, layer = _split(view, coordinates)
    if offset:
        indices = [index + step for index, step in zip(indices, offset, strict=False)]
    parts = list(zip(indices, found.sizes, found.strides, strict=False))
    if layer is not None:
        parts.append((layer, image.layers, found.plane_pitch * image.samples))
    if sample is not None:
        parts.append((sample, image.samples, found.plane_pitch))
    position = found.start
    for index, count, stride in parts:
        inside &= below(index, count)
        position += index * stride
    return position, inside


def fetch(
    image: Record,
    view: ViewState,
    coordinates: Sequence[Value],
    level: Value | None = None,
    offset: Sequence[Value] | None = None,
    sample: Value | None = None,
) -> list[Value]:
    """One texel, by integer coordinates. Outside the view, every stored bit reads as zero."""
    position, inside = locate(image, view, coordinates, level, offset, sample)
    words = Level(image, view, _ZERO).load(select(inside, position, 0))
    return unpack(view.format, [select(inside, word, 0) for word in words])


def size(image: Record, view: ViewState, level: Value | None = None) -> list[Value]:
    """Texels along each axis, then an array's layers. Zeros for a level that the view lacks."""
    found, exists = _existing_level(image, view, level)
    count, arrayed = _shape(view)
    return [select(exists, x, 0) for x in found.sizes[:count] + [image.layers] * arrayed]


def level_count(image: Record) -> Value:
    count: Value = image.levels
    return count
