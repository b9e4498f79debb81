"""`kazanpy render`."""

import os
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

import kazanpy
from kazanpy.api.image_files import file_kind
from kazanpy.cli.statistics import report
from kazanpy.cli.status import BAD_INPUT, FAILED
from kazanpy.cli.subjects import ranges, renderer
from kazanpy.device.statistics import pass_statistics
from kazanpy.errors import KazanError, UsageError
from kazanpy.terminal import complain, say

_VIDEOS = (".avi", ".mkv", ".mov", ".mp4", ".webm")


def run(options: Namespace) -> int:
    _check_flags(options)
    render = _render if options.frames is None else _render_batch
    status = 0
    for output, scene in _destinations(options.scenes, options.output).items():
        try:
            status = max(status, render(scene, output, options))
        except KazanError as error:
            complain(error)
            status = BAD_INPUT
    return status


def _check_flags(options: Namespace) -> None:
    if options.frames is not None:
        if options.check or options.stats:
            raise UsageError(
                "--check and --stats are for one picture; pick it with --time or --turn"
            )
        return
    if name := next(iter(ranges(options)), None):
        raise UsageError(f"--{name} is a range; say how many pictures with --frames N")
    for name in ("fps", "scheduler", "overwrite"):
        if getattr(options, name) is not None:
            raise UsageError(f"--{name} is for batches; add --frames N")


def _render_batch(scene: Path, output: Path, options: Namespace) -> int:
    from kazanpy.cli.render_frames import render_batch

    return render_batch(scene, output, options)


def _render(scene: Path, output: Path, options: Namespace) -> int:
    render, checked = renderer(scene, options), None
    with pass_statistics() if options.stats else nullcontext() as passes:
        image = (checked := kazanpy.check(render)).result if options.check else render()
    image.save(output)
    say(f"{output} ({image.size[0]}x{image.size[1]})")
    if passes is not None:
        say(report(passes))
    if checked:
        say(checked)
    return FAILED if checked and checked.findings else 0


def _destinations(scenes: list[Path], output: str | None) -> dict[Path, Path]:
    """Each picture's path and its scene, settled before any time is spent."""
    path = Path(output or "")
    if path.suffix and not path.is_dir() and not (output or "").endswith(("/", os.sep)):
        if len(scenes) > 1:
            raise UsageError(f"{path} is one file, for {len(scenes)} scenes; give -o a folder")
        if path.suffix.lower() in _VIDEOS:
            raise UsageError(
                f"cannot write {path}: kazanpy encodes no video. With --frames, -o may be a .gif, "
                ".apng or .webp, or a folder for numbered pictures, which ffmpeg can join."
            )
        file_kind(path)
        return {path: scenes[0]}
    destinations: dict[Path, Path] = {}
    for scene in scenes:
        picture = path / f"{Path(os.path.abspath(scene)).stem}.png"
        if (other := destinations.setdefault(picture, scene)) != scene:
            raise UsageError(f"{other} and {scene} would both go to {picture}; render them apart")
    return destinations
