"""The scalar kinds that lanes can hold."""

import math
import struct
from dataclasses import dataclass
from functools import cache

LANES = 16
"""Two or more registers on most CPUs, which hides latency. Also the subgroup size."""

_SINGLE = struct.Struct("<f")


@dataclass(frozen=True, eq=False, slots=True)
class Kind:
    name: str
    bits: int
    is_float: bool = False
    parts: "tuple[tuple[Kind, int], ...]" = ()
    """Of a bundle, the kind and the lanes of each value in it."""

    def __repr__(self) -> str:
        return self.name

    @property
    def size(self) -> int:
        return self.bits // 8

    def wrap(self, number: float) -> float:
        """The nearest number of this kind. Integers wrap round, and are kept signed."""
        if self is F32:
            try:
                return float(_SINGLE.unpack(_SINGLE.pack(number))[0])
            except OverflowError:
                return math.copysign(math.inf, number)
        if self is F64:
            return float(number)
        if isinstance(number, float):
            raise TypeError(f"{number} is not an {self}")
        if self is BOOL:
            return int(number) & 1
        half = 1 << (self.bits - 1)
        return (int(number) + half) % (2 * half) - half


BOOL = Kind("bool", 1)
I8 = Kind("i8", 8)
I16 = Kind("i16", 16)
I32 = Kind("i32", 32)
I64 = Kind("i64", 64)
F32 = Kind("f32", 32, is_float=True)
F64 = Kind("f64", 64, is_float=True)
PTR = Kind("ptr", 64)
VOID = Kind("void", 0)

INTEGERS = {8: I8, 16: I16, 32: I32, 64: I64}
FLOATS = {32: F32, 64: F64}


@cache
def bundle(parts: tuple[tuple[Kind, int], ...]) -> Kind:
    """Several values as one. Its size leaves room for any padding."""
    widest = max(max(kind.bits, 8) * lanes for kind, lanes in parts)
    return Kind("bundle", widest * len(parts), parts=parts)
