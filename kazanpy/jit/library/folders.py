"""The folders that hold libraries. Each installation has one, which goes once it is long unused."""

import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

PREFIX = "driver-"
MAX_IDLE_DAYS = 30


def hold(folder: Path) -> None:
    """Marks a folder as used now, and keeps it for as long as this process lives."""
    with suppress(OSError):
        os.utime(folder)
    with suppress(OSError):
        _lock(folder, folder.stat().st_ino)


@cache
def _lock(folder: Path, inode: int) -> None:
    import fcntl

    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)


def trim(parent: Path) -> None:
    for folder in parent.glob(PREFIX + "[0-9a-f]" * 20):
        with suppress(OSError):
            _remove_if_unused(folder)


def _remove_if_unused(folder: Path) -> None:
    import fcntl
    import shutil

    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)  # fails while any process holds it
        if os.fstat(handle).st_mtime < time.time() - MAX_IDLE_DAYS * 86400:
            shutil.rmtree(folder)
    finally:
        os.close(handle)
