"""Reads and writes of single texels that touch the texel's own bytes and no others.

A texel buffer has no padding to read into, and another thread may be writing the next texel.
"""

from collections.abc import Iterator, Sequence

from kazanpy.jit.graph.kinds import I8, I16, I32, Kind
from kazanpy.jit.graph.program import lane_count
from kazanpy.jit.graph.value import Value, broadcast, constant
from kazanpy.jit.language.memory import Pointer, Record
from kazanpy.jit.language.ops import resize
from kazanpy.texel.encoding.codec import pack, unpack
from kazanpy.texel.encoding.formats import Format


def _pieces(size: int) -> Iterator[tuple[int, Kind]]:
    """Byte offsets and integers that cover a texel. None straddles two words."""
    at = 0
    for kind in (I32, I16, I8):
        while size - at >= kind.size:
            yield at, kind
            at += kind.size


def _addresses(image: Record, offset: Value) -> Pointer:
    return Pointer(image.address.address) + broadcast(offset, lane_count())


def read(image: Record, format: Format, offset: Value, mask: Value) -> list[Value]:
    """RGBA. Outside the mask, every stored bit reads as zero."""
    words = [constant(I32, 0)] * -(-format.size // 4)
    for at, kind in _pieces(format.size):
        piece = (_addresses(image, offset) + at).load(kind, mask=mask)
        words[at // 4] |= resize(piece, I32) << at % 4 * 8
    return unpack(format, words)


def write(image: Record, format: Format, offset: Value, rgba: Sequence[Value], mask: Value) -> None:
    """Where lanes share a texel, the highest lane wins."""
    words = pack(format, rgba)
    for at, kind in _pieces(format.size):
        (_addresses(image, offset) + at).store(resize(words[at // 4] >> at % 4 * 8, kind), mask)
