"""A Python that the driver started never ends, so C's exit() has to wait for the compiler."""

import ctypes
import os
from collections.abc import Callable

import numpy as np

from kazanpy.jit.graph.kinds import I32, PTR
from kazanpy.jit.language.control import call, when
from kazanpy.jit.language.memory import ADDRESS, Pointer, Record
from kazanpy.jit.running import tiers
from kazanpy.jit.running.kernel import cached_kernel, rarely_run

_HANDLER = np.dtype([("function", ADDRESS), ("getpid", ADDRESS), ("process", np.int32)])

embedded = False
"""Whether the driver started this Python."""

_kept: list[object] = []


@rarely_run
def _handle(pointer: Pointer) -> None:
    """A child of C's fork() must not call Python, whose lock a thread of the parent may hold."""
    handler = Record(pointer, _HANDLER)
    with when(call(handler.getpid, returns=I32) == handler.process):
        call(handler.function)


def _register(registry: str, work: Callable[[], None]) -> None:
    library = ctypes.CDLL(None)
    if hasattr(library, registry):
        kernel, function = cached_kernel(_handle, [PTR]), ctypes.CFUNCTYPE(None)(work)
        addresses = [ctypes.cast(f, ctypes.c_void_p).value for f in (function, library.getpid)]
        handler = np.array((*addresses, os.getpid()), _HANDLER)
        _kept.extend([kernel, function, handler])
        data = ctypes.c_void_p(handler.ctypes.data)
        library[registry](ctypes.c_void_p(kernel.address), data, data)  # last, an owner: not null


def wait_at_exit() -> None:
    """exit() runs the destructors of its own thread before any of LLVM's, which is the time to
    wait. If another thread exits, its handlers are the best that there is."""
    if embedded and not _kept:
        _register("__cxa_atexit", lambda: tiers.finish(wanted=False))
        _register("__cxa_thread_atexit_impl", lambda: tiers.finish(wanted=False))
