"""Numbers whose width comes from a type: to and from text, exactly as spirv-as has them."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from kazanpy.spirv.grammar import Op
from kazanpy.spirv.operands import MalformedError

_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]{1,64}|(?P<octal>0[0-7]{0,64})|[1-9][0-9]{0,64})")
_DECIMAL = re.compile(r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_HEXADECIMAL = re.compile(r"0[xX]([0-9a-fA-F]*)(?:\.([0-9a-fA-F]*))?[pP]([-+]?[0-9]{1,5})")
_LONGEST = 2000  # a double written out in full has under 1,100 digits


def _words(bits: int, width: int) -> tuple[int, ...]:
    """Low word first. A negative number narrower than its word is sign-extended."""
    return tuple(bits >> shift & 0xFFFFFFFF for shift in range(0, width, 32))


class Integer(NamedTuple):
    width: int
    signed: bool

    def encode(self, value: int) -> tuple[int, ...]:
        lowest = -(1 << self.width - 1) if self.signed else 0
        if not lowest <= value < lowest + (1 << self.width):
            kind = "a signed" if self.signed else "an unsigned"
            raise MalformedError(f"{value} does not fit in {kind} integer of {self.width} bits")
        return _words(value, self.width)

    def parse(self, text: str) -> tuple[int, ...]:
        match = _INTEGER.fullmatch(text)
        if match is None:
            raise MalformedError(f"`{text[:80]}` is not an integer")
        value = int(text, 8 if match["octal"] else 0)
        if self.signed and text[:2] in ("0x", "0X") and value >> self.width - 1 == 1:
            value -= 1 << self.width  # hexadecimal gives the bits
        return self.encode(value)

    def format(self, bits: int) -> str:
        bits &= (1 << self.width) - 1
        return str(bits - (bits >> self.width - 1 << self.width) if self.signed else bits)


class Real(NamedTuple):
    """A binary floating-point format. In hexadecimal, the exponent after the largest one spells
    infinity and the NaNs: `0x1p+128`, `-0x1.8p+128`."""

    width: int
    fraction_bits: int
    has_infinity: bool = True

    @property
    def _bias(self) -> int:
        return (1 << self.width - self.fraction_bits - 2) - 1

    @property
    def _sign(self) -> int:
        return 1 << self.width - 1

    @property
    def _overflow(self) -> int:
        """The bits that follow those of the largest finite number."""
        return self._sign - (1 << self.fraction_bits if self.has_infinity else 1)

    def _bits(self, magnitude: Fraction, *, truncate: bool = False) -> int:
        if not magnitude:
            return 0
        exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
        exponent = max(exponent - (magnitude < Fraction(2) ** exponent), 1 - self._bias)
        steps = magnitude * Fraction(2) ** (self.fraction_bits - exponent)
        # The hidden bit, and any carry from rounding, add into the exponent's field.
        base = exponent + self._bias - 1 << self.fraction_bits
        return base + (int(steps) if truncate else round(steps))

    def _magnitude(self, bits: int) -> Fraction:
        field, fraction = divmod(bits & self._sign - 1, 1 << self.fraction_bits)
        steps = fraction + (bool(field) << self.fraction_bits)
        return steps * Fraction(2) ** (max(field, 1) - self._bias - self.fraction_bits)

    def encode(self, value: float) -> tuple[int, ...]:
        """Round to nearest, ties to even."""
        if math.isfinite(value):
            bits = self._finite(self._bits(Fraction(abs(value))), value)
        else:
            bits = self._overflow | math.isnan(value) << self.fraction_bits - 1
        return _words(bits | self._sign * (math.copysign(1, value) < 0), self.width)

    def _finite(self, bits: int, spelled: object) -> int:
        if bits >= self._overflow:
            raise MalformedError(f"{spelled} does not fit in a float of {self.width} bits")
        return bits

    def parse(self, text: str) -> tuple[int, ...]:
        digits = text[text.startswith(("-", "+")) :] if len(text) < _LONGEST else ""
        if match := _HEXADECIMAL.fullmatch(digits):
            whole, fraction, exponent = match.groups("")
            scale = Fraction(2) ** (int(exponent) - 4 * len(fraction))
            bits = self._bits(int(f"0{whole}{fraction}", 16) * scale, truncate=True)
            bits = bits if bits < self._sign else self._overflow
        elif _DECIMAL.fullmatch(digits):
            bits = self._finite(self._decimal(digits), text[:80])
        else:
            raise MalformedError(f"`{text[:80]}` is not a floating-point number")
        return _words(bits | self._sign * (text[0] == "-"), self.width)

    def _decimal(self, digits: str) -> int:
        rough = float(digits)  # screens out exponents that would take long to expand
        if rough in (0, math.inf):
            return self._overflow if rough else 0
        if self.width >= SINGLE.width:
            return self._bits(Fraction(digits))
        # spirv-as reads narrow floats as singles, and then rounds them towards zero.
        return self._bits(SINGLE._magnitude(SINGLE._decimal(digits)), truncate=True)

    def format(self, bits: int) -> str:
        """The shortest decimal for a normal number or zero, and hexadecimal for the rest."""
        sign, bits = "-" if bits & self._sign else "", bits & self._sign - 1
        if not bits or 1 << self.fraction_bits <= bits < self._overflow:
            value = float(self._magnitude(bits))
            spellings = (repr(float(f"{value:.{count}g}")) for count in range(1, 18))
            # Right for a reader that rounds to nearest, and for one that truncates.
            nearest = (each for each in spellings if self._bits(Fraction(each)) == bits)
            exact = f"{Decimal(value):f}"
            shortest = next((each for each in nearest if self._decimal(each) == bits), exact)
            return sign + shortest.removesuffix(".0")
        magnitude = self._magnitude(bits)
        exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
        mantissa = float(magnitude / Fraction(2) ** exponent).hex().partition("p")[0]
        return f"{sign}{mantissa.rstrip('0').rstrip('.')}p{exponent:+}"


Number = Integer | Real
WORD = Integer(32, signed=False)
SINGLE = Real(32, 23)
_REALS: dict[tuple[int, ...], Real] = {  # by the width, and the FPEncoding if there is one
    (16,): Real(16, 10),
    (32,): SINGLE,
    (64,): Real(64, 52),
    (16, 0): Real(16, 7),
    (8, 4214): Real(8, 3, has_infinity=False),
    (8, 4215): Real(8, 2),
}


def number_format(op: int, operands: Sequence[int]) -> Number | None:
    """The format that an OpTypeInt or an OpTypeFloat declares, if literals can have it."""
    if op == Op.TypeInt and len(operands) == 2 and 0 < operands[0] <= 64:
        return Integer(operands[0], bool(operands[1]))
    return _REALS.get(tuple(operands)) if op == Op.TypeFloat else None
