"""A script's shaders, as SPIR-V modules."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from kazanpy import compilers
from kazanpy.amber.outcome import Place, ScriptError
from kazanpy.amber.robust import clamp_indices
from kazanpy.amber.script import AttachedShader, Shader
from kazanpy.compilers.slang import compile_hlsl
from kazanpy.errors import CompileError, SpirvError
from kazanpy.files import locate
from kazanpy.spirv.assembler import assemble
from kazanpy.spirv.module import Module
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import KINDS_BY_NAME

_VERSIONS = ((1, 3), (1, 5))
"""Tried in turn for a shader with no TARGET_ENV. From 1.4 on, entry points must list more."""

_PASSTHROUGH = """
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint Vertex %main "main" %in %out
OpName %in "position"
OpDecorate %in Location 0
OpDecorate %out BuiltIn Position
%void = OpTypeVoid
%signature = OpTypeFunction %void
%float = OpTypeFloat 32
%vec4 = OpTypeVector %float 4
%input = OpTypePointer Input %vec4
%output = OpTypePointer Output %vec4
%in = OpVariable %input Input
%out = OpVariable %output Output
%main = OpFunction %void None %signature
%start = OpLabel
%position = OpLoad %vec4 %in
OpStore %out %position
OpReturn
OpFunctionEnd
"""


def passthrough(name: str, stage: str, line: int) -> Shader:
    if stage != "vertex":
        raise ScriptError(f"only a vertex shader can be a passthrough, not a {stage} shader.")
    return Shader(name, stage, "SPIRV-ASM", _PASSTHROUGH, line)


def virtual_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


class Shaders:
    """Compiles each shader once."""

    def __init__(self, folder: Path, files: Mapping[str, str], place: Place) -> None:
        self._folder, self._files, self._place = folder, files, place
        self._modules: dict[tuple[Shader, str], Module] = {}
        self._stages: dict[tuple[str, AttachedShader], Stage] = {}

    def stage(self, name: str, attached: AttachedShader) -> Stage:
        if (name, attached) not in self._stages:
            module, model = self.module(attached), KINDS_BY_NAME[name].model
            if attached.clamp_indices:
                module = read_module(clamp_indices(module), module.name)
            constants = dict(attached.specialization)
            self._stages[name, attached] = Stage(module, attached.entry_point, model, constants)
        return self._stages[name, attached]

    def module(self, attached: AttachedShader) -> Module:
        shader = attached.shader
        key = shader, attached.entry_point if shader.language == "HLSL" else ""
        if key not in self._modules:
            line, self._place.line = self._place.line, shader.line
            try:
                self._modules[key] = self._read(*key)
            except (CompileError, SpirvError) as error:
                raise self._relocated(shader, error) from None
            self._place.line = line
        return self._modules[key]

    def _relocated(self, shader: Shader, error: Exception) -> Exception:
        """Counts the message's lines from the top of the script, and blames the first."""
        if shader.first_line is not None:
            before = shader.first_line - 1
            pattern = re.compile(re.escape(shader.name) + r":(\d+)")
            if first := pattern.search(str(error)):
                self._place.line = before + int(first[1])
            error.args = (pattern.sub(lambda match: f"line {before + int(match[1])}", str(error)),)
        return error

    def _read(self, shader: Shader, entry_point: str) -> Module:
        *earlier, last = [shader.version] if shader.version else _VERSIONS
        for version in earlier if shader.language in ("GLSL", "SPIRV-ASM") else ():
            try:
                return read_module(self._compile(shader, entry_point, version), shader.name)
            except (CompileError, SpirvError):
                continue
        return read_module(self._compile(shader, entry_point, last), shader.name)

    def _compile(self, shader: Shader, entry_point: str, version: tuple[int, int]) -> bytes:
        source, name = shader.source, shader.path or shader.name
        if isinstance(source, bytes):
            return source
        if shader.language == "SPIRV-HEX":
            return _from_hex(source)
        if shader.language == "SPIRV-ASM":
            return assemble(source, name=name, version=version)
        stage = KINDS_BY_NAME[shader.stage].suffix
        if shader.language == "HLSL":
            return compile_hlsl(
                source, stage, name=name, entry_point=entry_point, files=self._files
            )
        folders = [locate(self._folder, shader.path or "_").parent]
        return compilers.compile_glsl(
            source, stage, name, spirv_version=version, include_folders=folders
        )


def _from_hex(text: str) -> bytes:
    try:
        return bytes(int(word, 16) for word in re.sub("#.*", "", text).split())
    except ValueError:
        raise ScriptError("SPIR-V in hex is a list of bytes, such as 0x03 0x02 0x23.") from None
