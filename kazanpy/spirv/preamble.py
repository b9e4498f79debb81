"""What comes before a module's types: capabilities, entry points, modes, names and decorations."""

from collections import defaultdict
from collections.abc import Callable

from kazanpy.errors import SpirvError
from kazanpy.spirv.grammar import Capability, Decoration, ExecutionMode, ExecutionModel, Op
from kazanpy.spirv.module import EntryPoint, Instruction, Module
from kazanpy.spirv.operands import MalformedError, read_string
from kazanpy.spirv.types import StructType
from kazanpy.spirv.words import id_operands

_Found = dict[Decoration, tuple[int, ...]]

_SINGLE_NAMES = """Location Component Index Binding DescriptorSet Offset ArrayStride MatrixStride
    BuiltIn SpecId InputAttachmentIndex FPRoundingMode XfbBuffer XfbStride Stream"""
_SINGLE = frozenset(Decoration[name] for name in _SINGLE_NAMES.split())
"""Two of these with different values leave no way to tell which is meant."""
_SINGLE_MODES = (ExecutionMode.OutputVertices, ExecutionMode.Invocations)
_ADDRESSING_MODELS, _MEMORY_MODELS = (0, 5348), (0, 1, 3)
"""Logical and PhysicalStorageBuffer64; Simple, GLSL450 and Vulkan."""


def _note(found: _Found, decoration: Decoration, operands: tuple[int, ...]) -> None:
    if decoration in _SINGLE and found.get(decoration, operands) != operands:
        raise MalformedError(f"its target already has another {decoration.name}")
    found[decoration] = operands


def _last_string(instruction: Instruction, start: int = 0) -> str:
    """Words after it would be other instructions, which a wrong length has swallowed."""
    text, end = read_string(instruction.operands, start)
    if any(instruction.operands[end:]):
        raise MalformedError("it has words after the end of its string")
    return text


class Preamble:
    """Fills in a module, and keeps what is said of struct members until their types are read."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.decorated: dict[int, _Found] = defaultdict(dict)
        self.member_decorations: dict[tuple[int, int], _Found] = defaultdict(dict)
        self.member_names: dict[tuple[int, int], str] = {}
        self.modes: dict[int, dict[ExecutionMode, tuple[int, ...]]] = defaultdict(dict)
        self.has_memory_model = False

    def read(self, instruction: Instruction) -> None:
        """Read an instruction whose opcode is in PREAMBLE."""
        op = instruction.op
        if op in _DECORATIONS and self.module.types:
            raise MalformedError("it must come before the module's types")
        if op in _HANDLERS:
            if op not in _TEXT:
                id_operands(instruction)
            _HANDLERS[op](self, instruction)

    def check_targets(self) -> None:
        """Once the whole module is read."""
        module = self.module
        for id, index in self.member_decorations:
            type = module.types.get(id)
            if not isinstance(type, StructType) or index >= len(type.members):
                raise SpirvError(
                    f"{module.name} decorates member {index} of {module.label(id)}, "
                    "which has no such member."
                )
        for id in self.modes.keys() - {entry.function for entry in module.entry_points}:
            raise SpirvError(
                f"{module.name} gives an execution mode to {module.label(id)}, "
                "which is not an entry point."
            )

    def capability(self, instruction: Instruction) -> None:
        if instruction.operands[0] == Capability.Kernel:
            raise MalformedError("this is an OpenCL kernel. Compile it for Vulkan")
        self.module.capabilities.add(Capability(instruction.operands[0]))

    def extension(self, instruction: Instruction) -> None:
        self.module.extensions.append(read_string(instruction.operands)[0])

    def text(self, instruction: Instruction) -> None:
        table = self.module.strings if instruction.op == Op.String else self.module.ext_imports
        table[instruction.result] = _last_string(instruction)

    def memory_model(self, instruction: Instruction) -> None:
        addressing, memory = instruction.operands
        if addressing not in _ADDRESSING_MODELS or memory not in _MEMORY_MODELS:
            raise MalformedError("its addressing or memory model is OpenCL's. Compile for Vulkan")
        self.has_memory_model = True

    def entry_point(self, instruction: Instruction) -> None:
        words = instruction.operands
        name, end = read_string(words, 2)
        entry = EntryPoint(
            name, ExecutionModel(words[0]), words[1], words[end:], self.modes[words[1]]
        )
        self.module.entry_points.append(entry)

    def execution_mode(self, instruction: Instruction) -> None:
        function, mode, *operands = instruction.operands
        modes = self.modes[function]
        if mode in _SINGLE_MODES and {*modes.get(ExecutionMode(mode), ())} - {*operands}:
            raise MalformedError(f"its entry point already has another {ExecutionMode(mode).name}")
        modes[ExecutionMode(mode)] = modes.get(ExecutionMode(mode), ()) + tuple(operands)

    def name(self, instruction: Instruction) -> None:
        self.module.names[instruction.operands[0]] = _last_string(instruction, 1)

    def member_name(self, instruction: Instruction) -> None:
        words = instruction.operands
        self.member_names[words[0], words[1]] = _last_string(instruction, 2)

    def decorations_of(self, id: int) -> _Found:
        found = self.module.decorated[id] = self.decorated[id]
        return found

    def decorate(self, instruction: Instruction) -> None:
        words = instruction.operands
        _note(self.decorations_of(words[0]), Decoration(words[1]), words[2:])

    def decorate_member(self, instruction: Instruction) -> None:
        words = instruction.operands
        _note(self.member_decorations[words[0], words[1]], Decoration(words[2]), words[3:])

    def decorate_group(self, instruction: Instruction) -> None:
        group, *targets = instruction.operands
        for target in targets:
            self.decorations_of(target).update(self.decorated[group])

    def decorate_group_members(self, instruction: Instruction) -> None:
        words = instruction.operands
        for member in zip(words[1::2], words[2::2], strict=True):
            self.member_decorations[member].update(self.decorated[words[0]])


_DECORATIONS: dict[Op, Callable[[Preamble, Instruction], None]] = {
    Op.Decorate: Preamble.decorate,
    Op.DecorateId: Preamble.decorate,
    Op.DecorateString: Preamble.decorate,
    Op.MemberDecorate: Preamble.decorate_member,
    Op.MemberDecorateString: Preamble.decorate_member,
    Op.GroupDecorate: Preamble.decorate_group,
    Op.GroupMemberDecorate: Preamble.decorate_group_members,
}
_HANDLERS: dict[Op, Callable[[Preamble, Instruction], None]] = {
    **_DECORATIONS,
    Op.Capability: Preamble.capability,
    Op.Extension: Preamble.extension,
    Op.ExtInstImport: Preamble.text,
    Op.String: Preamble.text,
    Op.MemoryModel: Preamble.memory_model,
    Op.EntryPoint: Preamble.entry_point,
    Op.ExecutionMode: Preamble.execution_mode,
    Op.ExecutionModeId: Preamble.execution_mode,
    Op.Name: Preamble.name,
    Op.MemberName: Preamble.member_name,
}
_IGNORED = frozenset(
    {
        Op.Nop,
        Op.Source,
        Op.SourceContinued,
        Op.SourceExtension,
        Op.ModuleProcessed,
        Op.DecorationGroup,
    }
)
# Reading these is all the checking that they need, and they are many.
_TEXT = frozenset({Op.Name, Op.MemberName, Op.String})
PREAMBLE = _IGNORED.union(_HANDLERS)
