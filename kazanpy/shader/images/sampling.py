"""The instructions that sample and query images."""

from functools import partial

from kazanpy.errors import SpirvError
from kazanpy.jit.graph.kinds import F32
from kazanpy.jit.graph.value import constant
from kazanpy.shader.called import CalledStage
from kazanpy.shader.context import Shader
from kazanpy.shader.images.handles import SampledImage, image_of, view_of
from kazanpy.shader.images.image_access import Access, declared_view
from kazanpy.shader.images.texels import TEXELS
from kazanpy.shader.values import Data
from kazanpy.spirv.grammar import Dim, ImageOperands, Op
from kazanpy.spirv.module import Instruction
from kazanpy.texel.access.fetch import size
from kazanpy.texel.routines import Action

_COUNTS = {Op.ImageQueryLevels: "levels", Op.ImageQuerySamples: "samples"}


def _filtered(shader: Shader, instruction: Instruction, fixed: int) -> Access:
    access = Access(shader, instruction, fixed)
    if access.type.dim == Dim.Buffer or access.type.multisampled:
        raise SpirvError(f"a {access.type} cannot be filtered. Fetch its texels.")
    return access


def _sample(shader: Shader, instruction: Instruction) -> Data:
    compares = "Dref" in instruction.op.name
    access = _filtered(shader, instruction, 2 + compares)
    coordinates, reference = access.fixed[0], access.fixed[1] if compares else None
    if "Proj" in instruction.op.name:
        count = {Dim.D1: 1, Dim.D3: 3}.get(access.type.dim, 2)
        divisor = coordinates[count]
        coordinates = [each / divisor for each in coordinates[:count]]
        reference = reference and [reference[0] / divisor]
    lod, bias, stage = (
        access.vector(ImageOperands.Lod),
        access.vector(ImageOperands.Bias),
        shader.stage,
    )
    if "Implicit" in instruction.op.name and isinstance(stage, CalledStage) and not stage.has_quads:
        lod, bias = bias or [constant(F32, 0.0)], None
    values = access.perform(
        Action.SAMPLE,
        0,
        coordinates=coordinates,
        lod=lod,
        bias=bias,
        offset=access.offset,
        reference=reference,
        min_lod=access.vector(ImageOperands.MinLod),
        **access.gradients,
    )
    return access.result(values)


def _gather(shader: Shader, instruction: Instruction) -> Data:
    access = _filtered(shader, instruction, 3)
    coordinates, (third,) = access.fixed
    reference, component = ([third], 0) if third.kind.is_float else (None, third.constant)
    if component not in range(4):
        raise SpirvError("the component must be a constant from 0 to 3.")
    given = {"coordinates": coordinates, "lod": [constant(F32, 0.0)], "reference": reference}
    four = partial(access.perform, Action.GATHER, component, **given)
    if offsets := access.vector(ImageOperands.ConstOffsets, ImageOperands.Offsets):
        return access.result([four(offset=offsets[i : i + 2])[3] for i in range(0, 8, 2)])
    return access.result(four(offset=access.offset))


def _lod(shader: Shader, instruction: Instruction) -> Data:
    access = _filtered(shader, instruction, 2)
    return access.result(access.perform(Action.QUERY_LOD, coordinates=access.fixed[0]))


def _query(shader: Shader, instruction: Instruction) -> Data:
    """These read only the view's record, so they need no routine."""
    access = Access(shader, instruction, len(instruction.operands))
    image = view_of(shader, image_of(access.handle)).record
    if instruction.op in _COUNTS:
        return access.result([getattr(image, _COUNTS[instruction.op])])
    level = access.fixed[0][0] if access.fixed else None
    return access.result(size(image, declared_view(access.type), level))


def _combine(shader: Shader, instruction: Instruction) -> Data:
    return SampledImage(*(image_of(shader.value(id)) for id in instruction.operands))


IMAGES = {
    Op.SampledImage: _combine,
    Op.Image: lambda shader, instruction: image_of(shader.value(instruction.operands[0])),
    Op.ImageSampleImplicitLod: _sample,
    Op.ImageSampleExplicitLod: _sample,
    Op.ImageSampleDrefImplicitLod: _sample,
    Op.ImageSampleDrefExplicitLod: _sample,
    Op.ImageSampleProjImplicitLod: _sample,
    Op.ImageSampleProjExplicitLod: _sample,
    Op.ImageSampleProjDrefImplicitLod: _sample,
    Op.ImageSampleProjDrefExplicitLod: _sample,
    Op.ImageGather: _gather,
    Op.ImageDrefGather: _gather,
    Op.ImageQueryLod: _lod,
    Op.ImageQuerySizeLod: _query,
    Op.ImageQuerySize: _query,
    Op.ImageQueryLevels: _query,
    Op.ImageQuerySamples: _query,
    **TEXELS,
}
