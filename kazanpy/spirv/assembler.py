"""Text to SPIR-V, in the syntax of spirv-as. Only the grammar is checked, not the meaning."""

import re
from contextlib import suppress

from kazanpy.errors import CompileError, UsageError
from kazanpy.float_modes import in_default_modes
from kazanpy.spirv.grammar import ENUMERANTS, Op, instruction_syntax
from kazanpy.spirv.limits import MAX_ID_BOUND
from kazanpy.spirv.literals import SINGLE, WORD, Integer, Number, Real, number_format
from kazanpy.spirv.operands import MalformedError
from kazanpy.spirv.spelling import (
    TYPED_NUMBER,
    VERSIONS,
    Expected,
    enumerant_named,
    extended_named,
    first_word,
    module_bytes,
    op_named,
    string_words,
)

_TOKEN = re.compile(r';[^\n]*|OpUnknown\([\w\s,]*\)|"(?:[^"\\]|\\.)*+"?|[^\s;]+', re.DOTALL)
_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.DOTALL)
_ID = re.compile(r"%[A-Za-z0-9_.-]+")
_NUMBERED_ID = re.compile(r"%[1-9][0-9]{0,6}")
_OPCODE = re.compile(r"Op[A-Z]")
_UNKNOWN = re.compile(r"OpUnknown\(\s*(\w+)\s*,\s*(\w+)\s*\)")
_HEADER = re.compile(r"(?:\s*;[^\n]*)*+")
_HALF_WORD = Integer(16, signed=False)
_ANY_WORD = (WORD, Integer(32, signed=True), SINGLE)


@in_default_modes
def assemble(text: str, name: str = "shader", version: tuple[int, int] | None = None) -> bytes:
    """The module that `text` spells. Messages call it `name`.

    `version` defaults to that of a leading `; Version: 1.3` comment, and else to (1, 6). An id
    such as `%7` keeps its number. Raises CompileError, with the line.
    """
    if not isinstance(text, str):
        raise UsageError(f"SPIR-V assembly must be a str, not {type(text).__name__}")
    text = text.removeprefix("\ufeff")
    header = match[0] if (match := _HEADER.match(text)) else ""
    if version is None:
        stated = re.search(r";\s*Version: 1\.([0-6])\b", header)
        version = VERSIONS[int(stated[1]) if stated else -1]
    if version not in VERSIONS:
        raise UsageError(f"version must be from (1, 0) to (1, 6), not {version!r}")
    assembler = _Assembler(text)
    try:
        words = assembler.run()
    except MalformedError as error:
        raise CompileError(assembler.explain(name, error)) from None
    # Ids can hide in raw words, where only the header's comment accounts for them.
    stated = re.search(r";\s*Bound: ([0-9]{1,7})\b", header)
    bound = min(int(stated[1]), MAX_ID_BOUND) if stated else 0
    return module_bytes(version, max(bound, max(assembler.ids.values(), default=0) + 1), words)


