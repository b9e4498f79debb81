"""Scenes: TOML files that say what to draw. The format is in docs/scenes.md."""

from kazanpy.scene.loader import Scene, load_scene

__all__ = ["Scene", "load_scene"]
