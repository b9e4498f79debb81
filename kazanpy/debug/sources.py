"""From an instruction to its line of source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kazanpy.spirv.grammar import Op
from kazanpy.spirv.module import Instruction, Module
from kazanpy.spirv.operands import read_string

_LINE_MARK = re.compile(r'\s*#\s*line\s+(\d{1,9})(?:\s+"(.*)")?')
_DEBUG_SOURCE = 35
"""In NonSemantic.Shader.DebugInfo.100."""


@dataclass(frozen=True)
class Line:
    file: str
    number: int | None
    """None if the module was compiled without line numbers."""
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.number}" if self.number else self.file


@lru_cache(maxsize=64)
def instructions(module: Module) -> dict[int, Instruction]:
    """Those in functions, by their offsets."""
    blocks = [block for function in module.functions.values() for block in function.blocks.values()]
    return {each.offset: each for b in blocks for each in (*b.phis, *b.body, b.terminator)}


def line_of(module: Module, instruction: Instruction | None) -> Line:
    if instruction is None or not instruction.line:
        return Line(module.name, None, "")
    file = module.strings.get(instruction.file, "")
    text = _lines(module).get((file, instruction.line), "")
    return Line(re.split(r"[/\\]", file)[-1] or module.name, instruction.line, text.strip())


def _embedded(module: Module) -> Iterator[tuple[str, str]]:
    """The name and the text of each source file that the module holds."""
    words, at, name, text = np.frombuffer(module.data, "<u4").tolist(), 5, "", ""
    while at < len(words) and (op := words[at] & 0xFFFF) != Op.Function:
        operands = words[at + 1 : (at := at + (words[at] >> 16))]
        if op == Op.Source and len(operands) > 3:
            yield name, text
            name, text = module.strings.get(operands[2], ""), read_string(operands, 3)[0]
        elif op == Op.SourceContinued:
            text += read_string(operands)[0]
        elif op == Op.ExtInst and len(operands) == 6 and operands[3] == _DEBUG_SOURCE:
            yield module.strings.get(operands[4], ""), module.strings.get(operands[5], "")
    yield name, text


@lru_cache(maxsize=64)
def _lines(module: Module) -> dict[tuple[str, int], str]:
    lines = {}
    for file, text in _embedded(module):
        number = 1
        for line in text.split("\n") if text else ():
            if mark := _LINE_MARK.match(line):
                file, number = mark[2] or file, int(mark[1])
            else:
                lines[file, number], number = line, number + 1
    return lines
