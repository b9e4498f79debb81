"""The advanced blend operations. In their formulas, `s` is the source and `d` the destination."""

from collections.abc import Callable, Sequence
from functools import reduce

from kazanpy.jit.graph.kinds import F32
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.ops import absolute, clamp, maximum, minimum, select, sqrt
from kazanpy.raster.state.pipeline import AdvancedBlend, BlendOverlap
from kazanpy.raster.state.pipeline import AdvancedOp as Op

Color = Sequence[Value]
_Formula = Callable[[Value, Value], Value]

_ZERO = constant(F32, 0.0)

_AREAS: dict[BlendOverlap, Callable[[Value, Value], tuple[Value, Value, Value]]] = {
    BlendOverlap.UNCORRELATED: lambda s, d: (s * d, s * (1.0 - d), d * (1.0 - s)),
    BlendOverlap.CONJOINT: lambda s, d: (minimum(s, d), maximum(s - d, 0.0), maximum(d - s, 0.0)),
    BlendOverlap.DISJOINT: lambda s, d: (
        maximum(s + d - 1.0, 0.0),
        minimum(s, 1.0 - d),
        minimum(d, 1.0 - s),
    ),
}
"""From the two alphas: how much of the pixel has both, the source alone, and the other alone."""


def _hard_light(s: Value, d: Value) -> Value:
    return select(s <= 0.5, 2.0 * s * d, 1.0 - 2.0 * (1.0 - s) * (1.0 - d))


def _soft_light(s: Value, d: Value) -> Value:
    lighter = select(d <= 0.25, d * ((16.0 * d - 12.0) * d + 3.0), sqrt(d) - d)
    return d + (2.0 * s - 1.0) * select(s <= 0.5, d * (1.0 - d), lighter)


def _dodge(s: Value, d: Value) -> Value:
    return select(s < 1.0, minimum(d / (1.0 - s), 1.0), 1.0)


def _burn(s: Value, d: Value) -> Value:
    return select(s > 0.0, 1.0 - minimum((1.0 - d) / s, 1.0), 0.0)


def _pin_light(s: Value, d: Value) -> Value:
    return select(2.0 * s - 1.0 > d, maximum(2.0 * s - 1.0, 0.0), minimum(2.0 * s, d))


_BY_CHANNEL: dict[Op, _Formula] = {
    **dict.fromkeys((Op.ZERO, Op.SRC_OUT, Op.DST_OUT, Op.XOR), lambda s, d: _ZERO),
    **dict.fromkeys((Op.SRC, Op.SRC_OVER, Op.SRC_IN, Op.SRC_ATOP), lambda s, d: s),
    **dict.fromkeys((Op.DST, Op.DST_OVER, Op.DST_IN, Op.DST_ATOP), lambda s, d: d),
    Op.MULTIPLY: lambda s, d: s * d,
    Op.SCREEN: lambda s, d: s + d - s * d,
    Op.OVERLAY: lambda s, d: _hard_light(d, s),
    Op.DARKEN: minimum,
    Op.LIGHTEN: maximum,
    Op.COLORDODGE: lambda s, d: select(d <= 0.0, 0.0, _dodge(s, d)),
    Op.COLORBURN: lambda s, d: select(d >= 1.0, 1.0, _burn(s, d)),
    Op.HARDLIGHT: _hard_light,
    Op.SOFTLIGHT: _soft_light,
    Op.DIFFERENCE: lambda s, d: absolute(d - s),
    Op.EXCLUSION: lambda s, d: s + d - 2.0 * s * d,
    Op.INVERT: lambda s, d: 1.0 - d,
    Op.INVERT_RGB: lambda s, d: s * (1.0 - d),
    Op.LINEARDODGE: lambda s, d: minimum(s + d, 1.0),
    Op.LINEARBURN: lambda s, d: maximum(s + d - 1.0, 0.0),
    Op.VIVIDLIGHT: lambda s, d: select(s < 0.5, _burn(2.0 * s, d), _dodge(2.0 * s - 1.0, d)),
    Op.LINEARLIGHT: lambda s, d: clamp(2.0 * s + d - 1.0, 0.0, 1.0),
    Op.PINLIGHT: _pin_light,
    Op.HARDMIX: lambda s, d: select(s + d < 1.0, _ZERO, 1.0),
}
"""The colour where both are."""

_KEPT_AREAS = {
    Op.ZERO: (False, False, False),
    **dict.fromkeys((Op.SRC, Op.DST_ATOP), (True, True, False)),
    **dict.fromkeys((Op.DST, Op.SRC_ATOP, Op.INVERT, Op.INVERT_RGB), (True, False, True)),
    **dict.fromkeys((Op.SRC_IN, Op.DST_IN), (True, False, False)),
    Op.SRC_OUT: (False, True, False),
    Op.DST_OUT: (False, False, True),
    Op.XOR: (False, True, True),
}
"""The other operations keep all three."""


