"""Loads the whole renderer, for programs that would rather not wait at their first frame."""

import importlib
import pkgutil

from kazanpy.device.render import common_kernels
from kazanpy.jit import cache
from kazanpy.jit.kernel import Kernel, cached_kernel
from kazanpy.raster.pending import COLLECT, Packing, collect
from kazanpy.raster.transfer import TRANSFER, transfer


def preload() -> None:
    """Much of the renderer is otherwise imported when it is first needed, to start quickly."""
    for layer in ("spirv.checks", "jit", "texel", "shader", "raster", "device", "device.transfers"):
        package = importlib.import_module(f"kazanpy.{layer}")
        for module in pkgutil.iter_modules(package.__path__):
            if not module.ispkg:
                importlib.import_module(f"{package.__name__}.{module.name}")
    cache.location()


def usual_kernels() -> list[Kernel]:
    """Those that nearly every pass needs whatever its shaders, compiled and loaded."""
    kernels = [
        cached_kernel(transfer, TRANSFER, 4, True),  # stores RGBA8 and 32-bit depth
        cached_kernel(collect, COLLECT, Packing(samples=1, per_sample=False, quads=False)),
        *common_kernels().values(),
    ]
    for each in kernels:
        _ = each.address
    return kernels
