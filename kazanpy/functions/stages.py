"""Refuses the functions that only have a meaning in their own stage."""

from collections.abc import Sequence

from kazanpy.errors import UnsupportedError, UsageError
from kazanpy.shader.operations.derivatives import DERIVATIVES
from kazanpy.spirv.grammar import GLSL, Dim, Op, StorageClass
from kazanpy.spirv.module import Instruction, Module
from kazanpy.spirv.types import ImageType

_INTERPOLATIONS = (GLSL.InterpolateAtCentroid, GLSL.InterpolateAtSample, GLSL.InterpolateAtOffset)
_NEEDS = {
    Op.ControlBarrier: "a workgroup",
    Op.EmitVertex: "a geometry stage",
    Op.EndPrimitive: "a geometry stage",
}


def check_alone(module: Module, code: Sequence[Instruction], used: set[int], quads: bool) -> None:
    cure = "which a call does not have. Test it in a render or a dispatch."
    for each in code:
        if need := _need(module, each):
            raise UnsupportedError(f"{module.where(each)} needs {need}, {cure}")
        if not quads and (each.op in DERIVATIVES or each.op == Op.ImageQueryLod):
            raise UsageError(
                f"{module.where(each)} takes a derivative, which needs neighbouring pixels. "
                "Pass `quads=True`, with rows and columns of pixels as the last two axes."
            )
    for id in sorted(used):
        if module.variables[id].storage == StorageClass.Workgroup:
            raise UnsupportedError(f"{module.label(id)} is shared by a workgroup, {cure}")


def _need(module: Module, each: Instruction) -> str | None:
    type = module.types.get(each.type_id)
    if isinstance(type, ImageType) and type.dim == Dim.SubpassData:
        return "a render pass"
    if each.op == Op.ExtInst and each.operands[1] in _INTERPOLATIONS:
        return "a primitive"
    return _NEEDS.get(each.op)
