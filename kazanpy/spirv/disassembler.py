"""SPIR-V to text, in the syntax of spirv-dis. It reads invalid modules too."""

import re
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kazanpy.errors import SpirvError, UsageError
from kazanpy.float_modes import in_default_modes
from kazanpy.spirv.grammar import ENUMERANTS, Op, instruction_syntax
from kazanpy.spirv.limits import MAX_ID_BOUND
from kazanpy.spirv.literals import SINGLE, WORD, Number, Real, number_format
from kazanpy.spirv.operands import OPCODES, MalformedError, read_string
from kazanpy.spirv.spelling import (
    GLSL_SET,
    TYPED_NUMBER,
    Expected,
    enumerant_rules,
    extended_names,
    string_words,
)
from kazanpy.spirv.words import HEADER_WORDS, read_header

_OPCODE_COLUMN = 15
_LONGEST_NAME = 48
_SPELLED_SETS = (GLSL_SET, "NonSemantic.Shader.DebugInfo.100")  # spirv-as knows these by name
# How to name an id that has no OpName. The fields are its type, if any, and its operands.
_NAMES = {
    Op.TypeVoid: "void",
    Op.TypeBool: "bool",
    Op.TypeFloat: "f{0}",
    Op.TypeVector: "vec{1}_{0}",
    Op.TypeMatrix: "mat{1}_{0}",
    Op.TypeArray: "array_{0}_{1}",
    Op.TypeRuntimeArray: "array_{0}",
    Op.TypePointer: "ptr_{0}_{1}",
    Op.ConstantTrue: "true",
    Op.ConstantFalse: "false",
    Op.Constant: "{0}_{1}",
}


class _Line(NamedTuple):
    op: Op | None  # None for words that the grammar does not explain
    result: int
    tokens: list[int | str]  # the opcode's name and the operands, of which ids are still numbers


@in_default_modes
def disassemble(data: bytes, name: str = "shader", *, names: bool = False) -> str:
    """Text that assembles to the same instructions, word for word. Messages call it `name`.

    With `names`, ids are spelled after their OpName, type or value. That is easier to read, and
    assembles to the same module with other numbers for its ids.
    """
    if not isinstance(data, bytes | bytearray | memoryview):
        raise UsageError(f"a SPIR-V module must be bytes, not {type(data).__name__}")
    module = read_header(bytes(data), name)
    words = struct.unpack(f"<{len(module.data) // 4}I", module.data)
    decoder = _Decoder()
    lines = [decoder.line(opcode, operands) for opcode, operands in _split(words, name)]
    # Raw words may hold ids, which must then keep their numbers.
    spellings = _name_ids(lines) if names and all(line.op is not None for line in lines) else {}

    def spell(token: int | str) -> str:
        return token if isinstance(token, str) else f"%{spellings.get(token, token)}"

    text = ["; SPIR-V", "; Version: {}.{}".format(*module.version)]
    text += [] if spellings else [f"; Bound: {words[3]}"]
    for _, result, tokens in lines:
        start = f"{spell(result)} = " if result else ""
        text.append(start.rjust(_OPCODE_COLUMN) + " ".join(map(spell, tokens)))
    return "\n".join(text) + "\n"


def _split(words: Sequence[int], name: str) -> Iterator[tuple[int, Sequence[int]]]:
    offset = HEADER_WORDS
    while offset < len(words):
        count, opcode = divmod(words[offset], 1 << 16)
        if not 0 < count <= len(words) - offset:
            fault = "runs past the end: the module is cut short" if count else "has no length"
            raise SpirvError(f"the instruction at word {offset} of {name} {fault}.")
        yield opcode, words[offset + 1 : offset + count]
        offset += count


