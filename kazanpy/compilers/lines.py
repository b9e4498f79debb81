"""Puts the source's text in modules whose compilers give only line numbers."""

import os
import re
import struct
from collections.abc import Mapping
from pathlib import Path

from kazanpy.compilers.includes import read_source
from kazanpy.spirv.grammar import Op

_SLANG = 11
_MOST_BYTES = 4 * 0xFFF0
"""Of text in one instruction, whose length in words has 16 bits."""


def with_sources(module: bytes, folder: Path, labels: Mapping[str, str]) -> bytes:
    """Slang names files by absolute paths, which would tie a stored module to one machine.

    `labels` replaces whole file names.
    """
    parts, at, after_source = [module[:20]], 20, 0
    sources: dict[str, bytes] = {}
    while at < len(module):
        op, length = struct.unpack_from("<HH", module, at)
        part = module[at : at + 4 * length]
        at += 4 * length
        path = os.fsdecode(part[8:].rstrip(b"\0")) if op == Op.String else ""
        if os.path.isabs(path) and os.path.isfile(path):
            relative = Path(os.path.relpath(os.path.realpath(path), folder.resolve()))
            label = labels.get(relative.name, relative.as_posix())
            part = _instruction(Op.String, part[4:8], label)
            text = re.sub(r"\r\n?|\0", "\n", read_source(Path(path)).removeprefix("\ufeff"))
            if label and len(text.encode()) < _MOST_BYTES:
                head = struct.pack("<II", _SLANG, 1) + part[4:8]
                sources.setdefault(label, _instruction(Op.Source, head, text))
        parts.append(part)
        after_source = len(parts) if op in (Op.String, Op.Source) else after_source
    parts[after_source:after_source] = sources.values()
    return b"".join(parts)


def with_text(module: bytes, text: str) -> bytes:
    """Completes an OpSource that names a file, as the glslang in Slang's wheel leaves it."""
    at = 20
    while at < len(module) and len(text.encode(errors="replace")) < _MOST_BYTES:
        op, length = struct.unpack_from("<HH", module, at)
        end = at + 4 * length
        if op == Op.Source and length == 4:
            source = _instruction(Op.Source, module[at + 4 : end], text.replace("\0", " "))
            return module[:at] + source + module[end:]
        at = end
    return module


def _instruction(op: Op, head: bytes, text: str) -> bytes:
    data = head + text.encode(errors="replace")
    data += bytes(4 - len(data) % 4)
    return struct.pack("<HH", op, 1 + len(data) // 4) + data
