"""The shipped scenes at a quarter of their size. As a program, saves them all to a folder."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.contestants import KAZANPY, render
from benchmarks.scenes import SCENES, scene_frame
from kazanpy.scene import load_scene


def render_small(name):
    width, height = load_scene(SCENES[name]).size
    return render(KAZANPY, scene_frame(name, (width // 4, height // 4)))


if __name__ == "__main__":
    for name in SCENES:
        np.save(Path(sys.argv[1], f"{name}.npy"), render_small(name))
