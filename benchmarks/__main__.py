"""Measure kazanpy beside lavapipe and SwiftShader.

Peers are looked for in the standard places, and in KAZANPY_PEERS: a list, like PATH, of driver
manifests and installation prefixes. `differential --help` tells of the comparison of random cases.
"""

import argparse
import json
import os
import platform
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import compilation, frames, scenes
from benchmarks.contestants import KAZANPY
from benchmarks.differential import command as differential
from benchmarks.programs import PROGRAMS
from benchmarks.vulkan import find_driver, find_drivers
from benchmarks.workloads import FULL_HD, WORKLOADS, Size
from kazanpy.errors import KazanError, UsageError

PARTS = ("jit", "frames", "scenes")
SETTINGS = ("KAZANPY_THREADS", "KAZANPY_CPU", "LP_NUM_THREADS")


def _size(text: str) -> Size:
    if not (match := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"`{text}` is not a size such as 640x480")
    return int(match[1]), int(match[2])


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number above 0")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "part",
        nargs="?",
        choices=PARTS,
        help="compile time, frame time, or the shipped scenes' agreement (default: the first two)",
    )
    choices = {"shaders": [*PROGRAMS], "workloads": [*WORKLOADS], "scenes": [*scenes.SCENES]}
    for flag, known in choices.items():
        add(
            f"--{flag}", nargs="+", choices=known, default=known, metavar="NAME", help="%(choices)s"
        )
    add("--peers", nargs="*", metavar="NAME", help="such as 'lavapipe 26' or 'kazanpy driver'; or none")
    add("--peers-only", action="store_true", help="leave kazanpy out")
    add("--rounds", type=_count, default=5, help="turns for each contestant (default: 5)")
    add("--size", type=_size, metavar="WxH", help="default: 1920x1080, or a scene's own")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--pictures", type=Path, metavar="FOLDER", help="save every contestant's pictures here")
    return parser


def _machine() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": cores,
        "python": platform.python_version(),
        **{name: os.environ[name] for name in SETTINGS if name in os.environ},
    }


def _run(options: argparse.Namespace) -> dict[str, Any]:
    drivers = find_drivers() if options.peers is None else map(find_driver, options.peers)
    peers = {driver.name: driver.device for driver in drivers}
    names = [*peers] if options.peers_only else [KAZANPY, *peers]
    if not names:
        raise UsageError("there is no peer to run. Install one, or leave out --peers-only.")
    results: dict[str, Any] = {"machine": _machine(), "peers": peers}
    for name, value in (results["machine"] | (peers or {"peers": "none"})).items():
        print(f"{name}: {value}", flush=True)
    if options.part in (None, "jit"):
        results["jit"] = compilation.run(names, options.shaders, options.rounds)
    if options.part in (None, "frames"):
        size = options.size or FULL_HD
        results["frames"] = frames.run(
            names, options.workloads, size, options.rounds, options.pictures
        )
    if options.part == "scenes":
        results["scenes"] = scenes.run(names, options.scenes, options.size, options.pictures)
    return results


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        if arguments and arguments[0] == "differential":
            return differential.main(arguments[1:])
        options = _parser().parse_args(arguments)
        results = _run(options)
        if options.json:
            options.json.parent.mkdir(parents=True, exist_ok=True)
            options.json.write_text(json.dumps(results, indent=1) + "\n")
    except (KazanError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
