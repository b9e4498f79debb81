"""Writing users' files."""

import contextlib
import os
from pathlib import Path

from kazanpy.errors import UsageError


def write_atomically(path: Path, data: bytes) -> None:
    """Make the folders, then replace the file whole or not at all."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device must not be renamed over.
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".kazanpy-{os.urandom(8).hex()}.tmp")
        try:
            with temporary.open("xb") as file:
                file.write(data)
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            temporary.replace(target)
        finally:
            with contextlib.suppress(OSError):
                temporary.unlink()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
