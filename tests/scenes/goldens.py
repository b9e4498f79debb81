"""Renders every shipped scene at a quarter of its size.

    python -m tests.scenes.goldens [FOLDER]

With no folder, this replaces the golden images. Look at them before committing.
"""

import sys
from pathlib import Path

import numpy as np
import PIL.Image

from benchmarks.contestants import KAZANPY, render
from benchmarks.scenes import SCENES, scene_frame
from kazanpy.scene import load_scene

GOLDEN = Path(__file__).with_name("golden")


def render_small(name):
    width, height = load_scene(SCENES[name]).size
    return render(KAZANPY, scene_frame(name, (width // 4, height // 4)))


def read(folder, name):
    with PIL.Image.open(folder / f"{name}.png") as picture:
        return np.asarray(picture)


def write_all(folder):
    folder.mkdir(exist_ok=True)
    for name in SCENES:
        PIL.Image.fromarray(render_small(name)).save(folder / f"{name}.png", optimize=True)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]) if sys.argv[1:] else GOLDEN)
