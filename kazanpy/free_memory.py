"""How much memory there is, for work that would not survive finding out by itself."""

import math
import mmap
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from kazanpy.errors import LimitError

P = ParamSpec("P")
T = TypeVar("T")

PLENTY = 512 << 20
"""Memory is spent on mere speed only while this much is left over."""

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def has_free_memory(size: int) -> bool:
    """Whether the system would grant this many more bytes. Asking touches none of them."""
    try:
        mmap.mmap(-1, size, access=mmap.ACCESS_COPY).close()
    except (OSError, MemoryError):
        return False
    return True


def require_free_memory(size: int, purpose: str) -> None:
    if not has_free_memory(size):
        raise LimitError(
            f"out of memory: {purpose} needs {-(-size >> 20):,} MB more. "
            "Free some, or raise the process's limit (`ulimit -v`, `ulimit -d`)."
        )


@cache
def memory_cap() -> float:
    """What `ulimit -v` and `ulimit -d` allowed this process when it first asked."""
    if sys.platform == "win32":
        return math.inf
    import resource

    caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((cap for cap in caps if cap != resource.RLIM_INFINITY), default=math.inf)


@cache
def installed_memory() -> float:
    """The machine's, or its container's. Linux grants more, and kills the process that uses it."""
    sizes = [math.inf]
    if hasattr(os, "sysconf"):
        sizes.append(os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE)
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError), open(path, "rb") as file:
            sizes.append(int(file.read()))
    return min(size for size in sizes if size > 0)


def within_memory(function: Callable[P, T]) -> Callable[P, T]:
    """Makes a function report a lack of memory as a LimitError."""

    @wraps(function)
    def guarded(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return function(*arguments, **options)
        except MemoryError as error:
            detail = f" ({error})" if str(error) else ""
        # Out here the error has let go of its frames, and so of their arrays.
        raise LimitError(f"out of memory{detail}. Free some, or use smaller sizes.")

    return guarded