class _Assembler:
    def __init__(self, text: str) -> None:
        self.text = text
        self.matches = [match for match in _TOKEN.finditer(text) if match[0][0] != ";"]
        self.tokens = [match[0] for match in self.matches]
        self.position = 0
        self.opcode_name = ""
        numbered = filter(_NUMBERED_ID.fullmatch, set(self.tokens))
        self.ids = {token: int(token[1:]) for token in numbered if int(token[1:]) < MAX_ID_BOUND}
        taken = set(self.ids.values())
        self.free_ids = (id for id in range(1, 1 << 32) if id not in taken)
        self.defined: set[int] = set()
        self.formats: dict[int, Number] = {}  # of numeric types, and of their values
        self.imports: dict[int, str] = {}

    def explain(self, name: str, error: MalformedError) -> str:
        start = self.matches[self.position - 1].start()
        number = self.text.count("\n", 0, start) + 1
        line = self.text.split("\n")[number - 1].strip()
        subject = f"{self.opcode_name}: " if self.opcode_name else ""
        stop = "" if str(error).endswith("?") else "."
        return f"{name}:{number}: {subject}{error}{stop}\n  {line[:200]}"

    def run(self) -> list[int]:
        words = []
        while self.position < len(self.tokens):
            words += self.instruction()
        return words

    def peek(self, ahead: int = 0) -> str:
        index = self.position + ahead
        return self.tokens[index] if index < len(self.tokens) else ""

    def take(self) -> str:
        if not (token := self.peek()):
            raise MalformedError("the text ends in the middle of an instruction")
        self.position += 1
        return token

    def more_operands(self) -> bool:
        """Line ends mean nothing: an instruction lasts until the next one starts."""
        token = self.peek()
        return bool(token) and not _OPCODE.match(token) and self.peek(1) != "="

    def instruction(self) -> list[int]:
        self.opcode_name, result, token = "", "", self.take()
        if token[0] == "!":
            return [*WORD.parse(token[1:]), *self.raw_words()]
        if unknown := _UNKNOWN.fullmatch(token):
            (opcode,), (count,) = map(_HALF_WORD.parse, unknown.groups())
            return [count << 16 | opcode, *self.raw_words()]
        if token[0] == "%":
            if self.take() != "=":
                raise MalformedError(f"expected `=` after `{token[:80]}`")
            result, token = token, self.take()
        op = op_named(token)
        self.opcode_name = token
        syntax = instruction_syntax(op)
        if syntax.has_result != bool(result):
            cure = "has no result to name" if result else "needs a result, as in `%name = ...`"
            raise MalformedError(f"it {cure}")
        words: list[int] = []
        immediate = syntax.has_type and self.peek().startswith("!")
        if syntax.has_type:
            if not self.more_operands():
                raise MalformedError("it lacks its result type")
            words += self.raw_word(self.take()) if immediate else [self.id(self.take())]
        if result:
            words.append(self.id(result))
            if words[-1] in self.defined:
                raise MalformedError(f"`{result}` is already defined")
            self.defined.add(words[-1])
        if immediate:
            words += self.raw_words()
        else:
            self.operands(op, words)
        if syntax.has_type and words[0] in self.formats:
            self.formats[words[1]] = self.formats[words[0]]
        elif number := number_format(op, words[1:]):
            self.formats[words[0]] = number
        return [first_word(op, len(words)), *words]

    def operands(self, op: Op, words: list[int]) -> None:
        expected = Expected(instruction_syntax(op).operands)
        while self.more_operands():
            if self.peek().startswith("!"):
                # An immediate turns the grammar off, or starts the next instruction.
                words += self.raw_words() if expected else []
                return
            token, kind = self.take(), expected.next()
            if kind.startswith("Id"):
                words.append(self.id(token))
            elif kind in ENUMERANTS:
                words.append(enumerant_named(kind, token))
                expected.after_enumerant(kind, words[-1])
            elif kind == "LiteralString":
                if op == Op.ExtInstImport:
                    self.imports[words[0]] = _string(token)
                words += string_words(_string(token))
            elif kind == "LiteralSpecConstantOpInteger":
                words.append(operation := op_named(f"Op{token}"))
                expected.after_operation(operation)
            elif kind == "LiteralExtInstInteger":
                words.append(self.extended(token, words[-1], expected))
            else:
                words += self.number_format(kind, words).parse(token)
        expected.finish()

    def number_format(self, kind: str, words: list[int]) -> Number:
        if kind != TYPED_NUMBER:
            return SINGLE if kind == "LiteralFloat" else WORD
        # The first word is a constant's type, or a switch's selector.
        number = self.formats.get(words[0])
        if self.opcode_name == "OpSwitch" and (number is None or isinstance(number, Real)):
            raise MalformedError("its selector must be an integer that is defined above")
        if number is None:
            raise MalformedError("its type must be an integer or a float that is declared above")
        return number

    def extended(self, token: str, set_id: int, expected: Expected) -> int:
        if set_id not in self.imports:
            raise MalformedError("its set must come from an OpExtInstImport above")
        set_name = self.imports[set_id]
        number = WORD.parse(token)[0] if token[0].isdigit() else extended_named(set_name, token)
        expected.after_extended(set_name, number)
        return number

    def id(self, token: str) -> int:
        if token not in self.ids:
            if not _ID.fullmatch(token):
                raise MalformedError(f"expected an id such as `%name`, not `{token[:80]}`")
            self.ids[token] = next(self.free_ids)
        return self.ids[token]

    def raw_words(self) -> list[int]:
        words: list[int] = []
        while self.more_operands():
            words += self.raw_word(self.take())
        return words

    def raw_word(self, token: str) -> tuple[int, ...]:
        if token[0] == "%":
            return (self.id(token),)
        if token[0] == "!":
            return WORD.parse(token[1:])
        if token[0] == '"':
            return string_words(_string(token))
        for number in _ANY_WORD:
            if "." in token or number != SINGLE:
                with suppress(MalformedError):
                    return number.parse(token)
        raise MalformedError(f"after a `!` word, `{token[:80]}` must be a number, id or string")


def _string(token: str) -> str:
    match = _STRING.fullmatch(token)
    if match is None:
        unclosed = token.startswith('"')
        raise MalformedError("its string has no end" if unclosed else "expected a quoted string")
    return re.sub(r"\\(.)", r"\1", match[1], flags=re.DOTALL)
