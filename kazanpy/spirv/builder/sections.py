"""The logical layout of a module, and the parts of it that follow from the rest."""

from functools import cache
from itertools import chain

from kazanpy.errors import UsageError
from kazanpy.spirv.builder.ids import Body, Id, Written
from kazanpy.spirv.builder.needs import Needs
from kazanpy.spirv.grammar import Capability, Op, StorageClass
from kazanpy.spirv.spelling import enumerant_named, first_word, string_words

_NOTES = (
    (Op.Name, Op.MemberName),
    (Op.ModuleProcessed,),
    (
        *(Op.Decorate, Op.DecorateId, Op.DecorateString, Op.DecorationGroup, Op.GroupDecorate),
        *(Op.MemberDecorate, Op.MemberDecorateString, Op.GroupMemberDecorate),
    ),
)
_ORDER = (
    (Op.Capability,),
    (Op.Extension,),
    (Op.ExtInstImport,),
    (Op.MemoryModel,),
    (Op.EntryPoint,),
    (Op.ExecutionMode, Op.ExecutionModeId),
    (Op.String, Op.Source, Op.SourceContinued, Op.SourceExtension),
    *_NOTES,
)
# Types, constants and variables share the last section. They stay in the order of their making,
# which is one of dependency, because an id exists before anything can use it.
_SECTIONS = {op: index for index, ops in enumerate(_ORDER) for op in ops}
_NOTE_OPS = frozenset(chain(*_NOTES)) - {Op.DecorationGroup}


@cache
def is_declaration(op: Op) -> bool:
    """Whether an instruction belongs before the functions."""
    named = op.name.startswith(("Type", "Constant", "SpecConstant"))
    return named or op in _SECTIONS or op in (Op.Undef, Op.Variable)


def finish(
    declarations: list[Written], bodies: list[Body], needs: Needs, dispensable: set[Id]
) -> list[int]:
    """The words after the header. Types in `dispensable` are left out if nothing uses them."""
    code = [written for body in bodies for written in _with_variables(body)]
    for written in chain(declarations, code):
        for id in written.uses:
            if id.op is None:
                raise UsageError(f"Op{written.op.name} uses {id}, which was only reserved.")
    capabilities, extensions = needs.settle()
    kept = [
        each for each in _live(declarations, code, dispensable) if _SECTIONS.get(each.op, 2) > 1
    ]
    kept += [_plain(Op.Capability, each) for each in capabilities]
    kept += [_plain(Op.Extension, *string_words(each)) for each in extensions]
    if all(written.op != Op.MemoryModel for written in kept):
        kept.append(_memory_model(capabilities))
    kept.sort(key=lambda written: _SECTIONS.get(written.op, len(_ORDER)))
    functions = {body.function: body for body in bodies}
    kept = [
        _with_interface(each, functions, needs.version) if each.op == Op.EntryPoint else each
        for each in kept
    ]
    return [word for written in chain(kept, code) for word in written.words]


def _plain(op: Op, *words: int) -> Written:
    return Written(op, None, (), [first_word(op, len(words)), *words])


def _memory_model(capabilities: list[Capability]) -> Written:
    physical = Capability.PhysicalStorageBufferAddresses in capabilities
    vulkan = Capability.VulkanMemoryModel in capabilities
    return _plain(
        Op.MemoryModel,
        enumerant_named("AddressingModel", "PhysicalStorageBuffer64" if physical else "Logical"),
        enumerant_named("MemoryModel", "Vulkan" if vulkan else "GLSL450"),
    )


def _with_variables(body: Body) -> list[Written]:
    start = next((index for index, each in enumerate(body.code) if each.op == Op.Label), -2) + 1
    return body.code[:start] + body.variables + body.code[start:]


def _live(declarations: list[Written], code: list[Written], dispensable: set[Id]) -> list[Written]:
    unused = dispensable.difference(*(written.uses for written in code))
    for written in reversed(declarations):
        if written.op not in _NOTE_OPS and written.result not in unused:
            unused.difference_update(written.uses)
    return [each for each in declarations if unused.isdisjoint([each.result, *each.uses])]


def _with_interface(entry: Written, functions: dict[Id, Body], version: tuple[int, int]) -> Written:
    """Add the variables that the entry point's calls use: before 1.4, only inputs and outputs."""
    seen: set[Id] = set()
    pending = [entry.operands[1]]
    while pending:
        id = pending.pop()
        if id not in seen:
            seen.add(id)
            if id in functions:
                pending += [use for each in _with_variables(functions[id]) for use in each.uses]
            elif id.op == Op.Variable:
                pending += id.operands[1:]
    listed = {StorageClass.Input, StorageClass.Output}
    if version >= (1, 4):
        listed = set(StorageClass) - {StorageClass.Function}
    variables = [id for id in seen if id.op == Op.Variable and id.operands[0] in listed]
    added = sorted(id.number for id in variables if id not in entry.operands)
    return _plain(Op.EntryPoint, *entry.words[1:], *added)
