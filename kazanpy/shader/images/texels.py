"""The instructions that name one texel by integer coordinates: fetch, read, write and point."""

from dataclasses import dataclass, replace

from kazanpy.errors import SpirvError
from kazanpy.jit.graph.kinds import F32, I32, PTR
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.memory import Pointer, Record
from kazanpy.jit.language.ops import minimum
from kazanpy.shader.bindings import view_at
from kazanpy.shader.context import Shader
from kazanpy.shader.floats import scalar_of
from kazanpy.shader.images.handles import image_of, view_of
from kazanpy.shader.images.image_access import Access, declared_view, image_type, numbers
from kazanpy.shader.memory.pointers import MemoryPointer
from kazanpy.shader.memory.spaces import Packed, Place, Space
from kazanpy.shader.values import Data, leaves
from kazanpy.spirv.grammar import Dim, ImageOperands, Op
from kazanpy.spirv.layout import scalar_size
from kazanpy.spirv.module import Instruction
from kazanpy.spirv.types import PointerType
from kazanpy.texel.access.fetch import locate
from kazanpy.texel.encoding.formats import FORMATS
from kazanpy.texel.routines import Action, converted, to_halves


def _at_fragment(shader: Shader, access: Access) -> list[Value]:
    if shader.host.fragment is None:
        raise SpirvError("only a fragment shader can read an input attachment.")
    (x, y, layer), offset = shader.host.fragment.texel, access.fixed[0]
    layers = view_of(shader, image_of(access.handle)).record.layers
    return [x + offset[0], y + offset[1], minimum(layer, layers - 1)]


def _at_texel(access: Access, action: Action, **given: list[Value] | None) -> list[Value]:
    lod, sample = access.vector(ImageOperands.Lod), access.vector(ImageOperands.Sample)
    return access.perform(action, 0, lod=lod, sample=sample, **given)


def _read(shader: Shader, instruction: Instruction) -> Data:
    access = Access(shader, instruction, 2)
    where = _at_fragment(shader, access) if access.type.dim == Dim.SubpassData else access.fixed[0]
    return access.result(_at_texel(access, Action.READ, coordinates=where, offset=access.offset))


def _write(shader: Shader, instruction: Instruction) -> None:
    access, id = Access(shader, instruction, 3), instruction.operands[2]
    if access.type.sampled == 1:
        raise SpirvError(f"a {access.type} cannot be written. Declare a storage image.")
    signed, given = access.is_signed(scalar_of(shader.module.type_of(id))), leaves(shader.value(id))
    if access.is_wide:
        texel = to_halves(list(given), signed=signed)
    else:
        texel = [converted(x, F32 if x.kind.is_float else I32, signed=signed) for x in given]
    _at_texel(access, Action.WRITE, coordinates=access.fixed[0], texel=texel)


@dataclass(frozen=True)
class ImageSpace(Space):
    """The bytes of images and texel buffers. A slot is an index into the table of views."""

    tables: Record
    explicit = False

    def bounds(self, slot: Value) -> tuple[Pointer, Value]:
        image = view_at(self.tables, slot).record
        return Pointer(image.at("address").load(PTR)), image.size


def _texel_pointer(shader: Shader, instruction: Instruction) -> MemoryPointer:
    """It points at nothing unless the view's texels have the pointee's size."""
    handle = image_of(shader.value(instruction.operands[0]))
    coordinates, (sample,) = (numbers(shader.value(id)) for id in instruction.operands[1:])
    type, result = image_type(handle.type), shader.module.types[instruction.type_id]
    assert isinstance(result, PointerType)
    size, (_, slot, image) = scalar_size(result.pointee), view_of(shader, handle)
    view = replace(declared_view(type), format=FORMATS[f"R{8 * size}_UINT"])
    offset, inside = locate(image, view, coordinates, sample=sample if type.multisampled else None)
    place = Place(slot, offset, inside & (image.texel_size == size))
    return MemoryPointer(ImageSpace(shader.resource_tables), Packed(result.pointee), place)


TEXELS = {
    Op.ImageFetch: _read,
    Op.ImageRead: _read,
    Op.ImageWrite: _write,
    Op.ImageTexelPointer: _texel_pointer,
}
