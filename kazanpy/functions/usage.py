"""What a function reaches, and which way values pass through its pointers."""

from collections.abc import Iterator
from functools import lru_cache

from kazanpy.spirv.grammar import GLSL, Op
from kazanpy.spirv.module import Function, Instruction, Module

_DERIVING = (Op.AccessChain, Op.InBoundsAccessChain, Op.CopyObject)


def code_of(function: Function) -> Iterator[Instruction]:
    for block in function.blocks.values():
        yield from (*block.phis, *block.body, block.terminator)


def reached(module: Module, *ids: int) -> list[Function]:
    """These functions, and all that they call."""
    found = list(ids)
    for id in found:
        calls = module.functions[id].references & module.functions.keys()
        found += sorted(calls.difference(found))
    return [module.functions[id] for id in found]


def globals_of(module: Module, *ids: int) -> set[int]:
    return {
        id for each in reached(module, *ids) for id in each.references & module.variables.keys()
    }


def root_of(module: Module, pointer: int) -> int:
    """The variable or parameter that a pointer is part of."""
    seen = set()
    while (definition := module.definitions[pointer]).op in _DERIVING and pointer not in seen:
        seen.add(pointer)
        pointer = definition.operands[0]
    return pointer


@lru_cache(maxsize=1024)
def accesses(module: Module, id: int, calls: bool = True) -> dict[int, str]:
    """For each variable or parameter, an `r` or `w` for each read or write, in order."""
    found: dict[int, str] = {}

    def note(pointer: int, access: str) -> None:
        root = root_of(module, pointer)
        found[root] = found.get(root, "") + access

    for each in code_of(module.functions[id]):
        if each.op in (Op.Load, Op.CopyMemory):
            note(each.operands[each.op == Op.CopyMemory], "r")
        if each.op in (Op.Store, Op.CopyMemory):
            note(each.operands[0], "w")
        elif each.op == Op.ExtInst and each.operands[1] in (GLSL.Modf, GLSL.Frexp):
            note(each.operands[-1], "w")
        elif each.op == Op.FunctionCall and calls and each.operands[0] in module.functions:
            callee, *arguments = each.operands
            if any(other.id == id for other in reached(module, callee)):
                continue  # Recursion is refused when the function is called.
            inner = accesses(module, callee)
            parameters = module.functions[callee].parameters
            for argument, parameter in zip(arguments, parameters, strict=False):
                note(argument, "".join(dict.fromkeys(inner.get(parameter.result, ""))))
    return found


def direction_of(module: Module, function: Function, index: int) -> str:
    """`in`, `out` or `inout`, for a module that comes without its source.

    glslang passes even an `in` parameter by pointer, and the function may change it. But it passes
    a copy named `param`, and what the caller does with that tells the direction.
    """
    own = accesses(module, function.id).get(function.parameters[index].result, "")
    if "w" not in own:
        return "in"
    for caller in module.functions.values():
        for each in code_of(caller) if function.id in caller.references else ():
            if each.op == Op.FunctionCall and each.operands[0] == function.id:
                copy = each.operands[1 + index :][:1]
                if copy and module.names.get(copy[0]) == "param":
                    around = accesses(module, caller.id, False).get(copy[0], "")
                    return "in" * ("w" in around) + "out" * ("r" in around) or "out"
    return "inout" if own.startswith("r") else "out"
