"""Reading a script, and the files that it names."""

from pathlib import Path

from kazanpy.amber.outcome import ScriptError
from kazanpy.files import read_file
from kazanpy.text import decode_text

MAX_FILE_BYTES = 256 << 20


def read_bytes(path: Path) -> bytes:
    try:
        return read_file(path, MAX_FILE_BYTES, "a script and each of its files")
    except (OSError, ValueError) as error:
        raise ScriptError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path))
