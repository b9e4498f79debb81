"""Machine code on disk. The cache is disposable: any trouble with it only costs time."""

import hashlib
import os
import stat
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

MAX_BYTES = 256 << 20
"""Past this, the entries that were written longest ago go."""

_TRIM_EVERY = 4 << 20
"""Bytes written, on average, by all processes together."""
_BLOCK = 4096
_ABANDONED = 3600
"""Seconds after which a partial entry's writer must have been killed."""

_CHECKSUM_SIZE = hashlib.sha256().digest_size


@cache
def source_version() -> str:
    """Changes whenever the code that emits kernels does, in a checkout as in a release."""
    package = Path(__file__).parent.parent
    digest = hashlib.sha256()
    for layer in ("spirv", "jit", "texel", "shader", "raster", "device"):
        for folder, _, names in sorted(os.walk(package / layer)):
            for name in sorted(name for name in names if name.endswith(".py")):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    digest.update(file.read())
    return digest.hexdigest()


def location() -> Path | None:
    setting = os.environ.get("KAZANPY_CACHE", "").strip()
    if setting.lower() == "off":
        return None
    if setting:
        return Path(os.path.expanduser(setting))  # Path.expanduser raises for an unknown user
    import platformdirs

    return platformdirs.user_cache_path("kazanpy")


def is_private(status: os.stat_result) -> bool:
    """An entry is code that will run, so it counts only if nobody else could have written it."""
    if not hasattr(os, "geteuid"):
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _open_at_once(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))  # even if it is a pipe


def read(key: str) -> bytes | None:
    folder = location()
    if folder is None:
        return None
    with suppress(OSError), open(folder / f"{key}.kernel", "rb", opener=_open_at_once) as file:
        status = os.fstat(file.fileno())
        if is_private(status) and stat.S_ISREG(status.st_mode) and status.st_size <= MAX_BYTES:
            checksum, code = file.read(_CHECKSUM_SIZE), file.read()
            if checksum == _checksum(key, code):
                return code
    return None


def write(key: str, code: bytes) -> None:
    folder = location()
    if folder is None:
        return
    import tempfile

    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, temporary = tempfile.mkstemp(dir=folder, suffix=".partial")
        try:
            with open(handle, "wb") as file:
                file.write(_checksum(key, code) + code)
            os.replace(temporary, folder / f"{key}.kernel")
        finally:
            Path(temporary).unlink(missing_ok=True)
    # By chance, so that no process needs to keep count.
    if int.from_bytes(os.urandom(4)) % _TRIM_EVERY < len(code) + _BLOCK:
        with suppress(OSError):
            _trim(folder)


def _trim(folder: Path) -> None:
    """Other processes may be doing the same."""
    entries, total = [], 0
    for path in folder.iterdir():
        with suppress(OSError):
            if path.suffix == ".kernel":
                entries.append((path.stat(), path))
            elif path.match("tmp*.partial") and path.stat().st_mtime < time.time() - _ABANDONED:
                path.unlink()
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            with suppress(OSError):
                path.unlink()
