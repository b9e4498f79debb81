"""What the builder hands out, and what it keeps."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kazanpy.errors import UsageError
from kazanpy.spirv.grammar import Op
from kazanpy.spirv.literals import Number, number_format


@dataclass(eq=False, repr=False)
class Id:
    """A type, value, label or function of one builder. `number` and `type` are public."""

    owner: object
    number: int
    type: "Id | None" = None
    op: Op | None = None  # None until it is defined
    operands: tuple[Any, ...] = ()  # ids, numbers and strings; enumerants are numbers
    name: str = ""
    parameters: tuple["Id", ...] = ()  # of a function

    def __repr__(self) -> str:
        kind = "undefined" if self.op is None else f"Op{self.op.name}"
        return f"%{self.number} ({self.name or kind})"


class Written(NamedTuple):
    op: Op
    result: Id | None
    operands: tuple[Any, ...]
    words: list[int]

    @property
    def uses(self) -> list[Id]:
        type = self.result.type if self.result else None
        return [each for each in (type, *self.operands) if isinstance(each, Id)]


@dataclass
class Construct:
    """A loop or a switch that is being written."""

    merge: Id
    continue_target: Id | None = None
    continuing: bool = False
    cases: dict[int | None, Id] = field(default_factory=dict)  # None is the default


@dataclass
class Body:
    """A function. Its variables are kept apart, since they must open its first block."""

    function: Id
    code: list[Written] = field(default_factory=list)
    variables: list[Written] = field(default_factory=list)
    block: Id | None = None  # None after a terminator
    constructs: list[Construct] = field(default_factory=list)
    last_if: tuple[Id, Id] | None = None  # its else block and its merge block


ARRAYS = (Op.TypeArray, Op.TypeRuntimeArray)
SEQUENCES = (Op.TypeVector, Op.TypeMatrix, *ARRAYS)


def type_of(value: object) -> Id:
    if not isinstance(value, Id) or value.type is None:
        raise UsageError(f"expected a value, not {value!r}. constant() makes one from a number.")
    return value.type


def checked_type(type: object) -> Id:
    """A pointer type may be used before it is defined."""
    if not isinstance(type, Id) or not (type.op is None or type.op.name.startswith("Type")):
        raise UsageError(f"expected a type of the builder, such as its `u32`, not {type!r}.")
    return type


def innermost(type: Id, through: tuple[Op, ...] = SEQUENCES) -> Id:
    while type.op in through:
        type = type.operands[0]
    return type


def format_of(type: Id | None) -> Number | None:
    return number_format(type.op, type.operands) if type and type.op else None


def length_of(type: Id) -> int:
    """How many parts a composite has. A specialization constant counts as its default."""
    if type.op == Op.TypeStruct:
        return len(type.operands)
    if type.op in (Op.TypeVector, Op.TypeMatrix):
        return int(type.operands[1])
    if type.op == Op.TypeArray and type.operands[1].op in (Op.Constant, Op.SpecConstant):
        return int(type.operands[1].operands[0])
    raise UsageError(f"{type} is not a composite type of known length.")


def parts_of(type: Id) -> list[Id]:
    count = length_of(type)
    return [*type.operands] if type.op == Op.TypeStruct else [type.operands[0]] * count
