"""Refuses what needs a capability that kazanpy does not claim.

Declaring a capability is harmless: compilers declare more than they use, and a module's other entry
points may be for another device. Only its use is refused.
"""

from kazanpy.errors import UnsupportedError
from kazanpy.spirv.capabilities import CAPABILITIES
from kazanpy.spirv.grammar import (
    ExecutionMode,
    Op,
    Syntax,
    enumerant_syntax,
    instruction_syntax,
)
from kazanpy.spirv.stage import Stage

_LACKING_MODES = frozenset(
    {
        ExecutionMode.PixelCenterInteger,
        ExecutionMode.OriginLowerLeft,
        ExecutionMode.EarlyAndLateFragmentTestsAMD,
    }
)
"""The Shader capability enables these, but Vulkan forbids them or wants an extension."""


def is_claimed(syntax: Syntax) -> bool:
    """Whether an instruction or an enumerant needs no capability, or one that is claimed."""
    return not syntax.capabilities or any(each in CAPABILITIES for each in syntax.capabilities)


def _belonging(syntax: Syntax | None) -> str:
    if syntax is None or is_claimed(syntax):
        return ""
    return f", of the capability {' or '.join(each.name for each in syntax.capabilities)}"


def unsupported_instruction(op: Op) -> UnsupportedError:
    belonging = _belonging(instruction_syntax(op))
    return UnsupportedError(f"kazanpy does not support this instruction{belonging}.")


def check_capabilities(stage: Stage) -> None:
    """Refuses the modes and the outputs that would otherwise be ignored, for a wrong result."""
    for mode in sorted(stage.entry.modes):
        syntax = enumerant_syntax("ExecutionMode", mode)
        if syntax is None or mode in _LACKING_MODES or not is_claimed(syntax):
            raise UnsupportedError(
                f"{stage.name} has the execution mode {mode.name}{_belonging(syntax)}, "
                "which kazanpy does not support. Compile it without."
            )
    for builtin, slot in stage.outputs.builtins.items():
        syntax = enumerant_syntax("BuiltIn", builtin)
        # gl_PerVertex lists ClipDistance whether or not it is written; the capability tells.
        declared = syntax and stage.module.capabilities.intersection(syntax.capabilities)
        if declared and _belonging(syntax) and slot.variable in stage.used_variables:
            raise UnsupportedError(
                f"{stage.name} writes the built-in {builtin.name}{_belonging(syntax)}, "
                "which kazanpy does not support."
            )
