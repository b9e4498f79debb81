"""Compile time: from SPIR-V to the first finished frame, since drivers compile lazily."""

import json
import math
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.contestants import KAZANPY, in_turn
from benchmarks.programs import PROGRAMS, TENFOLD
from benchmarks.report import milliseconds, print_table
from benchmarks.workloads import spirv
from kazanpy.errors import KazanError
from kazanpy.spirv.reader import read_module

COLD, CACHED = f"{KAZANPY} cold", f"{KAZANPY} cached"
Phases = dict[str, float]


PATIENCE = 30
"""Seconds. A contestant that takes longer is stopped, and its time is given as inf."""


def _first_frame(name: str, modules: list[Path], cache: str) -> Phases:
    try:
        process = subprocess.run(
            [sys.executable, "-m", "benchmarks.first_frame", name, *map(str, modules)],
            cwd=Path(__file__).parent.parent,
            env=os.environ | {"KAZANPY_CACHE": cache, "MESA_SHADER_CACHE_DISABLE": "true"},
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
    except subprocess.TimeoutExpired:
        return {"total": math.inf}
    if process.returncode:
        raise KazanError(f"{name} failed with status {process.returncode}:\n{process.stderr}")
    return dict(json.loads(process.stdout))


def _measure(names: list[str], fragment: bytes, rounds: int) -> dict[str, Phases]:
    """The median of each phase."""
    runs: dict[str, list[Phases]] = defaultdict(list)
    with TemporaryDirectory() as folder:
        modules = [Path(folder, "vertex.spv"), Path(folder, "fragment.spv")]
        for path, data in zip(modules, (spirv("lit.vert"), fragment), strict=True):
            path.write_bytes(data)
        for number in range(rounds):
            cache = str(Path(folder, f"cache-{number}"))  # empty for one run, and full for the next
            for name in in_turn(names, number):
                for label in (COLD, CACHED) if name == KAZANPY else (name,):
                    if {"total": math.inf} not in runs[label]:
                        # kazanpy's driver, as a peer, must neither fill the cache nor find it full.
                        own = cache if name == KAZANPY else "off"
                        runs[label].append(_first_frame(name, modules, own))
    return {
        label: {phase: median(run.get(phase, 0.0) for run in found) for phase in found[0]}
        for label, found in runs.items()
    }


def _print_phases(label: str, seconds: dict[str, dict[str, Phases]]) -> None:
    seen = dict.fromkeys(phase for row in seconds.values() for phase in row[label])
    phases = sorted(seen, key=lambda phase: phase in ("other", "total"))
    rows = [
        [program, *(milliseconds(row[label].get(phase, 0.0)) for phase in phases)]
        for program, row in seconds.items()
    ]
    print_table(f"{label}, by phase, in ms", ["shader", *phases], rows)


def _instruction_count(module: bytes) -> int:
    functions = read_module(module, "benchmark").functions.values()
    blocks = [block for function in functions for block in function.blocks.values()]
    return sum(len(block.phis) + len(block.body) + 1 for block in blocks)


def growth(sizes: dict[str, int], seconds: dict[str, dict[str, Phases]]) -> dict[str, float]:
    """How many times longer a tenfold shader takes, and how many times larger it truly is."""
    if not set(TENFOLD) <= set(seconds):
        return {}
    short, long = TENFOLD
    ratios = {"instructions": sizes[long] / sizes[short]} | {
        label: phases["total"] / seconds[short][label]["total"]
        for label, phases in seconds[long].items()
    }
    row = [f"{long} / {short}", *(f"{ratio:.1f}" for ratio in ratios.values())]
    print_table("Growth for a shader ten times larger", ["shaders", *ratios], [row])
    return ratios


def run(names: list[str], programs: list[str], rounds: int) -> dict[str, Any]:
    modules = {program: PROGRAMS[program]() for program in programs}
    sizes = {program: _instruction_count(module) for program, module in modules.items()}
    seconds = {program: _measure(names, module, rounds) for program, module in modules.items()}
    labels = list(seconds[programs[0]])
    print_table(
        f"SPIR-V to first frame, in ms: the median of {rounds} fresh processes; peers are cold",
        ["shader", "instructions", *labels],
        [
            [program, str(sizes[program]), *(milliseconds(row[each]["total"]) for each in labels)]
            for program, row in seconds.items()
        ],
    )
    ratios = {}
    if KAZANPY in names:
        peers = [name for name in names if name != KAZANPY]
        ratios = {
            program: {peer: row[COLD]["total"] / row[peer]["total"] for peer in peers}
            for program, row in seconds.items()
        }
        if peers:
            print_table(
                f"Time of {COLD} over that of each peer: below 1 is faster",
                ["shader", *peers],
                [[label, *(f"{x:.2f}" for x in row.values())] for label, row in ratios.items()],
            )
        _print_phases(COLD, seconds)
        _print_phases(CACHED, seconds)
    return {
        "instructions": sizes,
        "median_seconds": seconds,
        "cold_time_ratio": ratios,
        "tenfold_growth": growth(sizes, seconds),
    }
