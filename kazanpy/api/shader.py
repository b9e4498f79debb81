"""Shaders: one entry point of a SPIR-V module."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from kazanpy.api.arguments import brief, choose, mapping, suggest
from kazanpy.compilers import compile_glsl
from kazanpy.compilers.stored import load_spirv
from kazanpy.errors import UsageError
from kazanpy.float_modes import methods_in_default_modes
from kazanpy.free_memory import within_memory
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import GRAPHICS_KINDS, KINDS_BY_NAME, KINDS_BY_SUFFIX, stage_name

Constants = Mapping[Any, bool | int | float]


@methods_in_default_modes
class Shader:
    """From the path of a SPIR-V, GLSL, Slang, HLSL or Zig file, or from the bytes of a module.

    `stage` or `entry_point` chooses among several entry points. `constants` gives specialization
    constants, by name or id.
    """

    @within_memory
    def __init__(
        self,
        source: str | os.PathLike[str] | bytes,
        *,
        stage: str | None = None,
        entry_point: str | None = None,
        constants: Constants | None = None,
    ) -> None:
        suffix = None if stage is None else _suffix(stage)
        data, name = _read(source, suffix, entry_point)
        self.__setstate__((data, name, entry_point, suffix, constants))

    @classmethod
    @within_memory
    def from_glsl(
        cls, source: str, stage: str, *, name: str | None = None, constants: Constants | None = None
    ) -> Self:
        """Compile GLSL text. Messages call it `name`; includes start from the current folder."""
        if not isinstance(source, str):
            raise UsageError(f"GLSL source must be a str, not {brief(source)}")
        suffix = _suffix(stage)
        name = name or f"shader.{suffix}"
        data = compile_glsl(source, suffix, name, include_folders=[Path()], debug=True)
        shader = cls.__new__(cls)
        shader.__setstate__((data, name, None, suffix, constants))
        return shader

    @property
    def name(self) -> str:
        return self._stage.name

    @property
    def stage(self) -> str:
        """Such as "vertex" or "fragment"."""
        return stage_name(self._stage.model).replace(" ", "_")

    @property
    def spirv(self) -> bytes:
        return self._stage.module.data

    def __repr__(self) -> str:
        return f"<kazanpy.Shader {self.name} ({self.stage})>"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._recipe

    def __setstate__(self, recipe: tuple[Any, ...]) -> None:
        data, name, entry_point, suffix, constants = recipe
        module = read_module(data, name)
        ids = [constant.spec_id for constant in module.specialization_constants]
        values = {}
        for key, value in mapping("constants", constants).items():
            key = int(key) if str(key).isdecimal() else key
            if not isinstance(key, str) and key not in ids:
                raise UsageError(f"{name} has no constant with id {key}. {suggest(key, ids)}")
            values[key] = value
        model = KINDS_BY_SUFFIX[suffix].model if suffix else None
        self._stage = Stage(module, entry_point, model, values)
        self._recipe = data, name, entry_point, suffix, values


@within_memory
def graphics_shaders(source: Any, constants: Constants | None = None) -> list[Shader]:
    """A shader for each stage of a graphics pipeline that a file has an entry point for."""
    data, name = _read(source, None, None)
    models = {entry.model for entry in read_module(data, name).entry_points}
    suffixes: list[str | None] = [kind.suffix for kind in GRAPHICS_KINDS if kind.model in models]
    shaders = []
    for suffix in suffixes or [None]:
        shaders.append(Shader.__new__(Shader))
        shaders[-1].__setstate__((data, name, None, suffix, constants))
    return shaders


def _read(source: object, suffix: str | None, entry_point: str | None) -> tuple[bytes, str]:
    """The module, and its name for messages."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), "shader"
    if isinstance(source, str) and ("\n" in source or "#version" in source):
        raise UsageError("Shader() takes a path. For source text, use Shader.from_glsl().")
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"a shader is a path or SPIR-V bytes, not {brief(source)}")
    return load_spirv(Path(source), suffix, entry_point), Path(source).name


def _suffix(stage: str) -> str:
    return choose("stage", stage, KINDS_BY_NAME | KINDS_BY_SUFFIX, "VK_SHADER_STAGE_").suffix
