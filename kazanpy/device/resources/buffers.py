"""Buffers, and views of them as texels."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.physical import limits
from kazanpy.device.resources.handles import Handle, Kind
from kazanpy.device.resources.numbers import checked
from kazanpy.device.resources.tables import BUFFERS, VIEWS, Indexed
from kazanpy.errors import LimitError, UsageError
from kazanpy.jit.language.memory import ADDRESS
from kazanpy.jit.language.records import record
from kazanpy.shader.bindings import LARGEST_RANGE
from kazanpy.texel.descriptors.views import IMAGE, VIEW_WORDS, ViewState, ViewType
from kazanpy.texel.encoding.formats import Format, find_format

ALIGNMENT = 64
"""Of memory that kazanpy allocates, and of each plane within an image's memory."""

BYTES = record(address=ADDRESS, size=np.int64)
"""What a buffer's handle leads to."""


def _allocate(size: int) -> NDArray[np.uint8]:
    try:
        block = np.zeros(size + ALIGNMENT, np.uint8)
    except MemoryError:
        raise LimitError(f"{size:,} bytes of memory are not free. Use a smaller size.") from None
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size]


def _bytes_of(source: Any) -> NDArray[np.uint8]:
    try:
        array = source if isinstance(source, np.ndarray) else np.asarray(memoryview(source))
    except TypeError:
        raise UsageError(
            f"a Buffer takes a size in bytes, a numpy array or bytes, not {type(source).__name__}."
        ) from None
    if array.dtype.hasobject:
        raise UsageError("a Buffer cannot hold Python objects. Give the array a numeric dtype.")
    if not array.flags.c_contiguous:
        raise UsageError(
            "a Buffer shares its array's memory, which must be contiguous. "
            "Pass np.ascontiguousarray(array)."
        )
    checked("a buffer's size", array.nbytes, 0, limits.MAX_BUFFER_SIZE, LimitError)
    data = np.asarray(array).reshape(-1).view(np.uint8)
    return data if data.flags.writeable else data.copy()


class Buffer(Indexed):
    """Contiguous bytes: new zeros of a given size, or an array's own memory.

    Read-only memory is copied, since shaders may write to a buffer.
    """

    __slots__ = ("__weakref__", "_handle", "address", "data", "size")
    _table = BUFFERS

    def __init__(self, source: int | NDArray[Any] | bytes | bytearray | memoryview) -> None:
        super().__init__()
        if isinstance(source, int | np.integer):
            size = checked("a buffer's size", int(source), 0, limits.MAX_BUFFER_SIZE, LimitError)
            self.data = _allocate(size)
        else:
            self.data = _bytes_of(source)
        self.address: int = self.data.ctypes.data
        self.size: int = self.data.size
        self._handle: Handle | None = None

    def __repr__(self) -> str:
        return f"<Buffer of {self.size} bytes>"

    @property
    def device_address(self) -> int:
        """What shaders know these bytes by, for as long as this object lives."""
        return self.index << 32

    @property
    def entry(self) -> bytes:
        return struct.pack("IQ", self.size, self.address)

    @property
    def record(self) -> NDArray[Any]:
        return np.array((self.address, self.size), BYTES)

    @property
    def handle(self) -> Handle:
        """Whoever puts it in a stream must keep it, and the buffer."""
        self._handle = self._handle or Handle(Kind.BUFFER, self.record)
        return self._handle

    def __reduce__(self) -> tuple[type["Buffer"], tuple[NDArray[np.uint8]]]:
        return Buffer, (self.data,)  # a copy has an address of its own

    def slice(self, offset: int, size: int | None = None) -> "Buffer":
        """A buffer on `size` of the same bytes, or on all that follow `offset`."""
        offset = checked("the offset of a buffer slice", offset, 0, self.size)
        rest = self.size - offset
        size = rest if size is None else checked("the size of a buffer slice", size, 0, rest)
        return Buffer(self.data[offset : offset + size])


class BufferView(Indexed):
    """A buffer as a row of texels: a uniform or storage texel buffer."""

    _table = VIEWS

    def __init__(self, buffer: Buffer, format: Format | str) -> None:
        super().__init__()
        if not isinstance(buffer, Buffer):
            raise UsageError(f"a BufferView takes a Buffer, not {type(buffer).__name__}.")
        self.buffer, self.format = buffer, find_format(format)
        if self.format.has_depth or self.format.has_stencil or self.format.is_compressed:
            raise UsageError(
                f"a texel buffer cannot hold {self.format}. Use an uncompressed colour format."
            )
        self.count = min(buffer.size, LARGEST_RANGE) // self.format.size
        """Of whole texels."""
        self.state = ViewState(self.format, ViewType.D1, padded=False)

    def __repr__(self) -> str:
        return f"<BufferView of {self.count} {self.format}>"

    @property
    def entry(self) -> bytes:
        record = np.zeros((), IMAGE)
        record["address"], record["size"] = self.buffer.address, self.count * self.format.size
        record["state"], record["texel_size"] = VIEW_WORDS.word(self.state), self.format.size
        record["width"] = self.count
        for name in ("height", "depth", "layers", "levels", "samples"):
            record[name] = 1
        return record.tobytes()
