"""Source compiled for its functions, whether or not anything calls them.

Compilers drop what the entry point does not reach. So each function gets a *keeper* that calls
it, and the module gets an entry point of its own, which only initialises the globals.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kazanpy.compilers import glsl, slang
from kazanpy.compilers.imports import as_compilers_like, gather
from kazanpy.compilers.includes import expand, has_version, line_mark
from kazanpy.compilers.signatures import Declared, Signature, signatures
from kazanpy.errors import CompileError, MissingCompilerError

PREFIX = "kazanpy_"
"""Of every name that is added to the source."""

_HEADER = """#version 460
#extension GL_GOOGLE_cpp_style_line_directive : enable
#extension GL_EXT_shader_explicit_arithmetic_types : enable
"""
_GLSL_OPAQUE = re.compile(r"\b[iu]?(?:sampler|texture|image)(?:[123]D|Cube|Buffer|Shadow|\b)")
_SLANG_OPAQUE = re.compile(r"\b(?:RW)?(?:Texture|Sampler)(?:[123]D|Cube|State|Comp)|Buffer\b")
_INCLUDE = re.compile(r'#\s*include\s*["<]([^">\n]+)[">]')


class Library(NamedTuple):
    spirv: bytes
    keepers: dict[str, Signature]
    """By the keeper's name."""
    forwards: bool
    """Whether a keeper takes the function's own parameters, and is to be called in its place.
    Textures and buffers are then globals, named by `resource_name`."""


def resource_name(keeper: str, index: int) -> str:
    return f"{keeper}_{index}"


def glsl_library(source: str, name: str, stage: str | None, folder: Path) -> Library:
    """With no stage, the first that the text compiles as."""
    text = expand(source, Path(name).name, [folder])
    if not has_version(text):
        text = f"{_HEADER}{line_mark(1, Path(name).name)}\n{text}"
    text = re.sub(r"\bvoid(\s+)main\b", rf"void\1{PREFIX}main", text)
    found = _by_keeper(list(signatures(text)))

    # ES forbids calls in initializers, so there main makes them.
    is_es = bool(re.search(r"^\s*#\s*version\s+\d+\s+es\b", text, re.MULTILINE))

    def compile(stage: str, keepers: Sequence[str]) -> bytes:
        added = {each: _glsl_keeper(each, found[each], not is_es) for each in keepers}
        whole = text
        for keeper in reversed(keepers):
            whole = whole[: found[keeper].end] + added[keeper] + whole[found[keeper].end :]
        calls = "".join(f"{each}(); " for each in keepers if is_es)
        whole += f"void main() {{ {calls}}}\n"
        module = glsl.compile_expanded(whole, stage, name, debug=True)
        # Reports quote the text in the module, so blank out what the author did not write.
        for each in added.values():
            module = module.replace(each.encode(), b" " * len(each.encode()))
        return module.replace(f"void {PREFIX}main".encode(), b" " * len(PREFIX) + b"void main")

    errors = []
    for each in [stage] if stage else ["frag", "comp", "vert"]:
        try:
            return Library(_with_most(partial(compile, each), list(found)), found, False)
        except CompileError as error:
            errors.append(error)
    raise errors[0]


def _glsl_keeper(keeper: str, signature: Signature, self_calling: bool) -> str:
    """One line, so that it shares the function's `#if` and moves no line number.

    glslang counts a call in a global's initializer as one from main, even if it then folds away.
    """
    names = [resource_name(keeper, index) for index in range(len(signature.parameters))]
    outside, inside = "", ""
    for name, each in zip(names, signature.parameters, strict=True):
        if _GLSL_OPAQUE.search(each.type):
            access = "writeonly " * ("image" in each.type and "only" not in each.type)
            outside += f"layout(binding = 0) uniform {access}{each.type} {name}{each.sizes}; "
        else:
            inside += f"{each.type} {name}{each.sizes}; "
    call = f" const int {keeper}_kept = int[1]({keeper}()).length();" if self_calling else ""
    body = f"{inside}{signature.name}({', '.join(names)}); return 0;"
    return f" {outside}int {keeper}() {{ {body} }}{call}"


def slang_library(path: Path) -> Library:
    texts = gather(path, _INCLUDE.findall)
    forms = (form for text in texts.values() for each in signatures(text) for form in _forms(each))
    found = _by_keeper(list(dict.fromkeys(forms)))

    def compile(keepers: Sequence[str]) -> bytes:
        parts = [_slang_keeper(keeper, found[keeper]) for keeper in keepers]
        calls = "".join(call for _, call in parts)
        text = "".join(definition for definition, _ in parts)
        text += f'[shader("fragment")] void {PREFIX}entry() {{\n{calls}}}\n'
        sources = gather(path, slang.references)
        with as_compilers_like(path, sources) as file:
            return slang.compile_with(file, "\n".join(sources.values()), text, f"{PREFIX}entry")

    return Library(_with_most(compile, list(found)), found, True)


def _forms(signature: Signature) -> list[Signature]:
    """An overload for each number of default arguments."""
    given = signature.parameters
    counts = range(sum(not each.optional for each in given), len(given) + 1)
    return [signature._replace(parameters=given[:count], end=0) for count in counts]


def is_resource(parameter: Declared) -> bool:
    """In Slang or HLSL."""
    return bool(_SLANG_OPAQUE.search(parameter.type))


def _slang_keeper(keeper: str, signature: Signature) -> tuple[str, str]:
    """Its definition, and a call. The OpNop is a side effect, without which the call would go."""
    named = {resource_name(keeper, at): each for at, each in enumerate(signature.parameters)}
    declared = {name: f"{each.type} {name}{each.sizes}" for name, each in named.items()}
    values = [name for name in named if not is_resource(named[name])]
    resources = "".join(f"{declared[name]}; " for name in named if name not in values)
    parameters = ", ".join(f"{named[name].direction} {declared[name]}" for name in values)
    return (
        f"{resources}[noinline] {signature.result} {keeper}({parameters}) "
        f"{{ spirv_asm {{ OpNop }}; return {signature.name}({', '.join(named)}); }}\n",
        f"{''.join(f'{declared[name]}; ' for name in values)}{keeper}({', '.join(values)});\n",
    )


def _by_keeper(found: Sequence[Signature]) -> dict[str, Signature]:
    return {f"{PREFIX}keep{index}": each for index, each in enumerate(found)}


def _with_most(compile: Callable[[Sequence[str]], bytes], keepers: list[str]) -> bytes:
    """Leaves out the keepers that do not compile, such as that of a function under `#if 0`."""
    try:
        return compile(keepers)
    except MissingCompilerError:
        raise
    except CompileError:
        pass
    module, kept, pending = compile([]), list[str](), [keepers]
    while pending:
        group = pending.pop()
        try:
            module = compile(kept + group)
            kept += group
        except CompileError:
            half = len(group) // 2
            pending += [group[half:], group[:half]] if half else []
    return module
