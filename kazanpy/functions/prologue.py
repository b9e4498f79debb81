"""Compilers initialise globals at the start of the entry point. This cuts an entry point down to
the initializers that one function needs, so that it asks for no other's uniforms or inputs."""

from collections.abc import Sequence
from copy import copy

from kazanpy.compilers.library import PREFIX
from kazanpy.functions.catalog import Overload
from kazanpy.functions.usage import code_of, globals_of, reached, root_of
from kazanpy.spirv.grammar import Op, StorageClass
from kazanpy.spirv.module import Block, Function, Instruction, Module
from kazanpy.spirv.types import FunctionType, PointerType
from kazanpy.spirv.words import id_operands


def with_prologue(overload: Overload) -> tuple[Module, list[int]]:
    """A copy of the module with functions of its own, and the one to call first, if any."""
    module, id = copy(overload.module), overload.function.id
    module.functions = dict(module.functions)
    needed = _private(module, globals_of(module, id))
    if not needed:
        return module, []
    entries = [module.functions[entry.function] for entry in module.entry_points]
    entry = next((e for e in entries if overload.function in reached(module, e.id)), entries[0])
    if overload.from_source:
        code = [each for each in code_of(entry) if not _is_keeper(module, each)]
        kept = [each for b in entry.blocks.values() for each in (b.merge, b.terminator) if each]
    else:
        code, kept = _opening(module, entry, id), []
    pending = kept
    while True:
        for each in pending:
            needed |= _uses(module, each)
        pending = [each for each in code if each not in kept and _makes(module, each) & needed]
        if not pending:
            break
        kept = kept + pending
    blocks = [
        each._replace(
            phis=[i for i in each.phis if i in kept], body=[i for i in each.body if i in kept]
        )
        for each in entry.blocks.values()
    ]
    if not overload.from_source:
        blocks = [blocks[0]._replace(merge=None, terminator=Instruction(Op.Return, 0, 0, ()))]
    module.functions[entry.id] = function_of(module, entry.id, entry.type, blocks)
    return module, [entry.id]


def function_of(module: Module, id: int, type: FunctionType, blocks: Sequence[Block]) -> Function:
    function = Function(id, type, [], {each.label: each for each in blocks})
    for each in (*code_of(function), *(block.merge for block in blocks if block.merge)):
        function.references |= _uses(module, each)
        function.opcodes.add(each.op)
    return function


def _private(module: Module, ids: set[int]) -> set[int]:
    return {id for id in ids if module.variables[id].storage == StorageClass.Private}


def _is_keeper(module: Module, each: Instruction) -> bool:
    return each.op == Op.FunctionCall and module.name_of(each.operands[0]).startswith(PREFIX)


def _opening(module: Module, entry: Function, callee: int) -> list[Instruction]:
    """Nothing marks where main's own code starts. So take the first store to each global, in the
    first block and before the function is called."""
    code, stored = [], set[int]()
    for each in next(iter(entry.blocks.values())).body:
        if each.op == Op.FunctionCall and any(
            function.id == callee for function in reached(module, each.operands[0])
        ):
            break
        targets = _makes(module, each) & module.variables.keys()
        if not targets & stored:
            code.append(each)
        elif each.result:
            break
        stored |= targets if each.op == Op.Store else set()
    return code


def _uses(module: Module, each: Instruction) -> set[int]:
    if each.op == Op.Switch:
        return {each.operands[0]}
    ids = set(each.operands[2:] if each.op == Op.ExtInst else id_operands(each))
    if each.op == Op.FunctionCall:
        ids |= globals_of(module, each.operands[0])
    return ids


def _makes(module: Module, each: Instruction) -> set[int]:
    """Its result, and the variables that it may write."""
    if each.op in (Op.Store, Op.CopyMemory):
        return {root_of(module, each.operands[0])}
    made = {each.result} - {0}
    if each.op in (Op.FunctionCall, Op.ExtInst):
        for id in each.operands[1 + (each.op == Op.ExtInst) :]:
            if isinstance(module.type_of(id), PointerType):
                made.add(root_of(module, id))
    return made
