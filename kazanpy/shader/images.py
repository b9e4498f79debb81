"""The instructions that read images."""

from collections.abc import Sequence
from dataclasses import replace

from kazanpy.errors import SpirvError, UnsupportedError
from kazanpy.jit.kinds import F32, I32
from kazanpy.jit.ops import resize, to_float
from kazanpy.jit.value import Value
from kazanpy.shader.context import Shader
from kazanpy.shader.handles import BoundImage, SampledImage, Use, image_of, with_image
from kazanpy.shader.pointers import as_index
from kazanpy.shader.values import Data, kind_of, leaves
from kazanpy.spirv.grammar import Dim, ImageOperands, Op
from kazanpy.spirv.module import Instruction
from kazanpy.spirv.types import FloatType, ImageType, SampledImageType, Type, VectorType
from kazanpy.texel import sample as texel
from kazanpy.texel.descriptor import ViewType

_VIEW_TYPES = {
    (Dim.D1, False): ViewType.D1,
    (Dim.D1, True): ViewType.D1_ARRAY,
    (Dim.D2, False): ViewType.D2,
    (Dim.D2, True): ViewType.D2_ARRAY,
    (Dim.D3, False): ViewType.D3,
}

_OPERAND_COUNTS = {
    ImageOperands.Bias: 1,
    ImageOperands.Lod: 1,
    ImageOperands.Grad: 2,
    ImageOperands.ConstOffset: 1,
    ImageOperands.Offset: 1,
    ImageOperands.ConstOffsets: 1,
    ImageOperands.Sample: 1,
    ImageOperands.MinLod: 1,
}
"""In the order of their bits, which is that of their operands. Later ones change nothing here."""


def image_type(type: Type) -> ImageType:
    image = type.image if isinstance(type, SampledImageType) else type
    if not isinstance(image, ImageType):
        raise SpirvError(f"a {type} is not an image.")
    return image


def view_type(type: ImageType) -> ViewType:
    if (type.dim, type.arrayed) not in _VIEW_TYPES or type.multisampled:
        raise UnsupportedError(f"kazanpy cannot read a {type}.")
    return _VIEW_TYPES[type.dim, type.arrayed]


def _numbers(data: Data) -> list[Value]:
    """As F32 or I32, whatever their width."""
    return [to_float(v) if v.kind.is_float else as_index(v) for v in leaves(data)]


class _Access:
    """An image instruction's operands."""

    def __init__(self, shader: Shader, instruction: Instruction, fixed: int) -> None:
        """`fixed` operands come before the optional ones."""
        self._shader, self._result = shader, shader.module.types.get(instruction.type_id)
        ids = instruction.operands
        self._handle = shader.value(ids[0])
        self.type = image_type(shader.module.type_of(ids[0]))
        self.fixed = [_numbers(shader.value(id)) for id in ids[1:fixed]]
        present, rest = (ids[fixed] if len(ids) > fixed else 0), iter(ids[fixed + 1 :])
        self._optional = {
            flag: [_numbers(shader.value(next(rest))) for _ in range(count)]
            for flag, count in _OPERAND_COUNTS.items()
            if present & flag
        }

    def scalar(self, flag: ImageOperands) -> Value | None:
        return self._optional[flag][0][0] if flag in self._optional else None

    @property
    def offset(self) -> list[Value] | None:
        given = self._optional.get(ImageOperands.ConstOffset) or self._optional.get(
            ImageOperands.Offset
        )
        return given[0] if given else None

    @property
    def gradients(self) -> tuple[list[Value], list[Value]] | None:
        given = self._optional.get(ImageOperands.Grad)
        return (given[0], given[1]) if given else None

    def run(self, use: Use) -> Data:
        result = self._result
        assert result is not None
        scalar = result.element if isinstance(result, VectorType) else result
        kind, shape = F32 if isinstance(scalar, FloatType) else I32, view_type(self.type)

        def shaped(image: BoundImage) -> Sequence[Value]:
            values = use(image._replace(view=replace(image.view, type=shape)))[: result.scalars]
            if len(values) != result.scalars or any(value.kind is not kind for value in values):
                raise SpirvError(f"a {self.type} of {image.view.format} does not give a {result}.")
            return values

        values = with_image(self._shader, self._handle, [kind] * result.scalars, shaped)
        wanted = kind_of(scalar)
        converted = [to_float(v, wanted) if kind is F32 else resize(v, wanted) for v in values]
        return tuple(converted) if isinstance(result, VectorType) else converted[0]


def _sample(shader: Shader, instruction: Instruction) -> Data:
    compares = "Dref" in instruction.op.name
    access = _Access(shader, instruction, 2 + compares)
    coordinates, reference = access.fixed[0], access.fixed[1][0] if compares else None
    if "Proj" in instruction.op.name:
        count = {Dim.D1: 1, Dim.D3: 3}.get(access.type.dim, 2)
        divisor = coordinates[count]
        coordinates = [each / divisor for each in coordinates[:count]]
        reference = None if reference is None else reference / divisor
    lookup = texel.Lookup(
        coordinates,
        lod=access.scalar(ImageOperands.Lod),
        bias=access.scalar(ImageOperands.Bias),
        gradients=access.gradients,
        offset=access.offset,
        reference=reference,
        min_lod=access.scalar(ImageOperands.MinLod),
    )
    return access.run(lambda image: texel.sample(image.record, image.view, image.sampler, lookup))


def _fetch(shader: Shader, instruction: Instruction) -> Data:
    access = _Access(shader, instruction, 2)
    coordinates, level = access.fixed[0], access.scalar(ImageOperands.Lod)
    return access.run(lambda it: texel.fetch(it.record, it.view, coordinates, level, access.offset))


def _size(shader: Shader, instruction: Instruction) -> Data:
    access = _Access(shader, instruction, len(instruction.operands))
    level = access.fixed[0][0] if access.fixed else None
    return access.run(lambda image: texel.size(image.record, image.view, level))


def _levels(shader: Shader, instruction: Instruction) -> Data:
    return _Access(shader, instruction, 1).run(lambda image: [texel.level_count(image.record)])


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
    Op.ImageFetch: _fetch,
    Op.ImageQuerySizeLod: _size,
    Op.ImageQuerySize: _size,
    Op.ImageQueryLevels: _levels,
}
