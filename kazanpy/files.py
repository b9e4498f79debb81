"""Reading and writing users' files."""

import contextlib
import errno
import io
import os
import stat
import unicodedata
from pathlib import Path
from typing import BinaryIO

from kazanpy.errors import LimitError, UsageError

_PIPE_PATIENCE = 1000
"""Milliseconds for a writer to open a named pipe. Once it has, it may take its time."""


def open_file(path: Path, limit: int, kind: str) -> BinaryIO:
    """A seekable file of at most `limit` bytes. `kind` is such as "a shader".

    What cannot be read raises OSError: so does a device, or a pipe that nothing writes to.
    """
    mode = path.stat().st_mode
    if stat.S_ISCHR(mode) or stat.S_ISBLK(mode):
        raise OSError(errno.EINVAL, "it is a device, not a file")
    file: BinaryIO = _drained(path, limit) if stat.S_ISFIFO(mode) else path.open("rb")
    try:
        if file.seek(0, os.SEEK_END) > limit:
            raise LimitError(f"{path} is over {limit >> 20:,} MB, the limit for {kind}")
        file.seek(0)
    except BaseException:
        file.close()
        raise
    return file


def read_file(path: Path, limit: int, kind: str) -> bytes:
    """All of what `open_file` gives."""
    with open_file(path, limit, kind) as file:
        return file.read()


def _drained(path: Path, limit: int) -> BinaryIO:
    """What comes through a pipe, until that is past the limit."""
    import select

    data = io.BytesIO()
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        poll = select.poll()
        poll.register(pipe, select.POLLIN)
        poll.poll(_PIPE_PATIENCE)
        os.set_blocking(pipe.fileno(), True)
        while data.tell() <= limit and data.write(pipe.read(1 << 20)):
            pass
    if not data.tell():
        raise OSError(errno.EINVAL, "it is a pipe that nothing writes to")
    return data


def name_on_disk(written: str) -> str:
    """Names are taken to be UTF-8, even where the locale says ASCII."""
    return os.fsdecode(written.encode(errors="surrogateescape"))


def portable_name(name: str) -> str:
    """A file's name, the same whichever system saved it and in any locale."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="surrogateescape"))


def locate(folder: Path, written: str) -> Path:
    """The file that another file names, with either separator.

    Windows and macOS ignore letter case, and macOS how accents are composed. So where the name as
    written is missing, one that differs only in those ways stands in, if it is the only one.
    """
    relative = Path(name_on_disk(written.replace("\\", "/")))
    found = folder
    for part in relative.parts:
        if not os.path.lexists(found / part):
            try:
                wanted = portable_name(part).lower()
                (part,) = (e for e in os.listdir(found) if portable_name(e).lower() == wanted)
            except (OSError, ValueError):
                return folder / relative
        found /= part
    return found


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
