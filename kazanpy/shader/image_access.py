"""What all image instructions share: their operands, and the way to the image that is bound."""

from collections.abc import Sequence
from dataclasses import replace

from kazanpy.errors import SpirvError, UnsupportedError
from kazanpy.jit.kinds import F32, I32, Kind
from kazanpy.jit.ops import resize, to_float
from kazanpy.jit.value import Value
from kazanpy.shader.context import Shader
from kazanpy.shader.floats import is_half, rounded_to_half, scalar_of
from kazanpy.shader.handles import BoundImage, Use, with_image
from kazanpy.shader.pointers import as_index
from kazanpy.shader.values import Data, kind_of, leaves
from kazanpy.spirv.grammar import Dim, ImageOperands
from kazanpy.spirv.module import Instruction
from kazanpy.spirv.types import ImageType, SampledImageType, Type, VectorType
from kazanpy.texel.descriptor import ViewType

_VIEW_TYPES = {
    (Dim.Buffer, False): ViewType.D1,
    (Dim.D1, False): ViewType.D1,
    (Dim.D1, True): ViewType.D1_ARRAY,
    (Dim.D2, False): ViewType.D2,
    (Dim.D2, True): ViewType.D2_ARRAY,
    (Dim.D3, False): ViewType.D3,
    (Dim.Cube, False): ViewType.CUBE,
    (Dim.Cube, True): ViewType.CUBE_ARRAY,
    (Dim.SubpassData, False): ViewType.D2_ARRAY,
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
    ImageOperands.MakeTexelAvailable: 1,
    ImageOperands.MakeTexelVisible: 1,
    ImageOperands.Offsets: 1,
}
"""In the order of their bits, which is that of their operands. The other bits have none."""


def image_type(type: Type) -> ImageType:
    image = type.image if isinstance(type, SampledImageType) else type
    if not isinstance(image, ImageType):
        raise SpirvError(f"a {type} is not an image.")
    return image


def with_view(
    shader: Shader, handle: Data, type: ImageType, kinds: Sequence[Kind], use: Use
) -> Sequence[Value]:
    """`with_image`, with the view in the shape that the shader declares."""
    if (type.dim, type.arrayed) not in _VIEW_TYPES:
        raise UnsupportedError(f"kazanpy cannot read a {type}.")
    shape = _VIEW_TYPES[type.dim, type.arrayed]
    return with_image(
        shader, handle, kinds, lambda it: use(it._replace(view=replace(it.view, type=shape)))
    )


def numbers(data: Data) -> list[Value]:
    """As F32 or I32, whatever their width."""
    return [to_float(v) if v.kind.is_float else as_index(v) for v in leaves(data)]


class Access:
    """An image instruction's operands."""

    def __init__(self, shader: Shader, instruction: Instruction, fixed: int) -> None:
        """`fixed` operands come before the optional ones."""
        self._shader, self._result = shader, shader.module.types.get(instruction.type_id)
        ids = instruction.operands
        self._handle = shader.value(ids[0])
        self.type = image_type(shader.module.type_of(ids[0]))
        self.fixed = [numbers(shader.value(id)) for id in ids[1:fixed]]
        self.flags, rest = (ids[fixed] if len(ids) > fixed else 0), iter(ids[fixed + 1 :])
        self._optional = {
            flag: [numbers(shader.value(next(rest))) for _ in range(count)]
            for flag, count in _OPERAND_COUNTS.items()
            if self.flags & flag
        }

    def vector(self, *flags: ImageOperands) -> list[Value] | None:
        """The operand of whichever of these flags is set."""
        return next((self._optional[flag][0] for flag in flags if flag in self._optional), None)

    def scalar(self, flag: ImageOperands) -> Value | None:
        return self._optional[flag][0][0] if flag in self._optional else None

    @property
    def offset(self) -> list[Value] | None:
        return self.vector(ImageOperands.ConstOffset, ImageOperands.Offset)

    @property
    def gradients(self) -> tuple[list[Value], list[Value]] | None:
        given = self._optional.get(ImageOperands.Grad)
        return (given[0], given[1]) if given else None

    def is_signed(self, otherwise: bool) -> bool:
        """How integer texels widen."""
        stated = self.flags & (ImageOperands.SignExtend | ImageOperands.ZeroExtend)
        return stated == ImageOperands.SignExtend if stated else otherwise

    def visit(self, use: Use) -> None:
        with_view(self._shader, self._handle, self.type, [], use)

    def run(self, use: Use) -> Data:
        """What `use` gives, as the instruction's result type."""
        result = self._result
        assert result is not None
        wanted = kind_of(scalar_of(result))
        kind = wanted if wanted.bits == 64 else F32 if wanted.is_float else I32

        def widened(image: BoundImage) -> Sequence[Value]:
            values = use(image)[: result.scalars]
            if len(values) != result.scalars or values[0].kind.is_float != kind.is_float:
                raise SpirvError(f"a {self.type} of {image.view.format} does not give a {result}.")
            signed = self.is_signed(image.view.format.numeric.is_signed)
            return [converted(value, kind, signed=signed) for value in values]

        values = with_view(self._shader, self._handle, self.type, [kind] * result.scalars, widened)
        values = [rounded_to_half(v) if is_half(result) else converted(v, wanted) for v in values]
        return tuple(values) if isinstance(result, VectorType) else values[0]


def converted(value: Value, kind: Kind, *, signed: bool = False) -> Value:
    """A float or an integer, at another width."""
    return to_float(value, kind) if kind.is_float else resize(value, kind, signed=signed)
