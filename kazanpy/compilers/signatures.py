"""The functions that GLSL, Slang or HLSL text defines at its top level.

This reads declarations only, and evaluates no `#if`. The compiler has the last word.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_IGNORED = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_MACRO = re.compile(r"#\s*define\s+(\w+)\(([^)]*)\)(.*\{.*)", re.DOTALL)
_HEAD = re.compile(
    r"(?P<result>\w+(?:\s*<[^()]*>)?(?:\s*\[[^][]*\])*)\s*\b(?<!\w)(?P<name>\w+)\s*"
    r"\((?P<parameters>(?:[^()]|\([^()]*\))*)\)\s*(?::\s*\w+\s*)?$"
)
_PARAMETER = re.compile(
    r"(?P<type>.*?[\w>\]])\s*\b(?<!\w)(?P<name>\w+)\s*(?P<sizes>(?:\[[^][]*\]\s*)*)", re.DOTALL
)
_QUALIFIER = re.compile(r"\b(?:in|out|inout|const|uniform|precise|no_diff|nointerpolation)\b")
_ENTRY_POINT = re.compile(r"\[\s*(?:shader|numthreads)\s*\(", re.IGNORECASE)


class Declared(NamedTuple):
    """A parameter."""

    name: str
    type: str
    sizes: str  # the brackets after its name
    direction: str  # in, out or inout
    optional: bool


class Signature(NamedTuple):
    name: str
    result: str
    parameters: tuple[Declared, ...]
    end: int  # where its definition ends in the text


def signatures(text: str) -> Iterator[Signature]:
    code = _IGNORED.sub(_blank, text)
    found = (_MACRO.search(each.replace("\\\n", " ")) for each in _DIRECTIVE.findall(code))
    macros = {each[1]: (re.findall(r"\w+", each[2]), each[3]) for each in found if each}
    return _scan(_DIRECTIVE.sub(_blank, code), macros)


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def _scan(code: str, macros: Mapping[str, tuple[list[str], str]]) -> Iterator[Signature]:
    """`macros` are those with a brace in them, which may define functions."""
    uses = "".join(rf"|\b{name}\s*\([^()]*\)" for name in macros)
    depth, start, head = 0, 0, ""
    for mark in re.finditer("[{};]" + uses, code):
        if mark[0] == "{":
            head = head if depth else code[start : mark.start()]
            depth += 1
        elif mark[0] == "}":
            depth = max(depth - 1, 0)
            if not depth and (signature := _signature(head, mark.end())):
                yield signature
        elif mark[0] != ";" and not depth:
            name, _, given = mark[0][:-1].partition("(")
            names, body = macros[name.strip()]
            values = dict(zip(names, map(str.strip, given.split(",")), strict=False))
            body = "".join(values.get(word, word) for word in re.split(r"(\w+)", body))
            for signature in _scan(re.sub(r"\s*##\s*", "", body), {}):
                yield signature._replace(end=mark.end())
        start = mark.end()


def _signature(head: str, end: int) -> Signature | None:
    match = _HEAD.search(" ".join(head.split()))
    if not match or _ENTRY_POINT.search(head):
        return None
    parameters = []
    for index, text in enumerate(_split(match["parameters"])):
        declaration, equals, _ = text.partition("=")
        words = set(_QUALIFIER.findall(declaration))
        bare = _QUALIFIER.sub("", re.sub(r":\s*\w+\s*$", "", declaration)).strip()
        parts = _PARAMETER.fullmatch(bare)
        name, type, sizes = parts.group("name", "type", "sizes") if parts else ("", bare, "")
        both = "inout" in words or {"in", "out"} <= words
        direction = "inout" if both else "out" if "out" in words else "in"
        parameters.append(Declared(name or f"_{index}", type, sizes, direction, bool(equals)))
    return Signature(match["name"], match["result"], tuple(parameters), end)


def _split(parameters: str) -> Iterator[str]:
    depth, start = 0, 0
    if parameters.strip() in ("", "void"):
        return
    for mark in re.finditer(r"[][()<>,]", parameters + ","):
        depth += (mark[0] in "[(<") - (mark[0] in "])>")
        if mark[0] == "," and not depth:
            yield parameters[start : mark.start()]
            start = mark.end()
