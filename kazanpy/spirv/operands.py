"""Operand words, told apart by the grammar."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kazanpy.spirv.grammar import (
    ENUMERANTS,
    MASKS,
    PAIRS,
    Op,
    Operand,
    enumerant_syntax,
    instruction_syntax,
)


class MalformedError(Exception):
    """What is wrong with an instruction. The reader adds the place, and raises a SpirvError."""


class Decoded(NamedTuple):
    """One operand: an id, a number, an enumerant, a mask or a string, as its kind says."""

    kind: str
    value: int | str


def read_string(words: Sequence[int], start: int = 0) -> tuple[str, int]:
    """The string that begins at words[start], and the index of the word after it."""
    text, terminator, _ = struct.pack(f"<{len(words) - start}I", *words[start:]).partition(b"\0")
    if not terminator:
        raise MalformedError("its string has no end")
    return text.decode(errors="replace"), start + len(text) // 4 + 1


def decode(op: Op, words: Sequence[int], literal_words: int = 1) -> list[Decoded]:
    """Split the words after an instruction's type and result into operands.

    `literal_words` is the length of the numbers whose width comes from a type: the value of an
    OpConstant, and the cases of an OpSwitch.
    """
    decoder = _Decoder(words, literal_words)
    decoder.take_all(instruction_syntax(op).operands)
    if decoder.position < len(words):
        raise MalformedError("it has too many operands")
    return decoder.found


class _Decoder:
    def __init__(self, words: Sequence[int], literal_words: int) -> None:
        self.words = words
        self.literal_words = literal_words
        self.position = 0
        self.found: list[Decoded] = []

    def take_all(self, operands: Iterable[Operand]) -> None:
        for kind, quantifier in operands:
            if quantifier == "*":
                while self.position < len(self.words):
                    self.take(kind)
            elif not quantifier or self.position < len(self.words):
                self.take(kind)

    def take(self, kind: str) -> None:
        if kind in PAIRS:
            first, second = PAIRS[kind]
            # Only OpSwitch starts a pair with a literal, which is as wide as its selector.
            self.take("LiteralContextDependentNumber" if first == "LiteralInteger" else first)
            self.take(second)
        elif kind == "LiteralString":
            text, self.position = read_string(self.words, self.position)
            self.found.append(Decoded(kind, text))
        else:
            value = self.word()
            if kind == "LiteralContextDependentNumber" and self.literal_words == 2:
                value |= self.word() << 32
            self.found.append(Decoded(kind, value))
            if kind in ENUMERANTS:
                self.take_parameters(kind, value)
            elif kind == "LiteralSpecConstantOpInteger":
                self.take_operation(value)

    def word(self) -> int:
        if self.position >= len(self.words):
            raise MalformedError("it has too few operands")
        self.position += 1
        return self.words[self.position - 1]

    def take_parameters(self, kind: str, value: int) -> None:
        bits = range(value.bit_length())
        for each in [1 << bit for bit in bits if value >> bit & 1] if kind in MASKS else [value]:
            syntax = enumerant_syntax(kind, each)
            if syntax is None:
                raise MalformedError(f"{each} is not a known {kind} of Vulkan's SPIR-V")
            self.take_all(syntax.operands)

    def take_operation(self, opcode: int) -> None:
        if opcode == Op.SpecConstantOp or opcode not in OPCODES:
            raise MalformedError(f"opcode {opcode} cannot compute a constant")
        self.take_all(instruction_syntax(OPCODES[opcode]).operands)


OPCODES: dict[int, Op] = {int(op): op for op in Op}
