"""Frame time beside that of another checkout of kazanpy, in one run."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from time import sleep
from typing import Any

from benchmarks.contestants import KAZANPY, alternate, repeat
from benchmarks.light import PAUSE, WARM_UP
from benchmarks.vulkan.drivers import KAZANPY_DRIVER
from benchmarks.workloads import Size
from kazanpy.errors import KazanError, UsageError

SERVER = Path(__file__).with_name("against_server.py")
HERE, THERE = "this checkout", "the other"
CONTESTANTS = {"internal": KAZANPY, "driver": KAZANPY_DRIVER}
TURNS_A_ROUND = 6
"""A difference of a few percent shows only in many frames."""


@contextmanager
def _server(checkout: Path, *arguments: object) -> Iterator[Callable[[str], str]]:
    """Gives the function that asks the process something."""
    with subprocess.Popen(
        [sys.executable, "-P", "-B", SERVER, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def ask(question: str) -> str:
            print(question, file=process.stdin, flush=True)
            if process.stdout and (line := process.stdout.readline()):
                return str(line.strip())
            raise KazanError(f"the benchmark of {checkout} failed; its own message is above.")

        yield ask


def _frame(ask: Callable[[str], str]) -> float:
    sleep(PAUSE)
    return float(ask("frame"))


def _measure(other: Path, rounds: int, *arguments: object) -> dict[str, Any]:
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(_server(checkout, *arguments))
            for name, checkout in ((HERE, SERVER.parents[1]), (THERE, other))
        }
        frames = {name: partial(_frame, ask) for name, ask in servers.items()}
        for frame in frames.values():
            frame()
            repeat(frame, WARM_UP * rounds / 2)
        return {
            "seconds": alternate(frames, TURNS_A_ROUND * rounds),
            "same_bytes": servers[HERE]("digest") == servers[THERE]("digest"),
        }


def run(other: Path, workloads: list[str], size: Size, rounds: int) -> dict[str, Any]:
    if not all((other / each / "__init__.py").is_file() for each in ("kazanpy", "benchmarks")):
        raise UsageError(f"{other} is not a checkout. Name a folder with kazanpy and benchmarks.")
    return {
        mode: {each: _measure(other.resolve(), rounds, name, each, *size) for each in workloads}
        for mode, name in CONTESTANTS.items()
    }
