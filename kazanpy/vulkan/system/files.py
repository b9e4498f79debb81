"""Files of memory, which other processes can map too, and the server's end of `passing`."""

import errno
import fcntl
import os
import socket
from functools import cache

from kazanpy.vulkan.system.keeper import FILES

_SEALS = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
"""If another process could shorten a file, touching what had been its end would kill this one."""
_WRITE_SEALS = fcntl.F_SEAL_WRITE | 0x10  # and F_SEAL_FUTURE_WRITE


class MemoryFile:
    """It owns its descriptor."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def __del__(self) -> None:
        os.close(self.descriptor)

    @staticmethod
    def of_zeros(size: int) -> "MemoryFile":
        file = MemoryFile(os.memfd_create("kazanpy", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING))
        os.ftruncate(file.descriptor, size)
        fcntl.fcntl(file.descriptor, fcntl.F_ADD_SEALS, _SEALS)
        return file

    def can_back(self, size: int) -> bool:
        """Whether it is one that `of_zeros` could have made, and has that many bytes."""
        try:
            seals = fcntl.fcntl(self.descriptor, fcntl.F_GET_SEALS)
        except OSError:
            return False
        status, mode = os.fstat(self.descriptor), fcntl.fcntl(self.descriptor, fcntl.F_GETFL)
        is_writable = mode & os.O_ACCMODE == os.O_RDWR and not seals & _WRITE_SEALS
        return seals & _SEALS == _SEALS and is_writable and status.st_size >= size

    def starts_with(self, data: bytes) -> bool:
        return os.pread(self.descriptor, len(data), 0) == data


@cache
def _socket() -> socket.socket:
    return socket.socket(fileno=FILES)


def send(file: MemoryFile) -> None:
    socket.send_fds(_socket(), [b"\0"], [file.descriptor])


def receive() -> MemoryFile:
    """What the program has just sent."""
    if descriptors := socket.recv_fds(_socket(), 1, 1)[1]:
        return MemoryFile(descriptors[0])
    raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
