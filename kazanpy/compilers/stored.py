"""Shader files, and the compiled modules that are stored beside their sources."""

import contextlib
import hashlib
from pathlib import Path

from kazanpy.compilers.glsl import GLSL_STAGES, compile_expanded
from kazanpy.compilers.includes import expand, read_source
from kazanpy.errors import CompileError, LimitError
from kazanpy.files import write_atomically

MAX_FILE_BYTES = 256 << 20

_SPIRV_MAGIC = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")


def is_spirv(path: Path) -> bool:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LimitError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, the limit for a shader")
        with path.open("rb") as file:
            return file.read(4) in _SPIRV_MAGIC or path.suffix.lower() == ".spv"
    except OSError as error:
        raise CompileError(f"cannot read {path}: {error.strerror}") from None


def load_spirv(path: Path, stage: str | None = None) -> bytes:
    """The module in a file, or that of a source: the stored one if it is current."""
    if is_spirv(path):
        return path.read_bytes()
    stage, text = _source(path, stage)
    with contextlib.suppress(OSError):
        module = _beside(path, "spv").read_bytes()
        if _beside(path, "sha256").read_bytes().split() == _hashes(stage, text, module).split():
            return module
    return _compile(path, stage, text)


def store_spirv(path: Path) -> Path:
    """Compile a source, store the module and the hashes beside it, and say where the module is."""
    stage, text = _source(path, None)
    module = _compile(path, stage, text)
    write_atomically(_beside(path, "spv"), module)
    write_atomically(_beside(path, "sha256"), _hashes(stage, text, module))
    return _beside(path, "spv")


def _source(path: Path, stage: str | None) -> tuple[str, str]:
    stage = stage or path.name.lower().removesuffix(".glsl").rpartition(".")[2]
    if stage not in GLSL_STAGES:
        suffixes = ", ".join(f".{known}" for known in GLSL_STAGES)
        raise CompileError(f"{path} is not SPIR-V, and its name ends in none of {suffixes}")
    return stage, expand(read_source(path), path.name, [path.parent])


def _compile(path: Path, stage: str, text: str) -> bytes:
    return compile_expanded(text, stage, str(path), debug=True)


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}.{suffix}")


def _hashes(stage: str, text: str, module: bytes) -> bytes:
    source = hashlib.sha256(f"{stage}\n{text}".encode(errors="replace")).hexdigest()
    return f"source {source}\nmodule {hashlib.sha256(module).hexdigest()}\n".encode()
