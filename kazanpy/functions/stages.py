"""Takes out of a module what ties its functions to a stage, so that they run in a dispatch."""

from collections.abc import Sequence

from kazanpy.errors import UnsupportedError, UsageError
from kazanpy.functions.editing import Editor, Words
from kazanpy.shader.context import DISCARDS
from kazanpy.shader.derivatives import DERIVATIVES
from kazanpy.spirv.grammar import GLSL, Decoration, Dim, ImageOperands, Op, StorageClass
from kazanpy.spirv.module import Function, Instruction, Module
from kazanpy.spirv.types import ImageType, VoidType

_INTERFACE = (StorageClass.Input, StorageClass.Output)
_BUFFERS = (StorageClass.Uniform, StorageClass.StorageBuffer, StorageClass.PhysicalStorageBuffer)
_INTERFACE_DECORATIONS = {
    *(Decoration.BuiltIn, Decoration.Location, Decoration.Component, Decoration.Index),
    *(Decoration.Flat, Decoration.NoPerspective, Decoration.Centroid, Decoration.Sample),
    *(Decoration.Patch, Decoration.Invariant),
}
_DECORATION_AT: dict[int, int] = {Op.Decorate: 2, Op.MemberDecorate: 3}
_STORAGE_AT: dict[int, int] = {Op.TypePointer: 2, Op.Variable: 3}
_EXPLICIT = {
    op: Op[op.name.replace("Implicit", "Explicit")]
    for op in Op
    if op.name.startswith("ImageSample") and op.name.endswith("ImplicitLod")
}
_INTERPOLATIONS = (GLSL.InterpolateAtCentroid, GLSL.InterpolateAtSample, GLSL.InterpolateAtOffset)
_NEEDS = {
    Op.ControlBarrier: "a workgroup",
    Op.EmitVertex: "a geometry stage",
    Op.EndPrimitive: "a geometry stage",
}


def make_private(editor: Editor) -> None:
    """Entry points go, and their inputs and outputs become plain globals."""
    for offset, words in editor.original.items():
        op = words[0]
        if op in (Op.EntryPoint, Op.ExecutionMode, Op.ExecutionModeId) or (
            op in _DECORATION_AT and words[_DECORATION_AT[op]] in _INTERFACE_DECORATIONS
        ):
            editor.replaced[offset] = []
        elif (at := _STORAGE_AT.get(op)) and words[at] in _INTERFACE:
            editor.replaced[offset] = [(*words[:at], StorageClass.Private, *words[at + 1 :])]


def check_alone(module: Module, code: Sequence[Instruction], used: set[int], quads: bool) -> None:
    """Refuse what has no meaning for elements that run by themselves."""
    cure = "which a call does not have. Test it in a render or a dispatch."
    for each in code:
        if need := _need(module, each):
            raise UnsupportedError(f"{module.where(each)} needs {need}, {cure}")
        if not quads and (each.op in DERIVATIVES or each.op == Op.ImageQueryLod):
            raise UsageError(
                f"{module.where(each)} takes a derivative, which needs neighbouring pixels. "
                "Pass `quads=True`, with rows and columns of pixels as the last two axes."
            )
    # A discard only returns, so the callers of its function run on.
    if any(each.op in DISCARDS for each in code) and any(_writes(module, each) for each in code):
        raise UnsupportedError("it both discards and writes memory. Test it in a render.")
    for id in sorted(used):
        if module.variables[id].storage == StorageClass.Workgroup:
            raise UnsupportedError(f"{module.label(id)} is shared by a workgroup, {cure}")


def _writes(module: Module, each: Instruction) -> bool:
    if each.op in (Op.Store, Op.CopyMemory):
        return getattr(module.type_of(each.operands[0]), "storage", None) in _BUFFERS
    return each.op == Op.ImageWrite or each.op.name.startswith("Atomic")


def _need(module: Module, each: Instruction) -> str | None:
    type = module.types.get(each.type_id)
    if isinstance(type, ImageType) and type.dim == Dim.SubpassData:
        return "a render pass"
    if each.op == Op.ExtInst and each.operands[1] in _INTERPOLATIONS:
        return "a primitive"
    return _NEEDS.get(each.op)


def sample_first_level(editor: Editor, code: Sequence[Instruction]) -> None:
    """With no neighbours, the level of detail is 0 plus any bias."""
    for each in code:
        if each.op in _EXPLICIT:
            fixed = 2 + ("Dref" in each.op.name)
            mask, *extra = each.operands[fixed:] or (0,)
            if not mask & ImageOperands.Bias:
                extra.insert(0, editor.constant(editor.type(Op.TypeFloat, 32), 0))
            before: list[Words] = []
            if mask & ImageOperands.MinLod:
                least, lod = extra.pop(), extra[0]
                float, lower = editor.type(Op.TypeFloat, 32), editor.new_id()
                extra[0] = editor.new_id()
                before = [
                    (Op.FOrdLessThan, editor.type(Op.TypeBool), lower, lod, least),
                    (Op.Select, float, extra[0], lower, least, lod),
                ]
            mask = mask & ~int(ImageOperands.Bias | ImageOperands.MinLod) | ImageOperands.Lod
            head = _EXPLICIT[each.op], each.type_id, each.result, *each.operands[:fixed]
            editor.replaced[each.offset] = [*before, (*head, mask, *extra)]


def record_discards(editor: Editor, functions: Sequence[Function]) -> int:
    """Makes each discard set a global, and gives that; or 0 if there are none."""
    if not any(each.opcodes & {*DISCARDS, Op.IsHelperInvocationEXT} for each in functions):
        return 0
    boolean, true = editor.type(Op.TypeBool), editor.new_id()
    editor.declare(Op.ConstantTrue, boolean, true)
    flag = editor.variable(StorageClass.Private, boolean, editor.constant(boolean))
    for function in functions:
        result = function.type.result
        for block in function.blocks.values():
            for each in block.body:
                if each.op in DISCARDS:
                    editor.replaced[each.offset] = [(Op.Store, flag, true)]
                elif each.op == Op.IsHelperInvocationEXT:
                    editor.replaced[each.offset] = [(Op.Load, boolean, each.result, flag)]
            if block.terminator.op in DISCARDS:
                leave: Words = (Op.Return,)
                if not isinstance(result, VoidType):
                    leave = (Op.ReturnValue, editor.constant(result.id))
                editor.replaced[block.terminator.offset] = [(Op.Store, flag, true), leave]
    return flag
