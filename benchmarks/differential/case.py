"""What a case is, and the tools that every family builds one with."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from benchmarks.differential.tolerances import Tolerance
from kazanpy.compilers import compile_glsl
from kazanpy.device import Buffer, Command, GraphicsPipeline, Image, PipelineState
from kazanpy.device.physical.format_features import FormatFeature, format_features
from kazanpy.errors import UsageError
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from kazanpy.texel.encoding.formats import FORMATS, Format, Numeric

SHADERS = Path(__file__).with_name("shaders")
T = TypeVar("T")
NO_CHOICES: Mapping[str, str] = MappingProxyType({})
Values = dict[str, NDArray[np.float64]]
"""By output: (layers, height, width, channels)."""


def spell(value: object) -> str:
    return value.name if isinstance(value, Enum) and value.name else str(value)


class Choices:
    """Random numbers, and a record of the named choices that were made with them."""

    def __init__(self, seed: int, number: int, forced: Mapping[str, str]) -> None:
        self.random = np.random.default_rng([seed, number])
        self.made: dict[str, Any] = {}
        self._key, self._forced = (seed, number), forced

    def pick(self, name: str, options: Iterable[T]) -> T:
        """Depends on the name, not on earlier choices, so that forcing one leaves the rest."""
        listed, digest = list(options), sha256(f"{self._key} {name}".encode()).digest()
        choice = listed[int.from_bytes(digest) % len(listed)]
        if name in self._forced:
            spelled = {spell(each): each for each in listed}
            if self._forced[name] not in spelled:
                raise UsageError(f"here `{name}` is one of: {', '.join(spelled)}.")
            choice = spelled[self._forced[name]]
        self.made[name] = choice
        return choice

    def one_in(self, count: int, name: str) -> bool:
        return self.pick(name, [True] + [False] * (count - 1))


class Output(NamedTuple):
    name: str
    """Of an image with depth and stencil, `stencil` is the stencil."""
    resource: Image | Buffer
    tolerance: Tolerance = Tolerance()


@dataclass
class Case:
    commands: Sequence[Command]
    outputs: Sequence[Output]
    needs: Sequence[tuple[Format, FormatFeature]] = field(default_factory=list)
    free_edges: bool = False
    """Some corners are off the subpixel grid. Each draw's push constants begin with a shift."""


def formats(feature: FormatFeature) -> list[Format]:
    """Less scaled images and 64-bit channels, which no peer has, and what Vulkan 1.3 lacks."""
    vertex = feature == FormatFeature.VERTEX_BUFFER
    return [
        each
        for each in FORMATS.values()
        if feature in format_features(each)[vertex]
        and (vertex or each.numeric not in (Numeric.USCALED, Numeric.SSCALED))
        and each.channels[0].bits < 64
        and each.name not in ("A8_UNORM", "A1B5G5R5_UNORM_PACK16")
    ]


def prefix(format: Format) -> str:
    """GLSL's letter for the type that a format is read as."""
    return {Numeric.UINT: "u", Numeric.SINT: "i"}.get(format.numeric, "")


def wide_format(format: Format) -> str:
    """One that holds whatever a shader reads from `format`."""
    return "R32G32B32A32_" + (format.numeric.name if format.is_integer else "SFLOAT")


def fill(image: Image, random: np.random.Generator) -> Image:
    """Any bits, but floats stay from -1 to 1, so that errors of rounding have one scale."""
    image.memory.data[:] = random.integers(0, 256, image.memory.size, np.uint8)
    format = image.format
    if format.numeric in (Numeric.SFLOAT, Numeric.UFLOAT) and not format.is_compressed:
        low = -1 if format.numeric is Numeric.SFLOAT and not format.has_depth else 0
        for level, layer in np.ndindex(image.levels, image.layers):
            image.write(random.uniform(low, 1, image.read(level, layer).shape), level, layer)
    return image


@cache
def _stage(name: str, defines: str) -> Stage:
    text = f"#version 460\n{defines}{(SHADERS / name).read_text()}"
    code = compile_glsl(text, name.rpartition(".")[2], name, spirv_version=(1, 5))
    return Stage(read_module(code, name))


def stage(name: str, **defines: str | int) -> Stage:
    lines = (f"#define {k} {v if isinstance(v, str) else int(v)}\n" for k, v in defines.items())
    return _stage(name, "".join(lines))


def screen_pipeline(fragment: Stage, **state: Any) -> GraphicsPipeline:
    """Three vertices cover the target."""
    return GraphicsPipeline([stage("screen.vert"), fragment], PipelineState(**state))
