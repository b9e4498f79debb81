"""The server's end of what `client` has set up."""

import ctypes
import io
import mmap
import os
import sys
import threading

from kazanpy.vulkan.system.keeper import AWAITS_ANSWER, MEMORY, SOCKET

_NO_RESERVE, _FIXED_NO_REPLACE = 0x4000, 0x100000
_C = ctypes.CDLL(None, use_errno=True)
_mmap = ctypes.CFUNCTYPE(ctypes.c_uint64, *[ctypes.c_uint64] * 6, use_errno=True)(("mmap", _C))
_madvise = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_uint64] * 3)(("madvise", _C))


class _ProgramsErrors(io.RawIOBase):
    """A write returns once the program has written it too. So a message is out before the call or
    the wait that it is about has ended, and goes wherever the program has sent its own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def writable(self) -> bool:
        return True

    def write(self, data: object) -> int:
        assert isinstance(data, bytes | memoryview)
        message = bytes(data).replace(b"\0", b"?").replace(b"\1", b"?") + bytes([AWAITS_ANSWER])
        with self._lock:
            while message:
                message = message[os.write(SOCKET, message) :]
            os.read(SOCKET, 1)
        return len(data)


def connect(address: int, size: int) -> None:
    """Maps the shared memory where the program has it, so that a pointer means the same to both."""
    flags = mmap.MAP_SHARED | _NO_RESERVE | _FIXED_NO_REPLACE
    if _mmap(address, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, MEMORY, 0) != address:
        raise OSError(f"shared memory cannot be mapped ({os.strerror(ctypes.get_errno())})")
    os.close(MEMORY)
    _madvise(address, size, mmap.MADV_DONTDUMP)
    errors = io.BufferedWriter(_ProgramsErrors())
    sys.stderr = io.TextIOWrapper(errors, errors="backslashreplace", line_buffering=True)


def discard(address: int, size: int) -> None:
    """Gives shared pages back to the system. They then read as zeros, in both processes."""
    if _madvise(address, size, mmap.MADV_REMOVE):
        ctypes.memset(address, 0, size)
