"""Source files in each language: all that a module depends on, and how to make it."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from kazanpy.compilers import glsl
from kazanpy.compilers.includes import expand, read_source
from kazanpy.errors import CompileError


class Source(NamedTuple):
    identity: str
    """Changes whenever the module may; not with the folder, line ends or a byte-order mark."""
    compile: Callable[[], bytes]


def open_source(path: Path, stage: str | None, entry_point: str | None = None) -> Source:
    """The stage, if none is given, is that in a name such as `lit.frag` or `lit.frag.hlsl`."""
    suffix = path.suffix.lower()
    stem = path.stem if suffix in _LANGUAGES else path.name
    named = stem.lower().rpartition(".")[2]
    stage = stage or (named if named in glsl.GLSL_STAGES else None)
    return _LANGUAGES.get(suffix, _glsl)(path, stage, entry_point)


def _glsl(path: Path, stage: str | None, _: str | None) -> Source:
    if stage is None:
        suffixes = ", ".join(
            [*(f".{each}" for each in glsl.GLSL_STAGES), ".slang", ".hlsl", ".zig", ".spvasm"]
        )
        raise CompileError(f"{path} is not SPIR-V, and its name ends in none of {suffixes}")
    text = expand(read_source(path), path.name, [path.parent])
    return Source(
        f"{stage}\n{text}", lambda: glsl.compile_expanded(text, stage, str(path), debug=True)
    )


def _slang(path: Path, stage: str | None, entry_point: str | None) -> Source:
    from kazanpy.compilers import slang

    texts = gather(path, slang.references)
    options = slang.options_for(path, "\n".join(texts.values()), stage, entry_point)
    return Source(ascii((options, texts)), lambda: slang.compile_file(path, options))


def _zig(path: Path, *_: str | None) -> Source:
    from kazanpy.compilers import zig

    texts = gather(path, zig.references)
    return Source(ascii(texts), lambda: zig.compile_file(path, texts))


def _assembly(path: Path, *_: str | None) -> Source:
    from kazanpy.spirv.assembler import assemble

    text = read_source(path).removeprefix("\ufeff")
    return Source(text.replace("\r\n", "\n"), lambda: assemble(text, str(path)))


_LANGUAGES: dict[str, Callable[[Path, str | None, str | None], Source]] = {
    ".glsl": _glsl,
    ".slang": _slang,
    ".hlsl": _slang,
    ".zig": _zig,
    ".spvasm": _assembly,
}


def gather(path: Path, references: Callable[[str], Iterable[str]]) -> dict[str, str]:
    """The text of a file and of all that it may name, directly or not, by relative path."""
    texts: dict[str, str] = {}
    pending, seen = [path.name], {path.resolve()}
    while pending:
        name = pending.pop()
        texts[name] = re.sub(r"\r\n?", "\n", read_source(path.parent / name).removeprefix("\ufeff"))
        for wanted in references(texts[name]):
            for folder in (Path(name).parent, Path()):
                relative = folder / wanted.replace("\\", "/")
                file = path.parent / relative
                if os.path.isfile(file) and file.resolve() not in seen:
                    seen.add(file.resolve())
                    pending.append(relative.as_posix())
    return texts
