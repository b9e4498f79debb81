"""Pipelines: linked shaders and fixed-function state, apart from any vertices or attachments."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from kazanpy.api.arguments import boolean, brief, choose, enum, suggest
from kazanpy.api.shader import Shader, graphics_shaders
from kazanpy.device.pipeline import GraphicsPipeline
from kazanpy.errors import UsageError
from kazanpy.raster.state import (
    Blend,
    BlendFactor,
    BlendOp,
    ColorComponent,
    ColorState,
    CullMode,
    FrontFace,
    PipelineState,
    Topology,
    VertexAttribute,
)
from kazanpy.spirv.link import link
from kazanpy.texel.state import CompareOp

T = TypeVar("T")
BlendArgument: TypeAlias = str | Mapping[str, str] | None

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


class Pipeline:
    """Shaders, or their paths, in any order, and the state around them. Defaults are Vulkan's."""

    def __init__(
        self,
        *shaders: Shader | str | os.PathLike[str] | bytes,
        topology: str = "triangle_list",
        cull_mode: str = "none",
        front_face: str = "counter_clockwise",
        depth_test: bool = False,
        depth_write: bool | None = None,
        depth_compare: str = "less",
        blend: BlendArgument | Sequence[BlendArgument] = None,
        write_mask: str | Sequence[str] = "rgba",
    ) -> None:
        self._state = PipelineState(
            topology=enum("topology", topology, Topology),
            cull_mode=enum("cull_mode", cull_mode, CullMode),
            front_face=enum("front_face", front_face, FrontFace),
            depth_test=boolean("depth_test", depth_test),
            depth_write=boolean("depth_write", depth_test if depth_write is None else depth_write),
            depth_compare=enum("depth_compare", depth_compare, CompareOp),
        )
        if not depth_test and (depth_write or self._state.depth_compare != CompareOp.LESS):
            raise UsageError(
                "`depth_write` and `depth_compare` do nothing without `depth_test`. "
                'To write with no test, turn it on and compare "always".'
            )
        self._blend = list(map(_blend, blend)) if isinstance(blend, list | tuple) else _blend(blend)
        many = isinstance(write_mask, list | tuple)
        self._write_mask = list(map(_write_mask, write_mask)) if many else _write_mask(write_mask)
        self.shaders = tuple(
            shader
            for each in shaders
            for shader in ([each] if isinstance(each, Shader) else graphics_shaders(each))
        )
        self._stages = link([shader._stage for shader in self.shaders]).stages
        self._variants: dict[object, GraphicsPipeline] = {}

    def __repr__(self) -> str:
        return f"<kazanpy.Pipeline of {', '.join(shader.name for shader in self.shaders)}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_stages": (), "_variants": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._stages = link([shader._stage for shader in self.shaders]).stages

    def _variant(self, attributes: tuple[VertexAttribute, ...], colors: int) -> GraphicsPipeline:
        """The device's pipeline, which also fixes the vertex layout and the attachments' count."""
        if (attributes, colors) not in self._variants:
            blends = per_attachment("blend", self._blend, colors)
            masks = per_attachment("write_mask", self._write_mask, colors)
            states = (ColorState(blend=b, write_mask=m) for b, m in zip(blends, masks, strict=True))
            state = dataclasses.replace(self._state, attributes=attributes, colors=tuple(states))
            self._variants[attributes, colors] = GraphicsPipeline(self._stages, state)
        return self._variants[attributes, colors]


def per_attachment(what: str, value: T | list[T], count: int) -> list[T]:
    values = value if isinstance(value, list) else [value] * count
    if len(values) != count:
        raise UsageError(f"`{what}` has {len(values)} entries, for {count} colour attachments")
    return values


def _blend(value: object) -> Blend | None:
    if not isinstance(value, Mapping):
        factors = choose("blend", "none" if value is None else value, _BLENDS)
        return _blend(dict(zip(_FACTORS, factors, strict=True))) if factors else None
    fields: dict[str, Any] = {}
    for key, name in value.items():
        if key not in _BLEND_KEYS:
            raise UsageError(f"`blend` has no key `{key}`. {suggest(key, _BLEND_KEYS)}")
        fields[key] = enum(key, name, _BLEND_KEYS[key])
    return Blend(**fields)


def _write_mask(value: object) -> ColorComponent:
    if not isinstance(value, str) or not set(value.upper()) <= set("RGBA"):
        raise UsageError(f'`write_mask` must be letters from "rgba", not {brief(value)}')
    return ColorComponent(sum(ColorComponent[letter] for letter in set(value.upper())))
