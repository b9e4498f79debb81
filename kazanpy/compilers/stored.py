"""Shader files, and the compiled modules that are stored beside their sources."""

import contextlib
import hashlib
from pathlib import Path

from kazanpy.compilers.includes import MAX_FILE_BYTES
from kazanpy.compilers.sources import Source, open_source
from kazanpy.errors import CompileError, LimitError
from kazanpy.files import open_file, read_file, write_atomically
from kazanpy.text import decode_text

_SPIRV_MAGIC = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")


def is_spirv(path: Path) -> bool:
    try:
        if path.is_fifo():  # a shader is read more than once
            raise CompileError(f"cannot read {path}: it is a pipe; save the shader as a file")
        with open_file(path, MAX_FILE_BYTES, "a shader") as file:
            return file.read(4) in _SPIRV_MAGIC or path.suffix.lower() == ".spv"
    except OSError as error:
        raise CompileError(f"cannot read {path}: {error.strerror}") from None


def load_spirv(path: Path, stage: str | None = None, entry_point: str | None = None) -> bytes:
    """The module in a file, or that of a source: the stored one if it is current."""
    if is_spirv(path):
        return _read(path)
    source = open_source(path, stage, entry_point)
    with contextlib.suppress(OSError, LimitError):
        module = _read(_beside(path, "spv"))
        recorded = decode_text(_read(_beside(path, "sha256")))
        if recorded.split() == _hashes(source, module).split():
            return module
    return source.compile()


def store_spirv(path: Path) -> Path:
    """Compile a source, store the module and the hashes beside it, and say where the module is."""
    source = open_source(path, None)
    module = source.compile()
    write_atomically(_beside(path, "spv"), module)
    write_atomically(_beside(path, "sha256"), _hashes(source, module).encode())
    return _beside(path, "spv")


def fingerprint(path: Path, stage: str | None) -> str:
    """A hash that changes whenever the file's module may."""
    if is_spirv(path):
        return hashlib.sha256(_read(path)).hexdigest()
    return _digest(open_source(path, stage))


def _read(path: Path) -> bytes:
    return read_file(path, MAX_FILE_BYTES, "a shader")


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}.{suffix}")


def _digest(source: Source) -> str:
    return hashlib.sha256(source.identity.encode(errors="replace")).hexdigest()


def _hashes(source: Source, module: bytes) -> str:
    return f"source {_digest(source)}\nmodule {hashlib.sha256(module).hexdigest()}\n"
