"""Zig to SPIR-V, through the `zig` extra."""

import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from kazanpy.compilers.instructions import instructions, with_string
from kazanpy.compilers.programs import missing, package_folder, run_compiler
from kazanpy.spirv.grammar import Op
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.types import StructType, Type, innermost

# Without these features Zig widens small integers, and refuses the other types.
_OPTIONS = "-target spirv32-vulkan -mcpu vulkan_v1_2+int8+int16+int64+float16+float64 -fno-llvm"
_REFERENCE = re.compile(r'@(?:import|embedFile)\s*\(\s*"([^"\n]+)"')
_DIAGNOSTIC = re.compile(r"^(.+?)(:\d+:\d+): (?:error: )?(.*)", re.MULTILINE)
_COMMENT = re.compile(r"//[^\n]*")
_EXTERNS = (
    re.compile(r'@extern\s*\((?P<type>[^;"]*?),\s*\.\{[^;"]*?\.name\s*=\s*"(?P<name>[^"]+)"'),
    re.compile(r"\bextern\s+(?:const|var)\s+(?P<name>\w+)\s*:(?P<type>[^;]+);"),
)
_STRUCT = re.compile(r"\bconst\s+(\w+)\s*=\s*((?:extern\s+)?struct\s*\{)")
_ALIAS = re.compile(r"\bconst\s+(\w+)\s*=\s*([^;]+);")
_PREAMBLE = {
    *(Op.Capability, Op.Extension, Op.ExtInstImport, Op.MemoryModel, Op.EntryPoint),
    *(Op.ExecutionMode, Op.ExecutionModeId, Op.String, Op.SourceExtension, Op.Source),
}
"""What comes before a module's names."""


def references(text: str) -> list[str]:
    """The relative paths that a source may import."""
    return _REFERENCE.findall(text)


def compile_file(path: Path, texts: Mapping[str, str]) -> bytes:
    """`texts` are the file and all that it imports."""
    home = package_folder("ziglang")
    if not home:
        raise missing(str(path), "Zig", "zig")
    command = [str(home / "zig"), "build-obj", f"./{path.name}", *_OPTIONS.split()]

    def tidy(log: str) -> list[str]:
        found = _DIAGNOSTIC.findall(log)
        lines = [f"{os.path.normpath(path.parent / file)}{at}: {text}" for file, at, text in found]
        return lines or log.splitlines()

    module = run_compiler(
        lambda output: [*command, "--cache-dir", output.parent, f"-femit-bin={output}"],
        path.parent,
        str(path),
        tidy,
    )
    return _name_members(module, str(path), _COMMENT.sub("", "\n".join(texts.values())))


def _name_members(data: bytes, name: str, source: str) -> bytes:
    """Zig names no member of a block, so read the names from the structs' declarations.

    A struct that is not declared plainly, such as one that a function returns, stays unnamed.
    """
    declared = {match[1]: match[2] for match in _ALIAS.finditer(source)}
    for match in _STRUCT.finditer(source):
        declared[match[1]] = source[match.start(2) :]
    externs = {each["name"]: each["type"] for form in _EXTERNS for each in form.finditer(source)}
    names: dict[int, set[tuple[str, ...]]] = defaultdict(set)

    def walk(type: Type, text: str) -> None:
        type = innermost(type)
        if isinstance(type, StructType):
            fields = dict(_fields(_struct_body(text, declared)))
            if len(fields) == len(type.members) and not any(each.name for each in type.members):
                names[type.id].add(tuple(fields))
                for member, inner in zip(type.members, fields.values(), strict=True):
                    walk(member.type, inner)

    for variable in read_module(data, name).variables.values():
        walk(variable.type.pointee, externs.get(variable.name, ""))
    added = b""
    for id, (fields, *rivals) in names.items():
        for index, field in enumerate(() if rivals else fields):
            added += with_string(Op.MemberName, struct.pack("<II", id, index), field)
    at = next((at for at, op, _ in instructions(data) if op not in _PREAMBLE), len(data))
    return data[:at] + added + data[at:]


def _struct_body(text: str, declared: Mapping[str, str]) -> str:
    """All that follows the brace of the struct which a type expression names."""
    for _ in range(len(declared) + 1):
        if match := re.match(r"[^{]*?\bstruct\s*\{", text):
            return text[match.end() :]
        words = re.findall(
            r"(?<![\w@])\w+", re.sub(r"\[[^]]*\]|\b(addrspace|align)\(.*?\)", "", text)
        )
        text = next((declared[word] for word in reversed(words) if word in declared), "")
    return ""


def _fields(body: str) -> Iterator[tuple[str, str]]:
    """The name and type expression of each field, up to the closing brace."""
    depth, start = 0, 0
    for mark in re.finditer(r"[][(){},;]", body):
        depth += (mark[0] in "[({") - (mark[0] in "])}")
        item = body[start : mark.start()]
        ends_function = mark[0] == "}" and not depth and re.match(r"[\w\s]*\bfn\b", item)
        if depth < 0 or ends_function or (not depth and mark[0] in ",;"):
            if field := re.match(r"\s*(\w+)\s*:(.*)", item, re.DOTALL):
                yield field[1], field[2]
            start = mark.end()
        if depth < 0:
            return
