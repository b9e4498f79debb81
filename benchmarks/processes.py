"""Finds the processes that kazanpy's driver has started for a program."""

from contextlib import suppress
from pathlib import Path


def driver_processes(program: int) -> tuple[int, int]:
    """The keeper and the server. Neither is the program's child, but their command names it."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It may end at any moment.
            command = (folder / "cmdline").read_bytes()
            if b"/keeper.py\0" in command and command.endswith(b" %d\0" % program):
                parents[int(folder.name)] = int(
                    (folder / "stat").read_text().rsplit(")")[-1].split()[1]
                )
    [pair] = [(parent, child) for child, parent in parents.items() if parent in parents]
    return pair
