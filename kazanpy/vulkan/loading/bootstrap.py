"""The script that the library runs inside a Vulkan program. Its text is copied into the library.

That program may be a Python of any version, so this keeps to syntax that all of Python 3 reads.
"""

import _thread
import os
import sys
import threading
from importlib import import_module


def _import_from_home(home: "dict[str, str]") -> None:
    """The environment that made the library may have found its packages by PYTHONPATH, in the
    current folder or in the user's own, and this Python need not look there."""
    for folder in home["dependencies"].split("\0"):
        if folder and folder not in sys.path:
            sys.path.insert(0, folder)
    sys.path.insert(0, home["folder"])
    try:
        __import__("kazanpy")
    finally:
        sys.path.remove(home["folder"])  # whatever else is in it must not hide other modules


def _connect(table: int, embedded: bool, home: "dict[str, str]") -> None:
    if embedded or os.path.realpath(sys.prefix) == home["prefix"]:
        _import_from_home(home)
    import kazanpy

    if kazanpy.__version__ != home["version"]:
        raise ImportError("it has kazanpy " + kazanpy.__version__ + ", not " + home["version"])
    from kazanpy.jit.library.gates import leave_signals_to_host

    if embedded:
        leave_signals_to_host()
    from kazanpy.float_modes import in_default_modes

    in_default_modes(import_module)("kazanpy.vulkan.driver").connect(table, embedded)


def start(table: int, embedded: bool, home: "dict[str, str]") -> None:
    try:
        _connect(table, embedded, home)
    except KeyboardInterrupt:
        os.write(2, b"kazanpy: interrupted while the Vulkan driver was loading\n")
        # Raised again once the call has returned to the program's own Python.
        threading.Timer(0.01, _thread.interrupt_main).start()
    except BaseException as error:
        cure = "Repair kazanpy there, and run `kazanpy driver` again."
        if not embedded and os.path.realpath(sys.prefix) != home["prefix"]:
            cure = "It was made for " + home["executable"] + ". Run the program with that Python,"
            cure += " or install kazanpy in this one (3.11 or later) and use its `kazanpy run`."
        python = str(sys.executable) + " (Python " + sys.version.split()[0] + ")"
        reason = type(error).__name__ + ": " + " ".join(str(error).split())[:300].rstrip(".")
        line = "kazanpy: the Vulkan driver cannot load in " + python + ": " + reason + ". " + cure
        os.write(2, line.encode("utf-8", "replace") + b"\n")
