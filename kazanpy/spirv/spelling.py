"""The grammar by name, and a walk through it for those who write instructions."""

import struct
from collections.abc import Iterable, Mapping
from functools import cache

from kazanpy.spirv.extension_tables import EXTENSIONS, NON_SEMANTIC
from kazanpy.spirv.grammar import (
    ENUMERANTS,
    GLSL,
    MAGIC,
    MASKS,
    PAIRS,
    Op,
    Operand,
    Syntax,
    enumerant_syntax,
    glsl_syntax,
    instruction_syntax,
)
from kazanpy.spirv.operands import OPCODES, MalformedError
from kazanpy.spirv.tables import INSTRUCTIONS

GLSL_SET = "GLSL.std.450"
TYPED_NUMBER = "LiteralContextDependentNumber"
VERSIONS = tuple((1, minor) for minor in range(7))
_MOST_WORDS = 0xFFFF


def _by_name(rows: Mapping[int, str]) -> dict[str, int]:
    return {name: value for value, row in rows.items() for name in row.partition("|")[0].split()}


@cache
def _values(kind: str) -> dict[str, int]:
    if kind == "instruction":
        return _by_name(INSTRUCTIONS)
    if kind in ENUMERANTS:
        return _by_name(ENUMERANTS[kind])
    return {name: value for value, name in extended_names(kind).items()}


def _look_up(kind: str, name: str, description: str) -> int:
    values = _values(kind)
    if name in values:
        return values[name]
    from difflib import get_close_matches

    close = get_close_matches(name[:80], values, 1)
    hint = f". Did you mean `{close[0]}`?" if close else ""
    raise MalformedError(f"`{name[:80]}` is not {description}{hint}")


def op_named(name: str) -> Op:
    """From a name such as `OpIAdd`, or one of its aliases."""
    return OPCODES[_look_up("instruction", name, "an instruction of Vulkan's SPIR-V")]


def enumerant_named(kind: str, text: str) -> int:
    """From one name or, for a mask, from several joined by `|`."""
    value = 0
    for name in text.split("|") if kind in MASKS else [text]:
        value |= _look_up(kind, name, f"a known {kind}")
    return value


def enumerant_rules(kind: str, value: int) -> list[Syntax]:
    """The rule of an enumerant, or those of a mask's bits from the lowest up."""
    bits = [1 << bit for bit in range(value.bit_length()) if value >> bit & 1]
    rules = []
    for each in bits if kind in MASKS and value > 0 else [value]:
        rule = enumerant_syntax(kind, each)
        if rule is None:
            raise MalformedError(f"{each} is not a known {kind}")
        rules.append(rule)
    return rules


@cache
def extended_names(set_name: str) -> Mapping[int, str]:
    if set_name == GLSL_SET:
        return {int(each): each.name for each in GLSL}
    return NON_SEMANTIC.get(set_name, {})


def extended_named(set_name: str, name: str) -> int:
    known = set_name if extended_names(set_name) else ""
    return _look_up(known, name, f"a known instruction of {set_name}")


def extension_of(kind: str, rule: Syntax) -> str | None:
    """The extension that brings an enumerant or, if the kind is "Op", an instruction."""
    return EXTENSIONS.get(kind, {}).get(rule.name)


class Expected:
    """The operands that an instruction still takes. What comes next depends on what came."""

    def __init__(self, operands: Iterable[Operand]) -> None:
        self._stack = [*operands][::-1]

    def __bool__(self) -> bool:
        return bool(self._stack)

    def next(self) -> str:
        """The kind of the operand that is about to be written."""
        if not self._stack:
            raise MalformedError("it has too many operands")
        kind, quantifier = self._stack[-1]
        if quantifier != "*":
            self._stack.pop()
        if kind not in PAIRS:
            return kind
        first, second = PAIRS[kind]
        self._stack.append(Operand(second, ""))
        # Only OpSwitch starts a pair with a literal, which is as wide as its selector.
        return TYPED_NUMBER if first == "LiteralInteger" else first

    def after_enumerant(self, kind: str, value: int) -> None:
        for rule in reversed(enumerant_rules(kind, value)):
            self._stack += reversed(rule.operands)

    def after_operation(self, op: Op) -> None:
        self._stack += reversed(instruction_syntax(op).operands)

    def after_extended(self, set_name: str, number: int) -> None:
        if set_name == GLSL_SET and number in extended_names(GLSL_SET):
            self._stack = [*reversed(glsl_syntax(GLSL(number)).operands)]

    def finish(self) -> None:
        for kind, quantifier in reversed(self._stack):
            if not quantifier:
                raise MalformedError(f"it lacks an operand of kind {kind}")


def string_words(text: str) -> tuple[int, ...]:
    try:
        data = text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise MalformedError("its string is not valid Unicode") from None
    if b"\0" in data:
        raise MalformedError("a string cannot hold a null character")
    return struct.unpack_from(f"<{len(data) // 4 + 1}I", data + bytes(4))


def first_word(opcode: int, operand_words: int) -> int:
    if operand_words >= _MOST_WORDS:
        raise MalformedError(f"it has {operand_words + 1} words, and the most is {_MOST_WORDS}")
    return operand_words + 1 << 16 | opcode


def module_bytes(version: tuple[int, int], bound: int, words: list[int]) -> bytes:
    header = (MAGIC, version[0] << 16 | version[1] << 8, 0, bound, 0)
    return struct.pack(f"<{len(header) + len(words)}I", *header, *words)
