"""Reading a script, and the files that it names."""

import re
from pathlib import Path

from kazanpy.amber.outcome import ScriptError


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise ScriptError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


def read_text(path: Path) -> str:
    """With plain line ends and no byte-order mark. Stray bytes in a comment do no harm."""
    data = read_bytes(path)
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return re.sub(r"\r\n?", "\n", data.decode(encoding, errors="replace"))
