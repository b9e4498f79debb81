"""Checks all that the shader compiler assumes of an entry point, in time linear in its size.

This asks for less than spirv-val does. Signedness, section order and missing capabilities are
ignored, since compilers get them wrong and the meaning stays clear. An opcode with no rule here is
left for the shader compiler to refuse.
"""

from weakref import WeakSet

from kazanpy.errors import LimitError
from kazanpy.spirv.capabilities import blaming_missing_features
from kazanpy.spirv.checks.annotations import check_annotations
from kazanpy.spirv.checks.buffers import check_buffers
from kazanpy.spirv.checks.code import Extent, check_function
from kazanpy.spirv.checks.globals import check_globals
from kazanpy.spirv.checks.shapes import Typing
from kazanpy.spirv.grammar import ExecutionModel
from kazanpy.spirv.limits import MAX_LOOP_NESTING, MAX_NESTING
from kazanpy.spirv.stage import Stage

_passed: WeakSet[Stage] = WeakSet()


def check_stage_code(stage: Stage, model: ExecutionModel | None = None) -> None:
    """Raise SpirvError if the stage breaks a rule, and LimitError if it is too large. Its code may
    use the instructions of `model`, which is its own by default."""
    if stage not in _passed:
        with blaming_missing_features(stage.module):
            _check(stage, stage.model if model is None else model)
        _passed.add(stage)


def _check(stage: Stage, model: ExecutionModel) -> None:
    module, typing = stage.module, Typing(stage.module)
    check_globals(typing, stage)
    check_annotations(stage)
    check_buffers(stage)
    extents: dict[int, Extent] = {}
    for function in stage.functions:
        extent = extents[function.id] = check_function(typing, model, function, extents)
        place = f"{module.where(module.definitions[function.id])}: {module.label(function.id)}"
        if extent.nesting > MAX_NESTING:
            raise LimitError(
                f"{place} nests branches, loops and calls more than {MAX_NESTING} levels deep. "
                "Flatten it."
            )
        if extent.loops > MAX_LOOP_NESTING:
            raise LimitError(f"{place} nests loops more than {MAX_LOOP_NESTING} deep. Merge some.")
