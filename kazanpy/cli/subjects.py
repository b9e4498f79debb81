"""What `render` and `explain` are given: a scene or a model, and how to render it."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kazanpy
from kazanpy.api.image import Image
from kazanpy.errors import UsageError

MODEL_SUFFIXES = (".glb", ".gltf", ".obj", ".ply", ".stl")


def load(path: Path, options: Namespace) -> "kazanpy.Scene | kazanpy.Model":
    if path.is_dir():
        return kazanpy.load_scene(path / "scene.toml")
    if path.suffix.lower() not in MODEL_SUFFIXES:
        return kazanpy.load_scene(path)
    if options.time is not None:
        raise UsageError(f"{path} is a model, which has no time; use --turn")
    return kazanpy.load_model(path)


def fixed_keywords(options: Namespace) -> dict[str, Any]:
    """The arguments of `render` that are given, and are not ranges."""
    given = {name: getattr(options, name) for name in ("size", "time", "turn", "timeout")}
    return {name: value for name, value in given.items() if not isinstance(value, slice | None)}


def ranges(options: Namespace) -> dict[str, slice]:
    given = {"time": options.time, "turn": options.turn}
    return {name: value for name, value in given.items() if isinstance(value, slice)}


def renderer(path: Path, options: Namespace) -> Callable[[], Image]:
    subject = load(path, options)

    def render() -> Image:
        result = subject.render(**fixed_keywords(options))
        return result if isinstance(result, Image) else result.image

    return render
