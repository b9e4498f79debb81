"""`kazanpy render`."""

import os
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

from kazanpy.api.image_files import file_kind
from kazanpy.cli.statistics import report
from kazanpy.cli.terminal import complain, say
from kazanpy.device.statistics import pass_statistics
from kazanpy.errors import KazanError, UsageError
from kazanpy.scene import load_scene


def run(options: Namespace) -> bool:
    succeeded = True
    for output, scene in _destinations(options.scenes, options.output).items():
        try:
            loaded = load_scene(_scene_file(scene))
            with pass_statistics() if options.stats else nullcontext() as passes:
                image = loaded.render(size=options.size, timeout=options.timeout)
            image.save(output)
            say(f"{output} ({image.size[0]}x{image.size[1]})")
            if passes is not None:
                say(report(passes))
        except KazanError as error:
            complain(error)
            succeeded = False
    return succeeded


def _scene_file(path: Path) -> Path:
    return path / "scene.toml" if path.is_dir() else path


def _destinations(scenes: list[Path], output: str | None) -> dict[Path, Path]:
    """Each picture's path and its scene, settled before any time is spent."""
    path = Path(output or "")
    if path.suffix and not path.is_dir() and not (output or "").endswith(("/", os.sep)):
        if len(scenes) > 1:
            raise UsageError(f"{path} is one file, for {len(scenes)} scenes; give -o a folder")
        file_kind(path)
        return {path: scenes[0]}
    destinations: dict[Path, Path] = {}
    for scene in scenes:
        picture = path / f"{Path(os.path.abspath(scene)).stem}.png"
        if (other := destinations.setdefault(picture, scene)) != scene:
            raise UsageError(f"{other} and {scene} would both go to {picture}; render them apart")
    return destinations
