"""The instructions that name one texel by integer coordinates: fetch, read, write and point."""

from dataclasses import dataclass

from kazanpy.errors import SpirvError, UsageError
from kazanpy.jit.kinds import BOOL, I32, PTR
from kazanpy.jit.memory import Array, Pointer, Record
from kazanpy.jit.ops import minimum
from kazanpy.jit.value import Value, constant
from kazanpy.shader.context import Shader
from kazanpy.shader.floats import scalar_of
from kazanpy.shader.handles import BoundImage, image_of
from kazanpy.shader.image_access import Access, converted, image_type, numbers, with_view
from kazanpy.shader.pointers import MemoryPointer
from kazanpy.shader.spaces import Packed, Place, Space
from kazanpy.shader.values import Data, leaves
from kazanpy.spirv.grammar import Dim, ImageOperands, Op
from kazanpy.spirv.layout import scalar_size
from kazanpy.spirv.module import Instruction
from kazanpy.spirv.types import IntType, PointerType
from kazanpy.texel import storage
from kazanpy.texel.codec import value_kind
from kazanpy.texel.descriptor import IMAGE
from kazanpy.texel.fetch import fetch, locate
from kazanpy.texel.formats import Format


def _at_fragment(shader: Shader, image: BoundImage, offset: list[Value]) -> list[Value]:
    if shader.host.fragment is None:
        raise SpirvError("only a fragment shader can read an input attachment.")
    x, y, layer = shader.host.fragment.texel
    return [x + offset[0], y + offset[1], minimum(layer, image.record.layers - 1)]


def _writable(image: BoundImage) -> Format:
    if image.view.format.is_compressed:
        raise UsageError(
            f"shaders cannot write to {image.view.format}. "
            "Bind a view with a plain format of the same size as a block."
        )
    return image.view.format


def _read(shader: Shader, instruction: Instruction) -> Data:
    access = Access(shader, instruction, 2)
    level, sample = access.scalar(ImageOperands.Lod), access.scalar(ImageOperands.Sample)

    def use(image: BoundImage) -> list[Value]:
        coordinates = access.fixed[0]
        if access.type.dim == Dim.SubpassData:
            coordinates = _at_fragment(shader, image, coordinates)
        where = coordinates, level, access.offset, sample
        if image.view.padded:
            return fetch(image.record, image.view, *where)
        return storage.read(
            image.record, image.view.format, *locate(image.record, image.view, *where)
        )

    return access.run(use)


def _write(shader: Shader, instruction: Instruction) -> None:
    access, texel = Access(shader, instruction, 3), instruction.operands[2]
    if access.type.sampled == 1:
        raise SpirvError(f"a {access.type} cannot be written. Declare a storage image.")
    scalar, given = scalar_of(shader.module.type_of(texel)), list(leaves(shader.value(texel)))
    signed = access.is_signed(isinstance(scalar, IntType) and scalar.signed)
    level, sample = access.scalar(ImageOperands.Lod), access.scalar(ImageOperands.Sample)

    def use(image: BoundImage) -> list[Value]:
        format, kind = _writable(image), value_kind(image.view.format)
        if kind.is_float != given[0].kind.is_float:
            raise SpirvError(f"a {access.type} of {format} does not take a {scalar}.")
        rgba = [converted(value, kind, signed=signed) for value in given] + [constant(kind, 0)] * 3
        offset, inside = locate(image.record, image.view, access.fixed[0], level, None, sample)
        storage.write(image.record, format, offset, rgba, inside & image.lanes & shader.effective)
        return []

    access.visit(use)


@dataclass(frozen=True)
class ImageSpace(Space):
    """The bytes of the images and texel buffers that a table of descriptors names."""

    descriptors: Array
    explicit = False

    def bounds(self, slot: Value) -> tuple[Pointer, Value]:
        record = Record(self.descriptors[slot].address, IMAGE)
        return Pointer(record.at("address").load(PTR)), record.size


def _texel_pointer(shader: Shader, instruction: Instruction) -> MemoryPointer:
    handle = image_of(shader.value(instruction.operands[0]))
    coordinates, (sample,) = (numbers(shader.value(id)) for id in instruction.operands[1:])
    type, result = image_type(handle.type), shader.module.types[instruction.type_id]
    assert isinstance(result, PointerType)

    def use(image: BoundImage) -> tuple[Value, Value]:
        format, size = _writable(image), scalar_size(result.pointee)
        if format.size != size:
            raise UsageError(
                f"atomics on a {type} need texels of {size} bytes, but {format} is bound. "
                f"Use a format such as R{8 * size}_UINT."
            )
        return locate(*image[:2], coordinates, sample=sample if type.multisampled else None)

    offset, inside = with_view(shader, handle, type, [I32, BOOL], use)
    place = Place(handle.slot, offset, inside)
    return MemoryPointer(ImageSpace(shader.descriptors), Packed(result.pointee), place)


TEXELS = {
    Op.ImageFetch: _read,
    Op.ImageRead: _read,
    Op.ImageWrite: _write,
    Op.ImageTexelPointer: _texel_pointer,
}
