"""A compiler's output as a row of instructions, for small additions to it."""

import struct
from collections.abc import Iterator

from kazanpy.spirv.grammar import Op

HEADER_BYTES = 20


def instructions(module: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The offset, opcode and bytes of each."""
    at = HEADER_BYTES
    while at < len(module):
        op, length = struct.unpack_from("<HH", module, at)
        yield at, op, module[at : at + 4 * length]
        at += 4 * length


def with_string(op: Op, head: bytes, text: str) -> bytes:
    """An instruction whose last operand is a string."""
    data = head + text.encode(errors="replace")
    data += bytes(4 - len(data) % 4)
    return struct.pack("<HH", op, 1 + len(data) // 4) + data
