"""How far each shipped scene's picture is from the peers'."""

from pathlib import Path
from typing import Any

from benchmarks.contestants import render
from benchmarks.report import compare
from benchmarks.workloads import Frame, Size
from kazanpy.scene import load_scene

SCENES = {path.stem: path for path in sorted(Path(__file__).parent.parent.glob("scenes/*.toml"))}


def scene_frame(name: str, size: Size | None = None) -> Frame:
    return Frame(*load_scene(SCENES[name]).commands(size))


def run(
    names: list[str], scenes: list[str], size: Size | None, pictures: Path | None
) -> dict[str, Any]:
    differences = {}
    for scene in scenes:
        pixels = {name: render(name, scene_frame(scene, size)) for name in names}
        differences[scene] = compare(scene, pixels, pictures)
    return {"differences": differences}
