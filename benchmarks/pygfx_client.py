"""The pygfx workload: a process for each driver, which draws a frame when it is told to."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.contestants import Pixels
from benchmarks.vulkan import PeerError, find_driver
from benchmarks.vulkan.drivers import KAZANPY_DRIVER
from benchmarks.workloads import Size
from kazanpy.vulkan.loading import variables
from kazanpy.vulkan.system.installation import missing_loader

PYGFX = "pygfx"
SCENE = Path(__file__).with_name("pygfx_scene.py")


class Client(NamedTuple):
    frame: Callable[[], float]
    pixels: Pixels


def obstacle() -> str | None:
    """Why the workload cannot run here."""
    for package in "pygfx", "rendercanvas":
        if not find_spec(package):
            return f"{package} is not installed. Install kazanpy[benchmarks]."
    if not find_driver(KAZANPY_DRIVER).manifest:
        return "kazanpy's driver cannot be loaded by a Vulkan loader here."
    return missing_loader()


@contextmanager
def client(name: str, size: Size, **settings: str) -> Iterator[Client]:
    """A process that has warmed up on the driver. Other keywords are environment variables."""
    driver = find_driver(name)
    assert driver.manifest
    paths = os.pathsep.join(filter(None, (str(SCENE.parents[1]), os.environ.get("PYTHONPATH"))))
    settings |= variables(driver.manifest) | {"PYTHONPATH": paths, "WGPU_BACKEND_TYPE": "Vulkan"}
    with TemporaryDirectory() as folder, Path(folder, "errors").open("w+") as errors:
        picture = Path(folder, "picture.npy")
        with subprocess.Popen(
            [sys.executable, "-P", SCENE, *map(str, size), picture],
            env=os.environ | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process:

            def answer() -> str:
                if process.stdout and (line := process.stdout.readline()):
                    return str(line.strip())
                errors.seek(0)
                raise PeerError(f"pygfx failed on {name}: {errors.read().strip()[-300:]}")

            def frame() -> float:
                print(file=process.stdin, flush=True)
                return float(answer())

            if (device := answer()).split()[0] != driver.device.split()[0].rstrip(","):
                raise PeerError(f"pygfx chose the device `{device}` in place of {name}.")
            yield Client(frame, np.load(picture))
