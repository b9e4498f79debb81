"""The arithmetic of filtering: how texels are opened into values that blend, and closed to RGBA."""

import operator
from collections.abc import Callable, Sequence
from typing import Protocol

from kazanpy.jit.graph.kinds import I16, I32
from kazanpy.jit.graph.value import FALSE, TRUE, Value, broadcast
from kazanpy.jit.language.lanes import shuffle
from kazanpy.jit.language.ops import bitcast, clamp, fma, maximum, minimum, select, to_float
from kazanpy.jit.language.packed import multiply_fraction, scaled_byte
from kazanpy.texel.descriptors.state import CompareOp, ReductionMode
from kazanpy.texel.encoding.codec import unpack, with_defaults
from kazanpy.texel.encoding.formats import Format, Numeric
from kazanpy.texel.sampling.addressing import ONE

COMPARISONS: dict[CompareOp, Callable[[Value, Value], Value]] = {
    CompareOp.NEVER: lambda reference, stored: FALSE,
    CompareOp.LESS: operator.lt,
    CompareOp.EQUAL: operator.eq,
    CompareOp.LESS_OR_EQUAL: operator.le,
    CompareOp.GREATER: operator.gt,
    CompareOp.NOT_EQUAL: operator.ne,
    CompareOp.GREATER_OR_EQUAL: operator.ge,
    CompareOp.ALWAYS: lambda reference, stored: TRUE,
}

EXTREMES: dict[ReductionMode, Callable[[Value, Value], Value]] = {
    ReductionMode.MIN: minimum,
    ReductionMode.MAX: maximum,
}

_BYTE_SCALE = 64


class Blender(Protocol):
    def open(self, words: Sequence[Value]) -> list[Value]: ...

    def mix(self, first: Value, second: Value, weight: Value) -> Value:
        """`weight` is an I32 under ONE. At 0 the result is `first`, whatever `second` holds."""

    def close(self, values: Sequence[Value]) -> list[Value]: ...


class FloatBlender:
    """Each channel as a float."""

    def __init__(self, format: Format) -> None:
        self._format = format
        self._unbounded = format.numeric in (Numeric.SFLOAT, Numeric.UFLOAT)

    def open(self, words: Sequence[Value]) -> list[Value]:
        rgba = unpack(self._format, words)
        return [rgba[index] for index in self._format.components]

    def mix(self, first: Value, second: Value, weight: Value) -> Value:
        mixed = fma(second - first, to_float(weight) / float(ONE), first)
        return select(weight == 0, first, mixed) if self._unbounded else mixed

    def close(self, values: Sequence[Value]) -> list[Value]:
        return with_defaults(self._format, dict(zip(self._format.components, values, strict=True)))


class ExtremeBlender(FloatBlender):
    """The least or the greatest of the texels that have any weight."""

    def __init__(self, format: Format, reduction: ReductionMode) -> None:
        super().__init__(format)
        self._extreme = EXTREMES[reduction]

    def mix(self, first: Value, second: Value, weight: Value) -> Value:
        return select(weight == 0, first, self._extreme(first, second))


class CompareBlender(FloatBlender):
    """1 where a reference passes against the texel, else 0: percentage-closer filtering."""

    def __init__(self, format: Format, compare: CompareOp, reference: Value) -> None:
        super().__init__(format)
        self._unbounded = False
        self._compare = COMPARISONS[compare]
        is_unorm = format.numeric is Numeric.UNORM
        self._reference = clamp(reference, 0.0, 1.0) if is_unorm else reference

    def open(self, words: Sequence[Value]) -> list[Value]:
        passed = self._compare(self._reference, unpack(self._format, words)[0])
        return [broadcast(select(passed, 1.0, 0.0), words[0].lanes)]

    def close(self, values: Sequence[Value]) -> list[Value]:
        return with_defaults(self._format, {0: values[0]})


class ByteBlender:
    """8-bit UNORM channels times 64, two to a lane: first the even bytes, then the odd ones.

    Each mix rounds by at most 1/128 of a byte's step, and equal texels stay exact.
    """

    def __init__(self, format: Format) -> None:
        self._format = format

    @staticmethod
    def suits(format: Format) -> bool:
        return format.numeric is Numeric.UNORM and all(c.bits == 8 for c in format.channels)

    def open(self, words: Sequence[Value]) -> list[Value]:
        pairs = bitcast(words[0], I16)
        return [scaled_byte(pairs, index, _BYTE_SCALE) for index in (0, 1)]

    def mix(self, first: Value, second: Value, weight: Value) -> Value:
        doubled = shuffle(bitcast(weight, I16), [lane & ~1 for lane in range(first.lanes)])
        return first + multiply_fraction(second - first, doubled)

    def close(self, values: Sequence[Value]) -> list[Value]:
        components = {}
        for index, channel in self._format.components.items():
            pair = bitcast(values[channel.offset // 8 % 2], I32)
            field = pair >> 16 if channel.offset >= 16 else pair & 0xFFFF
            components[index] = to_float(field) * (1 / (255 * _BYTE_SCALE))
        return with_defaults(self._format, components)
