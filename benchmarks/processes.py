"""Finds the processes that kazanpy's driver has started for a program."""

import mmap
import time
from contextlib import suppress
from pathlib import Path


def driver_processes(program: int) -> tuple[int, int]:
    """The keeper and the server. Neither is the program's child, but their command names it."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It may end at any moment.
            command = (folder / "cmdline").read_bytes()
            if b"/keeper.py\0" in command and command.endswith(b" %d\0" % program):
                after_name = (folder / "stat").read_text().rpartition(")")[2]
                parents[int(folder.name)] = int(after_name.split()[1])
    [pair] = [(parent, child) for child, parent in parents.items() if parent in parents]
    return pair


def _is_running(process: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def have_ended(*processes: int) -> bool:
    """Waits up to half a minute for that."""
    deadline = time.monotonic() + 30
    while any(map(_is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not any(map(_is_running, processes))


def resident_bytes(process: int) -> int:
    """0 once it has ended."""
    with suppress(OSError):
        return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * mmap.PAGESIZE
    return 0
