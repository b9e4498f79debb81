"""Loads the whole renderer, for programs that would rather not wait at their first frame."""

import importlib
import pkgutil

from kazanpy.jit import cache


def preload() -> None:
    """Much of the renderer is otherwise imported when it is first needed, to start quickly."""
    for layer in ("spirv.checks", "jit", "texel", "shader", "raster", "device"):
        package = importlib.import_module(f"kazanpy.{layer}")
        for module in pkgutil.iter_modules(package.__path__):
            if not module.ispkg:
                importlib.import_module(f"{package.__name__}.{module.name}")
    cache.location()
