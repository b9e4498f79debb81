"""What all image instructions share: their operands, and the way to the image that is bound."""

from collections.abc import Sequence

from kazanpy.errors import SpirvError, UnsupportedError
from kazanpy.jit.graph.kinds import I64
from kazanpy.jit.graph.value import Value, constant
from kazanpy.jit.language.ops import to_float
from kazanpy.shader.context import Shader
from kazanpy.shader.floats import is_half, rounded_to_half, scalar_of
from kazanpy.shader.images.handles import ImageCall
from kazanpy.shader.memory.pointers import as_index
from kazanpy.shader.values import Data, kind_of, leaves
from kazanpy.spirv.grammar import Dim, ImageOperands
from kazanpy.spirv.module import Instruction
from kazanpy.spirv.types import ImageType, IntType, SampledImageType, Type, VectorType
from kazanpy.texel.descriptors.views import ViewState, ViewType
from kazanpy.texel.encoding.formats import FORMATS
from kazanpy.texel.routines import Action, Operation, converted, from_halves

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


def declared_view(type: ImageType) -> ViewState:
    """A view in the shape that the shader declares. Sizes and bounds need no more than that."""
    if (type.dim, type.arrayed) not in _VIEW_TYPES:
        raise UnsupportedError(f"kazanpy cannot read a {type}.")
    shape, sliced = _VIEW_TYPES[type.dim, type.arrayed], type.dim == Dim.D3 and type.sampled == 2
    return ViewState(FORMATS["R32_UINT"], shape, mipmapped=not sliced, sliced=sliced)


def numbers(data: Data) -> list[Value]:
    """As F32 or I32, whatever their width."""
    return [to_float(v) if v.kind.is_float else as_index(v) for v in leaves(data)]


class Access:
    """An image instruction's operands."""

    def __init__(self, shader: Shader, instruction: Instruction, fixed: int) -> None:
        """`fixed` operands come before the optional ones."""
        self._shader, self._result = shader, shader.module.types.get(instruction.type_id)
        ids = instruction.operands
        self.handle = shader.value(ids[0])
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
    def gradients(self) -> dict[str, list[Value]]:
        given = self._optional.get(ImageOperands.Grad, ())
        return dict(zip(("along_x", "along_y"), given, strict=False))

    @property
    def is_wide(self) -> bool:
        """Whether its texels are 64-bit integers."""
        scalar = self.type.sampled_type
        return isinstance(scalar, IntType) and kind_of(scalar) is I64

    def is_signed(self, scalar: Type) -> bool:
        """How integer texels widen."""
        stated = self.flags & (ImageOperands.SignExtend | ImageOperands.ZeroExtend)
        if stated:
            return stated == ImageOperands.SignExtend
        return isinstance(scalar, IntType) and scalar.signed

    def perform(
        self, action: Action, component: int = 0, **given: Sequence[Value] | None
    ) -> list[Value]:
        """The operands are named as in `texel.routines`. Missing scalars are zero."""
        if all(step.constant == 0 for step in given.get("offset") or ()):
            given["offset"] = None
        present = {name: values for name, values in given.items() if values}
        view, integer = declared_view(self.type), isinstance(self.type.sampled_type, IntType)
        names, wide = tuple(sorted(present)), self.is_wide and action is not Action.QUERY_LOD
        operation = Operation(action, view.type, integer, names, component, wide, view.sliced)
        operands = {}
        for name, values in present.items():
            if values[0].kind is not operation.kind(name):
                raise SpirvError(f"a {self.type} does not take {name} of {values[0].kind}.")
            padded = [*values, *[constant(values[0].kind, 0)] * operation.count(name)]
            operands[name] = padded[: operation.count(name)]
        results = ImageCall(self._shader, self.handle, operation, operands).results()
        return from_halves(results) if wide else results

    def result(self, values: Sequence[Value]) -> Data:
        """As the instruction's result type."""
        result = self._result
        assert result is not None
        wanted, values = kind_of(scalar_of(result)), values[: result.scalars]
        if len(values) != result.scalars or values[0].kind.is_float != wanted.is_float:
            raise SpirvError(f"a {self.type} does not give a {result}.")
        signed = self.is_signed(self.type.sampled_type)
        values = [
            rounded_to_half(v) if is_half(result) else converted(v, wanted, signed=signed)
            for v in values
        ]
        return tuple(values) if isinstance(result, VectorType) else values[0]
