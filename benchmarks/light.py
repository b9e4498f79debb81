"""The time of light frames, each recorded anew through Vulkan, submitted and waited for."""

import json
from contextlib import ExitStack
from functools import partial
from os import name as system
from pathlib import Path
from statistics import median
from time import sleep
from typing import Any

from benchmarks.contestants import Pixels, alternate, drivers_of, repeat, run_python
from benchmarks.frames import Seconds, summarize
from benchmarks.light_workloads import LIGHT_WORKLOADS, SIZE, TEXTURES, UPDATING
from benchmarks.report import compare
from benchmarks.vulkan import Peer, PeerLacksError
from benchmarks.vulkan.drivers import KAZANPY_DRIVER
from benchmarks.vulkan.tape import Tape

WARM_UP = 0.75
"""Seconds of frames for each round, after the first frame. Background compiling ends meanwhile."""
PAUSE = 0.02
"""Seconds before a burst, in which the threads of the last contestant stop spinning."""
BURST = 0.1
"""Seconds."""


def _burst(tape: Tape) -> float:
    """The median frame, which leaves out the few that wake threads and fill caches."""
    sleep(PAUSE)
    return median(repeat(tape.play, BURST))


def _measure(
    workload: str, drivers: list[str], rounds: int, left_out: dict[str, str]
) -> tuple[Seconds, dict[str, Pixels]]:
    frame, replays, tapes = LIGHT_WORKLOADS[workload](), {}, {}
    with ExitStack() as stack:
        for name in drivers:
            try:
                replays[name] = stack.enter_context(Peer.open(name)).record(frame.commands)
            except PeerLacksError as error:
                left_out[f"{workload} on {name}"] = str(error)
            else:
                tapes[name] = replays[name].whole_frame(updates_sets=workload in UPDATING)
                repeat(tapes[name].play, WARM_UP * rounds)
        seconds = alternate({name: partial(_burst, tape) for name, tape in tapes.items()}, rounds)
        return seconds, {name: each.read(frame.output).texels() for name, each in replays.items()}


def _code_sizes(rounds: int) -> dict[str, dict[str, int]]:
    measure = partial(run_python, "-m", "benchmarks.code_size", timeout=None, KAZANPY_PERF="1")
    return {n: json.loads(measure(n, str(WARM_UP * rounds))) for n in ("1", str(TEXTURES))}


def run(
    names: list[str], workloads: list[str], rounds: int, pictures: Path | None
) -> dict[str, Any]:
    seconds, differences = {}, {}
    left_out: dict[str, str] = {}
    for workload in workloads:
        seconds[workload], pixels = _measure(workload, drivers_of(names), rounds, left_out)
        if pixels:
            differences[workload] = compare(workload, pixels, pictures)
    has_code = KAZANPY_DRIVER in seconds.get("bindless", ()) and system == "posix"
    return {
        "size": SIZE,
        "contestants": drivers_of(names),
        "driver": summarize(seconds, KAZANPY_DRIVER),
        "code_bytes": _code_sizes(rounds) if has_code else {},
        "differences": differences,
        "left_out": left_out,
    }
