"""Slang and HLSL to SPIR-V, through the `compilers` extra."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from kazanpy.compilers.includes import check_repeats
from kazanpy.compilers.lines import with_sources
from kazanpy.compilers.programs import missing, package_folder, run_compiler, scratch_folder
from kazanpy.errors import CompileError
from kazanpy.spirv.stage_kinds import STAGE_KINDS

STAGES = {kind.suffix: kind.slang[0] for kind in STAGE_KINDS}
REGISTER_SHIFTS = {"b": 0, "t": 100, "s": 200, "u": 300}
"""Direct3D numbers each kind of register from 0, where Vulkan has one row of bindings."""

_HLSL = ("-lang", "hlsl", "-matrix-layout-column-major")
_REFERENCE = re.compile(
    r'#\s*include\s*["<](?P<file>[^">\n]+)[">]'
    r'|\b(?:import|__import|__include)\s+(?:"(?P<quoted>[^"\n]+)"|(?P<dotted>[\w.]+))\s*;'
)
_DIAGNOSTIC = re.compile(r"^(?:fatal |internal )?error(?:\[\w+\])?: (.*)((?:\n[ \d].*)*)", re.M)
_NOISE = re.compile(r"compilation ceased|import failed due to")
_NO_ENTRY_POINT = (
    'it has no entry point. Mark each one, as in `[shader("vertex")]`, '
    "or give `stage` and `entry_point`."
)


def references(text: str) -> Iterator[str]:
    """The relative paths that a source may include or import."""
    for match in _REFERENCE.finditer(text):
        if match["file"]:
            yield match["file"]
        else:
            stem = (match["quoted"] or match["dotted"].replace(".", "/")).removesuffix(".slang")
            yield from (f"{stem}.slang", f"{stem.replace('_', '-')}.slang")


def options_for(path: Path, text: str, stage: str | None, entry_point: str | None) -> list[str]:
    """A file that marks its entry points is compiled whole. `text` has its includes too."""
    options = list(_HLSL) if path.suffix.lower() == ".hlsl" else []
    if re.search(r":\s*register\s*\(", text):
        for kind, shift in REGISTER_SHIFTS.items():
            options += [f"-fvk-{kind}-shift", str(shift), "all"]
    options.append(f"./{path.name}")
    if (stage or entry_point) and not re.search(r"\[\s*shader\s*\(", text, re.IGNORECASE):
        options += ["-entry", entry_point or "main", *(("-stage", STAGES[stage]) if stage else ())]
    return options


def compile_file(path: Path, options: Sequence[str]) -> bytes:
    return _run(path.parent, str(path), options, lambda file: os.path.normpath(path.parent / file))


def compile_with(path: Path, text: str, addition: str, entry_point: str) -> bytes:
    """Compile an entry point in `addition`, which sees all of the file. `text` is as above."""
    with scratch_folder(str(path)) as scratch:
        whole = Path(scratch, f"kazanpy-addition{path.suffix}")
        whole.write_bytes(os.fsencode(f'#include "{path.resolve().as_posix()}"\n{addition}'))
        options = [*options_for(path, text, None, None)[:-1], "-I", ".", str(whole)]
        return _run(
            path.parent,
            str(path),
            [*options, "-entry", entry_point],
            lambda file: os.path.normpath(path.parent / file),
            {whole.name: ""},
        )


def compile_hlsl(
    source: str,
    stage: str,
    name: str = "shader",
    *,
    entry_point: str = "main",
    files: Mapping[str, str] | None = None,
) -> bytes:
    """Compile one stage as DXC would: a register's number is its binding.

    `files` holds what may be included, by relative path. Includes are sought beside `name` first.
    """
    if stage not in STAGES:
        raise CompileError(f"{name}: the stage is {stage!r}; use one of {', '.join(STAGES)}")
    check_repeats(name, {**(files or {}), name: source})
    with scratch_folder(name) as scratch:
        root = Path(scratch).resolve()
        home = (root / name).resolve().parent
        main = (home if home.is_relative_to(root) else root) / "kazanpy-source.hlsl"
        texts = {(root / path).resolve(): text for path, text in (files or {}).items()}
        for path, text in {**texts, main: source}.items():
            if not path.is_relative_to(root):
                raise CompileError(f"{name}: the paths of its files must be relative, with no `..`")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode(errors="replace"))
            except OSError as error:
                raise CompileError(f"{name}: cannot use {path.name}: {error.strerror}") from None
        entry = ("-entry", entry_point, "-stage", STAGES[stage])
        options = (*_HLSL, "-I", ".", f"./{main.relative_to(root)}", *entry)
        return _run(
            root,
            name,
            options,
            lambda file: name if file.endswith(main.name) else file,
            {main.name: name},
        )


def _run(
    folder: Path,
    name: str,
    options: Sequence[str],
    label: Callable[[str], str],
    renamed: Mapping[str, str] | None = None,
) -> bytes:
    """`label` names a file in messages, and `renamed` in the module."""
    home = package_folder("slangpy")
    library = home and min(home.glob("*slang-compiler*"), default=None)
    if not library:
        raise missing(name, "Slang or HLSL", "compilers")
    script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("slangc.py")), str(library)]
    module = run_compiler(
        lambda output: [*script, output, *options, "-fvk-use-entrypoint-name", "-g1"],
        folder,
        name,
        lambda log: list(_tidy(log, label)) or log.splitlines(),
    )
    return with_sources(module, folder, renamed or {})


def _tidy(log: str, label: Callable[[str], str]) -> Iterator[str]:
    """Each error as `file:line:column: text`."""
    for title, body in _DIAGNOSTIC.findall(log):
        place = re.search(r"--> (.*?)(:\d+:\d+)", body)
        detail = re.search(r"\| +\^+ (.+)", body)
        if "no exported symbols" in title:
            yield _NO_ENTRY_POINT
        elif not _NOISE.search(title) and (place or title != "undefined identifier"):
            prefix = f"{label(place[1])}{place[2]}: " if place else ""
            yield prefix + (detail[1] if detail else title)
