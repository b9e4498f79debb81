"""kazanpy and its peers, behind one interface."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from benchmarks.vulkan import Peer
from benchmarks.vulkan.drivers import KAZANPY_DRIVER
from benchmarks.workloads import Frame
from kazanpy import device
from kazanpy.errors import KazanError

KAZANPY = "kazanpy"
TOLERANCE = 2
"""Of 255: the most by which a channel differs in a pixel that agrees."""
FLOAT_TOLERANCE = 1e-4
"""The same for a buffer of floats, as a share of its largest value."""
FRAMES_A_TURN = 3
SECONDS_A_TURN = 0.12
"""A turn ends at whichever comes first, so that the slowest peer does not fill the run."""

Pixels = NDArray[Any]
"""A picture's bytes, or a buffer's rows of floats."""


class Recorded(NamedTuple):
    submit: Callable[[], Any]
    """Returns when the frame is finished."""
    pixels: Callable[[], Pixels]
    phases: Callable[[], dict[str, float]]
    """Seconds: kazanpy's in each phase of compiling, or a peer's in the `driver` so far."""
    record_and_submit: Callable[[], float]
    """Records the frame anew and runs it. Gives the seconds, without those of a Vulkan client."""


class Difference(TypedDict):
    agreement: float
    """The share of pixels whose channels are all within the tolerance."""
    largest: float


def timed(work: Callable[[], object]) -> Callable[[], float]:
    def seconds() -> float:
        start = perf_counter()
        work()
        return perf_counter() - start

    return seconds


def repeat(frame: Callable[[], float], seconds: float) -> list[float]:
    """What the function gives, when it is called for this long, and at least once."""
    end, times = perf_counter() + seconds, [frame()]
    while perf_counter() < end:
        times.append(frame())
    return times


def drivers_of(names: list[str]) -> list[str]:
    """The contestants through Vulkan, where kazanpy is its driver."""
    return list(dict.fromkeys(KAZANPY_DRIVER if name == KAZANPY else name for name in names))


def run_python(*arguments: str, timeout: float | None = None, **settings: str) -> str:
    """What a fresh process prints. Other keywords are environment variables."""
    process = subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parent.parent,
        # An installed package has its bytecode, so a checkout is allowed to write its own.
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | settings,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    if process.returncode:
        command = " ".join(arguments)
        raise KazanError(f"`{command}` failed with status {process.returncode}:\n{process.stderr}")
    return process.stdout


def _values(output: device.Image | device.Buffer) -> Pixels:
    if isinstance(output, device.Image):
        return output.texels()
    return output.data.view(np.float32).reshape(-1, 4)


@contextmanager
def contestant(name: str) -> Iterator[Callable[[Frame], Recorded]]:
    """Open kazanpy or a peer, and give the function that records a frame on it."""
    if name == KAZANPY:

        def on_kazanpy(frame: Frame) -> Recorded:
            recording = device.record(frame.commands)
            return Recorded(
                recording.submit,
                lambda: _values(frame.output).copy(),
                lambda: dict(recording.compile_seconds),
                timed(lambda: device.record(frame.commands).submit()),
            )

        yield on_kazanpy
        return

    with Peer.open(name) as peer:

        def on_peer(frame: Frame) -> Recorded:
            before = peer.driver_seconds
            replay = peer.record(frame.commands)
            return Recorded(
                replay.submit,
                lambda: _values(replay.read(frame.output)),
                lambda: {"driver": peer.driver_seconds - before},
                replay.record_and_submit,
            )

        yield on_peer


def render(name: str, frame: Frame) -> Pixels:
    with contestant(name) as record:
        recorded = record(frame)
        recorded.submit()
        return recorded.pixels()


def difference(one: Pixels, other: Pixels) -> Difference:
    if one.dtype.kind == "f":
        gaps = np.abs(one - other).max(axis=-1) / np.abs(other).max()
        agreement = float((gaps <= FLOAT_TOLERANCE).mean())
        return Difference(agreement=agreement, largest=float(gaps.max()))
    gaps = np.abs(one.astype(np.int16) - other).max(axis=-1)
    return Difference(agreement=float((gaps <= TOLERANCE).mean()), largest=int(gaps.max()))


def in_turn(names: list[str], round_number: int) -> list[str]:
    """A different contestant goes first in each round."""
    first = round_number % max(len(names), 1)
    return names[first:] + names[:first]


def alternate(frames: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """The seconds that each function gives, when they take turns. Warm them up first."""
    seconds: dict[str, list[float]] = {name: [] for name in frames}
    for number in range(rounds):
        for name in in_turn(list(frames), number):
            turn: list[float] = []
            while len(turn) < FRAMES_A_TURN and sum(turn) < SECONDS_A_TURN:
                turn.append(frames[name]())
            seconds[name] += turn
    return seconds
