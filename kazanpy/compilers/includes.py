"""`#include`, expanded here so that every compiler sees the same text and a hash can cover it."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath

from kazanpy.errors import CompileError, LimitError
from kazanpy.files import locate, name_on_disk, read_file
from kazanpy.text import decode_text

MAX_FILE_BYTES = 256 << 20
MAX_LINES = 1_000_000
"""Includes can multiply: thirty files that each include the next twice make a billion lines."""

_INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
_VERSION = re.compile(r"\s*#\s*version\b")
_ONCE = re.compile(r"\s*#\s*pragma\s+once\b")
_INCLUDE_EXTENSION = re.compile(r"\s*#\s*extension\s+GL_GOOGLE_include_directive\b")
_REPLACED = re.compile(r"[ \t]*#[ \t]*(include|version|pragma|extension)")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_NAMED_LINES = "#extension GL_GOOGLE_cpp_style_line_directive : enable"


def read_source(path: Path) -> str:
    try:
        return decode_text(read_file(path, MAX_FILE_BYTES, "a shader"))
    except OSError as error:
        raise CompileError(f"cannot read {path}: {error.strerror}") from None


def has_version(text: str) -> bool:
    return any(map(_VERSION.match, text.split("\n")))


def expand(source: str, name: str, folders: Sequence[Path] = ()) -> str:
    """One text, with `#line` marks that keep each line's file and number.

    An include is sought beside the file that names it, then in `folders`. The result does not
    depend on where the files are, on their line ends, or on a byte-order mark.
    """
    once: set[Path] = set()

    def walk(text: str, label: str, stack: tuple[Path, ...]) -> Iterator[str]:
        text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")).rstrip("\n")
        text = _COMMENT.sub(_close_each_line, text)
        code = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
        for index, (line, bare) in enumerate(zip(text.split("\n"), code.split("\n"), strict=True)):
            resume = line_mark(index + 2, label)
            if match := _INCLUDE.match(bare):
                yield from include(match[1].replace("\\", "/"), label, stack)
                yield resume
            elif _VERSION.match(bare) and not stack:
                yield from (bare, _NAMED_LINES, resume)
            elif _ONCE.match(bare) or _INCLUDE_EXTENSION.match(bare):
                once.update(stack[-1:] if _ONCE.match(bare) else ())
                yield ""
            else:
                yield line

    def include(wanted: str, parent: str, stack: tuple[Path, ...]) -> Iterator[str]:
        places = [*(path.parent for path in stack[-1:]), *folders]
        exact = (at / name_on_disk(wanted) for at in places)
        files = chain(exact, (locate(at, wanted) for at in places))
        path = next((file.resolve() for file in files if os.path.isfile(file)), None)
        if path is None:
            # Only the compiler knows whether this line is under a false `#if`.
            yield f'#error cannot find the included file "{wanted}"'
        elif path not in once and path not in stack:
            label = str(PurePosixPath(parent).parent / wanted)
            yield line_mark(1, label)
            yield from walk(read_source(path), label, (*stack, path))

    lines, size = [], 0
    for line in walk(source, name, ()):
        lines.append(line)
        if (size := size + len(line)) > MAX_FILE_BYTES:
            raise LimitError(f"{name} is over {MAX_FILE_BYTES >> 20} MB with its includes")
        if len(lines) > MAX_LINES:
            raise CompileError(f"{name} has over {MAX_LINES:,} lines with its includes")
    return "\n".join(lines) + "\n"


def _close_each_line(comment: re.Match[str]) -> str:
    """Split a comment that shares a line with a directive, since that line may be replaced."""
    text, (start, end) = comment.string, comment.span()
    line_start = text.rfind("\n", 0, start) + 1
    touches = _REPLACED.search(text, line_start, start) or _REPLACED.match(text, end)
    return comment[0].replace("\n", " */\n/* ") if touches else comment[0]


def line_mark(line: int, label: str) -> str:
    return '#line {} "{}"'.format(line, re.sub(r'["\\\n]', "/", label))
