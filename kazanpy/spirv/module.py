"""A SPIR-V module as the reader leaves it: declarations resolved, function bodies as raw words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kazanpy.errors import SpirvError
from kazanpy.spirv.grammar import Capability, ExecutionMode, ExecutionModel, Op, StorageClass
from kazanpy.spirv.types import Decorations, FunctionType, PointerType, Type

SpecializationValue = bytes | int | float | bool


@dataclass(eq=False, slots=True)
class Instruction:
    op: Op
    type_id: int  # 0 if it has none
    result: int  # 0 if it has none
    operands: tuple[int, ...]  # the words after the type and the result
    offset: int = 0  # in words, from the start of the module
    line: int = 0  # in the source; 0 if unknown
    file: int = 0  # the OpString that names the source


class Block(NamedTuple):
    """Debug and non-semantic instructions are left out, except DebugPrintf. So is OpUndef, whose
    results are in `Module.constants`."""

    label: int
    phis: list[Instruction]
    body: list[Instruction]
    merge: Instruction | None
    terminator: Instruction

    @property
    def declared(self) -> tuple[int, ...]:
        """A header's merge block, and a loop's continue target."""
        merge = self.merge
        return merge.operands[: 1 + (merge.op is Op.LoopMerge)] if merge else ()


@dataclass(eq=False, repr=False)
class Function:
    id: int
    type: FunctionType
    parameters: list[Instruction]
    blocks: dict[int, Block]  # the first is the entry
    references: set[int] = field(default_factory=set)  # every id that it has as an operand
    opcodes: set[Op] = field(default_factory=set)


class Variable(NamedTuple):
    id: int
    type: PointerType
    storage: StorageClass
    initializer: int | None
    name: str


class EntryPoint(NamedTuple):
    """A mode that is declared several times, for several float widths, has all their operands."""

    name: str
    model: ExecutionModel
    function: int
    interface: tuple[int, ...]
    modes: dict[ExecutionMode, tuple[int, ...]]


class Constant(NamedTuple):
    """The value is a scalar's bits as an unsigned number, a composite's parts, or None for a null
    or undefined value of any type."""

    type: Type
    value: "int | tuple[Constant, ...] | None"


class SpecializationConstant(NamedTuple):
    spec_id: int
    name: str
    type: Type
    default: int | float | bool
    id: int  # its key in `Module.constants`


class Module:
    """Made by `read_module`, and not changed afterwards."""

    def __init__(self, name: str, data: bytes, version: tuple[int, int]) -> None:
        self.name = name
        self.data = data  # little-endian, whichever order it came in
        self.version = version
        self.capabilities: set[Capability] = set()
        self.extensions: list[str] = []
        self.ext_imports: dict[int, str] = {}
        self.entry_points: list[EntryPoint] = []
        self.strings: dict[int, str] = {}
        self.names: dict[int, str] = {}
        self.decorated: dict[int, Decorations] = {}
        self.types: dict[int, Type] = {}
        self.constants: dict[int, Constant] = {}
        self.variables: dict[int, Variable] = {}
        self.functions: dict[int, Function] = {}
        self.definitions: dict[int, Instruction] = {}
        self.specialization_constants: list[SpecializationConstant] = []
        self.specialization: Mapping[int, SpecializationValue] = {}  # what it was read with
        self.needs_specializing = ""  # the first fault that other constants may mend

    def __repr__(self) -> str:
        return f"<Module {self.name}: {len(self.data) // 4} words>"

    def type_of(self, id: int) -> Type:
        """The type of any value: a constant, a variable, a parameter or a result."""
        try:
            return self.types[self.definitions[id].type_id]
        except KeyError:
            raise SpirvError(f"{self.label(id)} of {self.name} is not a value.") from None

    def is_specializable(self, constant: int) -> bool:
        return self.definitions[constant].op.name.startswith("Spec")

    def has_adjustable_length(self, type: Type) -> bool:
        """Whether it is an array whose length comes from a specialization constant."""
        definition = self.definitions[type.id]
        return definition.op is Op.TypeArray and self.is_specializable(definition.operands[1])

    def decorations(self, id: int) -> Decorations:
        return self.decorated.get(id, {})

    def name_of(self, id: int) -> str:
        """An id's OpName, or `%12` if it has none."""
        return self.names.get(id) or f"%{id}"

    def label(self, id: int) -> str:
        """An id as messages show it."""
        return f"`{self.name_of(id)}`"

    def where(self, instruction: Instruction) -> str:
        """The place of an instruction, such as `OpFAdd at word 312 of lit.frag, line 14`."""
        place = f"Op{instruction.op.name} at word {instruction.offset} of {self.name}"
        if not instruction.line:
            return place
        source = self.strings.get(instruction.file, "")
        elsewhere = source and _base_name(source) != _base_name(self.name)
        return f"{place}, line {instruction.line}" + (f" of {source}" if elsewhere else "")


def _base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2].removesuffix(".spv")
