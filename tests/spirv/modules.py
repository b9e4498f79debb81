"""Modules for tests: from GLSL, or from words when no compiler would make them."""

import shlex
import struct
from functools import cache

from kazanpy.compilers import compile_glsl
from kazanpy.spirv import grammar
from kazanpy.spirv.layout import COMPOSITES
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import child_count

HEADER = """#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : enable
#extension GL_EXT_scalar_block_layout : enable
"""
TYPES = """
%void = TypeVoid; %fn = TypeFunction %void; %bool = TypeBool; %float = TypeFloat 32
%int = TypeInt 32 1; %uint = TypeInt 32 0; %double = TypeFloat 64; %two = Constant %int 2
%vec2 = TypeVector %float 2; %vec3 = TypeVector %float 3; %vec4 = TypeVector %float 4
%mat2 = TypeMatrix %vec2 2; %mat4 = TypeMatrix %vec4 4
"""


@cache
def glsl(source, stage="vert", **options):
    if "main" not in source:
        source += "\nvoid main() {}"
    return compile_glsl(HEADER + source, stage, f"test.{stage}", **options)


def glsl_stage(source, stage="vert", name="test", **options):
    return Stage(read_module(glsl(source, stage), f"{name}.{stage}"), **options)


def assemble(text, version=0x10300):
    """Assemble `%id = Name operands` statements. Enumerants are spelled `Decoration.Offset`.

    Unlike `kazanpy.assemble`, it checks nothing, so it can make what the reader must refuse.
    """
    ids = {}

    def words_of(token):
        if token.startswith("%"):
            return [ids.setdefault(token, len(ids) + 1)]
        if token.startswith('"'):
            data = token[1:-1].encode() + b"\0" * 4
            return struct.unpack_from(f"<{len(data) // 4}I", data)
        if token[0].isalpha():
            kind, name = token.split(".")
            return [getattr(grammar, kind)[name]]
        return [int(token, 0) % 2**32]

    words = []
    for line in text.replace(";", "\n").splitlines():
        if tokens := shlex.split(line, posix=False):
            result = tokens[:1] if "=" in tokens else []
            name, *operands = tokens[2 * len(result) :]
            op = grammar.Op[name]
            position = int(grammar.instruction_syntax(op).has_type)
            operands[position:position] = result
            body = [word for token in operands for word in words_of(token)]
            words += [len(body) + 1 << 16 | op, *body]
    return struct.pack(f"<{len(words) + 5}I", 0x07230203, version, 0, len(ids) + 1, 0, *words)


def shader(notes="", declarations="", body="", functions="", interface="", model="Vertex"):
    """A whole module around the given parts. `notes` are its names and decorations."""
    return assemble(f"""
        Capability Capability.Shader; MemoryModel 0 1
        EntryPoint ExecutionModel.{model} %main "main" {interface}
        {notes}; {TYPES}; {declarations}
        %main = Function %void 0 %fn; %entry = Label; {body}; Return; FunctionEnd
        {functions}
    """)


def named(module, name):
    return next(id for id, each in module.names.items() if each == name)


def leaves(placed, path=()):
    """The (path, offset) of each scalar of a `Placed`, in the order of the value's parts."""
    if not isinstance(placed.type, COMPOSITES):
        yield path, placed.offset
    for index in range(child_count(placed.type)):
        yield from leaves(placed.child(index), (*path, index))
