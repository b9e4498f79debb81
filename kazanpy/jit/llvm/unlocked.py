"""The only use of llvmlite's private names, which is why its version is pinned.

llvmlite holds one lock round every call. It has no public way to go round the lock, so that several
threads generate code at once, nor to hold it across a fork: its callbacks run with the lock taken.
"""

import ctypes
from functools import cache
from typing import Any

from llvmlite.binding import ffi

from kazanpy import forks

forks.locks.append(ffi.lib._lock)


@cache
def _function(name: str, *, keeps_gil: bool) -> Any:
    """Getting the GIL back takes milliseconds while another thread is emitting."""
    usual = getattr(ffi.lib, f"LLVMPY_{name}")._cfn
    address = ctypes.cast(usual, ctypes.c_void_p).value or 0
    return ctypes.PYFUNCTYPE(usual.restype, *usual.argtypes)(address) if keeps_gil else usual


def emit_object(machine: Any, module: Any) -> bytes:
    """`machine.emit_object(module)`. The machine and the context must be this thread's alone."""
    error, emit = ctypes.c_char_p(), _function("TargetMachineEmitToMemory", keeps_gil=False)
    if not (buffer := emit(machine, module, 1, ctypes.byref(error))):
        raise RuntimeError((error.value or b"").decode(errors="replace"))
    start, size, dispose = (
        _function(name, keeps_gil=True)
        for name in ("GetBufferStart", "GetBufferSize", "DisposeMemoryBuffer")
    )
    try:
        return bytes(ctypes.string_at(start(buffer), size(buffer)))
    finally:
        dispose(buffer)
