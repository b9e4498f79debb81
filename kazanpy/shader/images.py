"""The instructions that sample and query images."""

from dataclasses import replace

from kazanpy.errors import SpirvError
from kazanpy.jit.kinds import F32
from kazanpy.jit.value import Value, constant
from kazanpy.shader.context import Shader
from kazanpy.shader.handles import BoundImage, SampledImage, image_of
from kazanpy.shader.image_access import Access
from kazanpy.shader.texels import TEXELS
from kazanpy.shader.values import Data
from kazanpy.spirv.grammar import Dim, ImageOperands, Op
from kazanpy.spirv.module import Instruction
from kazanpy.texel.fetch import level_count, size
from kazanpy.texel.lookup import Lookup
from kazanpy.texel.sample import gather, query_lod, sample


def _filtered(shader: Shader, instruction: Instruction, fixed: int) -> Access:
    access = Access(shader, instruction, fixed)
    if access.type.dim == Dim.Buffer or access.type.multisampled:
        raise SpirvError(f"a {access.type} cannot be filtered. Fetch its texels.")
    return access


def _sample(shader: Shader, instruction: Instruction) -> Data:
    compares = "Dref" in instruction.op.name
    access = _filtered(shader, instruction, 2 + compares)
    coordinates, reference = access.fixed[0], access.fixed[1][0] if compares else None
    if "Proj" in instruction.op.name:
        count = {Dim.D1: 1, Dim.D3: 3}.get(access.type.dim, 2)
        divisor = coordinates[count]
        coordinates = [each / divisor for each in coordinates[:count]]
        reference = None if reference is None else reference / divisor
    lookup = Lookup(
        coordinates,
        lod=access.scalar(ImageOperands.Lod),
        bias=access.scalar(ImageOperands.Bias),
        gradients=access.gradients,
        offset=access.offset,
        reference=reference,
        min_lod=access.scalar(ImageOperands.MinLod),
    )
    return access.run(lambda image: sample(image.record, image.view, image.sampler, lookup))


def _gather(shader: Shader, instruction: Instruction) -> Data:
    access = _filtered(shader, instruction, 3)
    coordinates, (third,) = access.fixed
    reference, component = (third, 0) if third.kind.is_float else (None, third.constant)
    if component not in range(4):
        raise SpirvError("the component must be a constant from 0 to 3.")
    lookup = Lookup(coordinates, lod=constant(F32, 0.0), offset=access.offset, reference=reference)
    offsets = access.vector(ImageOperands.ConstOffsets, ImageOperands.Offsets)

    def use(image: BoundImage) -> list[Value]:
        def four(lookup: Lookup) -> list[Value]:
            return gather(image.record, image.view, image.sampler, lookup, component)

        if offsets is None:
            return four(lookup)
        return [four(replace(lookup, offset=offsets[i : i + 2]))[3] for i in range(0, 8, 2)]

    return access.run(use)


def _lod(shader: Shader, instruction: Instruction) -> Data:
    access = _filtered(shader, instruction, 2)
    lookup = Lookup(access.fixed[0])
    return access.run(lambda it: query_lod(it.record, it.view, it.sampler, lookup))


def _size(shader: Shader, instruction: Instruction) -> Data:
    access = Access(shader, instruction, len(instruction.operands))
    level = access.fixed[0][0] if access.fixed else None
    return access.run(lambda image: size(image.record, image.view, level))


def _levels(shader: Shader, instruction: Instruction) -> Data:
    return Access(shader, instruction, 1).run(lambda image: [level_count(image.record)])


def _samples(shader: Shader, instruction: Instruction) -> Data:
    return Access(shader, instruction, 1).run(lambda image: [image.record.samples])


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
    Op.ImageQuerySizeLod: _size,
    Op.ImageQuerySize: _size,
    Op.ImageQueryLevels: _levels,
    Op.ImageQuerySamples: _samples,
    **TEXELS,
}
