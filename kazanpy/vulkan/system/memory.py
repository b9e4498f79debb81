"""How much memory the driver's processes can fill before the system kills one of them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kazanpy.free_memory import installed_memory

_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _limit_files() -> Iterator[Path]:
    """Of this process's control group and those around it, in either version of them."""
    for line in _OWN_GROUPS.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for each in (own, *own.parents):
            if not controllers:
                yield _GROUPS / each / "memory.max"
            elif "memory" in controllers.split(","):
                yield _GROUPS / "memory" / each / "memory.limit_in_bytes"


def memory_limit() -> int:
    limits = [int(installed_memory())]
    with suppress(OSError, ValueError):
        for file in _limit_files():
            with suppress(OSError, ValueError):  # "max" is no limit
                limits.append(int(file.read_bytes()))
    return min(limits)


def available_memory() -> int:
    """What the machine could give now without swapping."""
    with suppress(OSError), open("/proc/meminfo", "rb") as lines:
        for line in lines:
            if line.startswith(b"MemAvailable:"):
                return int(line.split()[1]) << 10
    return memory_limit()