class _Decoder:
    """Keeps the assembler's view of the module, so as to write only what it will read back."""

    def __init__(self) -> None:
        self.defined: set[int] = set()
        self.formats: dict[int, Number] = {}  # of numeric types, and of their values
        self.imports: dict[int, str] = {}

    def line(self, opcode: int, words: Sequence[int]) -> _Line:
        try:
            return self.known(opcode, words)
        except MalformedError:
            return _Line(None, 0, [f"OpUnknown({opcode}, {len(words) + 1})", *map(str, words)])

    def known(self, opcode: int, words: Sequence[int]) -> _Line:
        op = _op(opcode)
        syntax = instruction_syntax(op)
        position = syntax.has_type + syntax.has_result
        if len(words) < position or not all(0 < id < MAX_ID_BOUND for id in words[:position]):
            raise MalformedError("it lacks a type or a result")
        result = words[position - 1] if syntax.has_result else 0
        if result in self.defined:
            raise MalformedError("its result is already defined")
        tokens: list[int | str] = [syntax.name, *words[: syntax.has_type]]
        expected = Expected(syntax.operands)
        while position < len(words):
            token, count = self.operand(op, words, position, expected)
            tokens.append(token)
            position += count
        expected.finish()
        if result:
            self.defined.add(result)
        if syntax.has_type and words[0] in self.formats:
            self.formats[result] = self.formats[words[0]]
        elif number := number_format(op, words[1:]):
            self.formats[result] = number
        elif op == Op.ExtInstImport:
            self.imports[result] = read_string(words, 1)[0]
        return _Line(op, result, tokens)

    def operand(
        self, op: Op, words: Sequence[int], position: int, expected: Expected
    ) -> tuple[int | str, int]:
        """The operand that starts at a position, and its length in words."""
        kind, word = expected.next(), words[position]
        if kind.startswith("Id"):
            if not 0 < word < MAX_ID_BOUND:
                raise MalformedError("its id is out of range")
            return word, 1
        if kind in ENUMERANTS:
            expected.after_enumerant(kind, word)
            return "|".join(rule.name for rule in enumerant_rules(kind, word)), 1
        if kind == "LiteralSpecConstantOpInteger":
            expected.after_operation(_op(word))
            return _op(word).name, 1
        if kind == "LiteralExtInstInteger" and words[position - 1] in self.imports:
            set_name = self.imports[words[position - 1]]
            expected.after_extended(set_name, word)
            names = extended_names(set_name) if set_name in _SPELLED_SETS else {}
            return names.get(word, str(word)), 1
        if kind == "LiteralString":
            data = struct.pack(f"<{len(words) - position}I", *words[position:])
            text = data.partition(b"\0")[0].decode(errors="replace")
            token, encoded = '"' + re.sub(r'(["\\])', r"\\\1", text) + '"', string_words(text)
        else:
            plain: dict[str, Number] = {"LiteralInteger": WORD, "LiteralFloat": SINGLE}
            number = self.formats.get(words[0]) if kind == TYPED_NUMBER else plain.get(kind)
            if number is None or (op == Op.Switch and isinstance(number, Real)):
                raise MalformedError("its literal has no known type")
            low, high, *_ = *words[position : position + 2], 0
            token = number.format((low | high << 32) & (1 << number.width) - 1)
            encoded = number.parse(token)
        if tuple(words[position : position + len(encoded)]) != encoded:
            raise MalformedError("text cannot spell its literal")
        return token, len(encoded)


def _op(opcode: int) -> Op:
    if opcode not in OPCODES:
        raise MalformedError("its opcode is unknown")
    return OPCODES[opcode]


def _name_ids(lines: list[_Line]) -> dict[int, str]:
    given = {line.tokens[1]: str(line.tokens[2])[1:-1] for line in lines if line.op == Op.Name}
    names: dict[int, str] = {}
    uses: Counter[str] = Counter()
    for op, result, tokens in lines:
        fields = [names.get(each, each) if isinstance(each, int) else each for each in tokens[1:]]
        if given.get(result):
            name = given[result].partition("(")[0]  # glslang appends a function's signature
        elif op == Op.TypeInt:
            name = ("u" if fields[1] == "0" else "i") + str(fields[0])
        elif op is not None and op in _NAMES:
            name = _NAMES[op].format(*fields).replace("-", "n")
        else:
            continue
        base = name = re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])|^$", "_", name[:_LONGEST_NAME])
        while uses[name]:
            name = f"{base}_{uses[base]}"
            uses[base] += 1
        uses[name] += 1
        names[result] = name
    return names
