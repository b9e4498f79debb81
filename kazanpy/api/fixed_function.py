"""The pipeline keywords whose values are tables or lists."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from kazanpy.api.arguments import brief, choose, enum, integer, mapping, number, suggest, vector
from kazanpy.errors import UsageError
from kazanpy.raster.state.pipeline import (
    Blend,
    BlendFactor,
    BlendOp,
    ColorComponent,
    DepthBias,
    StencilOp,
    StencilOps,
    StencilValues,
)
from kazanpy.texel.descriptors.state import CompareOp

_FACTORS = ("src_color", "dst_color", "src_alpha", "dst_alpha")
_BLEND_KEYS = dict.fromkeys(_FACTORS, BlendFactor) | dict.fromkeys(
    ("color_op", "alpha_op"), BlendOp
)
_BLENDS = {
    "none": (),
    "alpha": ("src_alpha", "one_minus_src_alpha", "one", "one_minus_src_alpha"),
    "premultiplied": ("one", "one_minus_src_alpha", "one", "one_minus_src_alpha"),
    "additive": ("one", "one", "one", "one"),
    "multiply": ("dst_color", "zero", "dst_alpha", "zero"),
}
_STENCIL_OPS = ("fail_op", "pass_op", "depth_fail_op")


def _table(what: str, value: object, keys: Collection[str]) -> Mapping[str, Any]:
    given = mapping(what, value)
    for key in given:
        if key not in keys:
            raise UsageError(f"`{what}` has no key `{key}`. {suggest(key, keys)}")
    return given


def read_blend(value: object) -> Blend | None:
    if not isinstance(value, Mapping):
        factors = choose("blend", "none" if value is None else value, _BLENDS)
        return read_blend(dict(zip(_FACTORS, factors, strict=True))) if factors else None
    given = _table("blend", value, _BLEND_KEYS)
    fields: dict[str, Any] = {key: enum(key, given[key], _BLEND_KEYS[key]) for key in given}
    return Blend(**fields)


def read_write_mask(value: object) -> ColorComponent:
    letters = re.sub(r"VK_COLOR_COMPONENT_|_BIT|[\s|]", "", str(value).upper())
    if not isinstance(value, str) or not set(letters) <= set("RGBA"):
        raise UsageError(f'`write_mask` must be letters from "rgba", not {brief(value)}')
    return ColorComponent(sum(ColorComponent[letter] for letter in set(letters)))


def read_depth_bias(value: object) -> DepthBias:
    given = _table("depth_bias", value, DepthBias._fields)
    return DepthBias(**{key: number(key, item) for key, item in given.items()})


def read_depth_bounds(value: object) -> tuple[float, float]:
    low, high = (0.0, 1.0) if value is None else vector("depth_bounds", value, 2)
    if not 0 <= low <= high <= 1:
        raise UsageError(f"`depth_bounds` must rise within 0 to 1, unlike {brief(value)}")
    return low, high


def read_stencil(value: object) -> list[tuple[StencilOps, StencilValues]]:
    """For front faces, and for back faces."""
    faces = value if isinstance(value, list | tuple) else [value, value]
    if len(faces) != 2:
        raise UsageError(f"`stencil` is one table, or two for front and back, not {brief(value)}")
    return [_stencil_face(face) for face in faces]


def _stencil_face(value: object) -> tuple[StencilOps, StencilValues]:
    given = _table("stencil", value, ("compare", *_STENCIL_OPS, *StencilValues._fields))
    fail, passed, depth_fail = (enum(k, given.get(k, "keep"), StencilOp) for k in _STENCIL_OPS)
    compare = enum("compare", given.get("compare", "always"), CompareOp)
    values = {k: integer(k, given[k], 0, 255) for k in StencilValues._fields if k in given}
    return StencilOps(fail, passed, depth_fail, compare), StencilValues(**values)
