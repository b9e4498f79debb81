"""What a driver costs outside its frames: making objects, and a program's start."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from benchmarks import xvfb
from benchmarks.against import THERE
from benchmarks.contestants import drivers_of, in_turn, run_python
from benchmarks.vulkan import find_driver
from kazanpy.errors import KazanError
from kazanpy.vulkan.loading import variables

FOLDER = Path(__file__).parent
STARTS_A_ROUND = 2

Environment = dict[str, str]


def _environments(names: list[str], other: Path | None) -> dict[str, Environment]:
    manifests = {name: (find_driver(name).manifest, FOLDER.parent) for name in drivers_of(names)}
    if other:
        path = run_python("-P", "-m", "kazanpy", "driver", PYTHONPATH=str(other.resolve()))
        manifests[THERE] = Path(path.strip()), other.resolve()
    return {
        name: variables(manifest) | {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": ""}
        for name, (manifest, checkout) in manifests.items()
        if manifest
    }


def _objects(settings: Environment) -> dict[str, float]:
    script, manifest = str(FOLDER / "object_costs.py"), settings["VK_DRIVER_FILES"]
    return dict(json.loads(run_python("-P", script, manifest, timeout=None, **settings)))


def _whole_process(command: list[str], settings: Environment) -> float:
    start = perf_counter()
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        raise KazanError(f"`{command[-1]}` failed with status {done.returncode}:\n{done.stderr}")
    return perf_counter() - start


def _medians(rounds: dict[str, list[dict[str, float]]]) -> dict[str, dict[str, float]]:
    """From each contestant's rounds to each row's contestants."""
    rows = next(iter(rounds.values()))[0] if rounds else {}
    return {
        row: {name: median(each[row] for each in own) for name, own in rounds.items()}
        for row in rows
    }


def run(names: list[str], rounds: int, other: Path | None) -> dict[str, Any]:
    environments, programs, left_out = _environments(names, other), {}, {}
    objects: dict[str, list[dict[str, float]]] = {name: [] for name in environments}
    starts: dict[str, list[dict[str, float]]] = {name: [] for name in environments}
    with ExitStack() as stack:
        screen = {}
        if shutil.which("vkcube") and shutil.which("Xvfb"):
            screen["DISPLAY"] = stack.enter_context(xvfb.display(640, 640))
            programs["C: `vkcube --c 1`"] = ["vkcube", "--c", "1"]
        else:
            left_out["the C program"] = "it needs vkcube and Xvfb."
        if find_spec("wgpu"):
            script = str(FOLDER / "wgpu_triangle.py")
            programs["Python: a triangle with wgpu-py"] = [sys.executable, "-P", script]
        else:
            left_out["the Python program"] = "it needs wgpu."
        for turn in range(1 + STARTS_A_ROUND * rounds):
            for name in in_turn([*environments], turn):
                own = environments[name] | screen
                seconds = {label: _whole_process(each, own) for label, each in programs.items()}
                if turn:  # The first fills every cache.
                    starts[name].append(seconds)
                if turn < rounds:
                    objects[name].append(_objects(own))
    return {"objects": _medians(objects), "starts": _medians(starts), "left_out": left_out}