def _luminosity(color: Color) -> Value:
    return color[0] * 0.30 + color[1] * 0.59 + color[2] * 0.11


def _with_luminosity(color: Color, model: Color) -> Color:
    """What that takes out of range is drawn back towards grey."""
    rise = _luminosity(model) - _luminosity(color)
    color = [each + rise for each in color]
    grey, least, most = _luminosity(color), reduce(minimum, color), reduce(maximum, color)
    color = [select(least < 0.0, grey + (c - grey) * grey / (grey - least), c) for c in color]
    return [select(most > 1.0, grey + (c - grey) * (1.0 - grey) / (most - grey), c) for c in color]


def _with_saturation(color: Color, model: Color) -> Color:
    own, wanted = (reduce(maximum, each) - reduce(minimum, each) for each in (color, model))
    least = reduce(minimum, color)
    return [select(own > 0.0, (each - least) * wanted / own, 0.0) for each in color]


_BY_COLOR: dict[Op, Callable[[Color, Color], Color]] = {
    Op.HSL_HUE: lambda s, d: _with_luminosity(_with_saturation(s, d), d),
    Op.HSL_SATURATION: lambda s, d: _with_luminosity(_with_saturation(d, s), d),
    Op.HSL_COLOR: _with_luminosity,
    Op.HSL_LUMINOSITY: lambda s, d: _with_luminosity(d, s),
}

_PREMULTIPLIED: dict[Op, Callable[[Color, Color, int], Value]] = {
    Op.PLUS: lambda s, d, i: s[i] + d[i],
    Op.PLUS_CLAMPED: lambda s, d, i: minimum(s[i] + d[i], 1.0),
    Op.PLUS_CLAMPED_ALPHA: lambda s, d, i: minimum(minimum(s[3] + d[3], 1.0), s[i] + d[i]),
    Op.PLUS_DARKER: lambda s, d, i: maximum(
        minimum(s[3] + d[3], 1.0) - ((s[3] - s[i]) + (d[3] - d[i])), 0.0
    ),
    Op.MINUS: lambda s, d, i: d[i] - s[i],
    Op.MINUS_CLAMPED: lambda s, d, i: maximum(d[i] - s[i], 0.0),
    Op.CONTRAST: lambda s, d, i: (
        d[3] if i == 3 else 0.5 * d[3] + 2.0 * (d[i] - 0.5 * d[3]) * (s[i] - 0.5 * s[3])
    ),
    Op.INVERT_OVG: lambda s, d, i: (
        s[3] + d[3] - s[3] * d[3] if i == 3 else s[3] * (1.0 - d[i]) + (1.0 - s[3]) * d[i]
    ),
    Op.RED: lambda s, d, i: s[i] if i == 0 else d[i],
    Op.GREEN: lambda s, d, i: s[i] if i == 1 else d[i],
    Op.BLUE: lambda s, d, i: s[i] if i == 2 else d[i],
}
"""Channel i of the result, from premultiplied colours."""


def _multiplied(color: Color) -> Color:
    return [*(each * color[3] for each in color[:3]), color[3]]


def _divided(color: Color) -> Color:
    return [*(select(color[3] == 0.0, 0.0, each / color[3]) for each in color[:3]), color[3]]


def _by_areas(blend: AdvancedBlend, s: Color, d: Color) -> Color:
    """From colours that are not premultiplied, one that is."""
    if blend.op in _BY_COLOR:
        both = _BY_COLOR[blend.op](s[:3], d[:3])
    else:
        both = list(map(_BY_CHANNEL[blend.op], s[:3], d[:3]))
    kept = _KEPT_AREAS.get(blend.op, (True,) * 3)
    areas = zip(_AREAS[blend.overlap](s[3], d[3]), (both, s, d), kept, strict=True)
    parts = [_multiplied([*color[:3], area]) for area, color, is_kept in areas if is_kept]
    return [sum((part[i] for part in parts), _ZERO) for i in range(4)]


def blend_advanced(blend: AdvancedBlend, source: Color, destination: Color) -> Color:
    given = (source, blend.src_premultiplied), (destination, blend.dst_premultiplied)
    result: Color
    if blend.op in _PREMULTIPLIED:
        s, d = (color if premultiplied else _multiplied(color) for color, premultiplied in given)
        result = [_PREMULTIPLIED[blend.op](s, d, i) for i in range(4)]
    else:
        s, d = (_divided(color) if premultiplied else color for color, premultiplied in given)
        result = _by_areas(blend, s, d)
    result = result if blend.dst_premultiplied else _divided(result)
    return [clamp(each, 0.0, 1.0) for each in result] if blend.clamps else result
