"""The liberties that an instruction allows with floats."""

from collections.abc import Sequence
from typing import NamedTuple

from kazanpy.errors import SpirvError
from kazanpy.spirv.grammar import Decoration, ExecutionMode
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import (
    Decorations,
    FloatType,
    IntType,
    MatrixType,
    Type,
    VectorType,
)

# Bits of FPFastMathMode. The first has NotNaN, NotInf and NSZ.
_NO_SPECIAL_VALUES, _FAST, _ALLOW_CONTRACT = 0x7, 0x10, 0x10000


class Liberties(NamedTuple):
    """The two that kazanpy takes. It never reassociates."""

    fuses: bool
    ignores_special_values: bool
    """NaNs, infinities and the sign of zero."""


def liberties(stage: Stage, decorations: Decorations, types: Sequence[Type]) -> Liberties:
    """Of an instruction with these decorations, whose result and operands have these types."""
    if Decoration.FPFastMathMode in decorations:
        flags = decorations[Decoration.FPFastMathMode][0]
    elif ExecutionMode.FPFastMathDefault in stage.entry.modes:
        flags = _default_flags(stage, types)
    else:
        flags = _FAST
    if flags & _FAST:
        flags |= _NO_SPECIAL_VALUES | _ALLOW_CONTRACT
    return Liberties(
        bool(flags & _ALLOW_CONTRACT) and Decoration.NoContraction not in decorations,
        flags & _NO_SPECIAL_VALUES == _NO_SPECIAL_VALUES,
    )


def _default_flags(stage: Stage, types: Sequence[Type]) -> int:
    """All that the entry point gives to any of the types."""
    module, operands = stage.module, stage.entry.modes[ExecutionMode.FPFastMathDefault]
    widths, flags = set(map(_float_width, types)), 0
    for type_id, id in zip(operands[::2], operands[1::2], strict=True):
        type, given = module.types.get(type_id), module.constants.get(id)
        if not isinstance(type, FloatType) or not given or not isinstance(given.type, IntType):
            raise SpirvError("FPFastMathDefault needs a float type and an integer constant.")
        if type.width in widths and isinstance(given.value, int):
            flags |= given.value
    return flags


def _float_width(type: Type) -> int:
    while isinstance(type, VectorType | MatrixType):
        type = type.element
    return type.width if isinstance(type, FloatType) else 0
