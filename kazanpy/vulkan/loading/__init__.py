"""Gets the Khronos loader to load the driver. Only the first use of an installation, which builds
the library, loads numpy or LLVM."""

import os
import warnings
from pathlib import Path

from kazanpy.vulkan.loading.files import manifest
from kazanpy.vulkan.system.installation import missing_loader


def variables(path: Path) -> dict[str, str]:
    """Those that make a manifest's driver the only one. Older loaders know only the second."""
    return dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(path))


def use_driver() -> Path:
    """Makes kazanpy the only Vulkan driver of this process, and of those that it starts.

    Call it before a library creates its Vulkan instance. Returns the path of the driver's manifest.
    """
    path = manifest()
    if problem := missing_loader():
        warnings.warn(problem, RuntimeWarning, stacklevel=2)
    os.environ.update(variables(path))
    return path
