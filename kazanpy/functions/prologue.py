"""Compilers initialise globals at the start of the entry point. This cuts an entry point down to
the initializers that one function needs, so that it asks for no other's uniforms or inputs."""

from kazanpy.compilers.library import PREFIX
from kazanpy.functions.catalog import Overload
from kazanpy.functions.editing import Editor
from kazanpy.functions.usage import code_of, globals_of, reached, root_of
from kazanpy.spirv.grammar import Op, StorageClass
from kazanpy.spirv.module import Function, Instruction, Module
from kazanpy.spirv.types import PointerType
from kazanpy.spirv.words import id_operands


def cut_prologue(editor: Editor, overload: Overload) -> tuple[int, list[Instruction]]:
    """The function to call first, and what is left of its code; or 0 and nothing."""
    module, id = overload.module, overload.function.id
    needed = _private(module, globals_of(module, id))
    if not needed:
        return 0, []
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
    _keep_only(editor, entry, kept, whole=overload.from_source)
    return entry.id, kept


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


def _keep_only(editor: Editor, entry: Function, kept: list[Instruction], whole: bool) -> None:
    """Unless the function stays `whole`, only its first block does."""
    definitions = editor.module.definitions
    labels = [definitions[label].offset for label in entry.blocks]
    stays = {each.offset for each in kept}.union(labels if whole else labels[:1])
    results = {each.offset: each for each in definitions.values()}
    for offset, words in editor.original.items():
        if offset < labels[0] or offset in stays or words[0] in (Op.Line, Op.NoLine, Op.Undef):
            continue
        if words[0] == Op.FunctionEnd:
            editor.replaced[offset] = [words] if whole else [(Op.Return,), words]
            return
        editor.replaced[offset] = []
        if offset in results:
            editor.remove(results[offset])
