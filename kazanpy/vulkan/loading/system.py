"""What the driver needs from this machine."""

import ctypes
import os
import sys
import sysconfig

_LOADER = "libvulkan.so.1"


def libpython() -> str:
    """The path of this Python's shared library. If it has none, the path that it would have."""
    setting = sysconfig.get_config_var
    # conda's settings name the static library, and a Python that was moved names its old folder.
    name = f"libpython{setting('LDVERSION')}.so"
    folders = [os.path.join(sys.base_prefix, sys.platlibdir), setting("LIBDIR") or sys.base_prefix]
    folders += [os.path.join(folder, setting("MULTIARCH") or "") for folder in folders]
    paths = [os.path.join(folder, name + end) for end in (".1.0", "") for folder in folders]
    return next(filter(os.path.isfile, paths), paths[0])


def missing_libpython() -> str | None:
    if os.path.isfile(libpython()):
        return None
    return (
        f"{sys.executable} has no shared library, so only Python programs can use the driver. "
        f"For others, install it (Debian: libpython{sysconfig.get_python_version()}), "
        "or use a Python built with --enable-shared."
    )


def missing_loader() -> str | None:
    try:
        loader = ctypes.CDLL(_LOADER)
    except OSError:
        return (
            f"The Vulkan loader, {_LOADER}, was not found. Unless the program brings its own, "
            "install it (Debian: libvulkan1, Fedora: vulkan-loader, conda-forge: libvulkan-loader)."
        )
    # Left open, it would stand in for a loader that the program brings.
    ctypes.CDLL("libdl.so.2").dlclose(ctypes.c_void_p(loader._handle))
    return None
