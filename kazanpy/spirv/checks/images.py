"""The rules of image instructions, whose operands depend on the image's shape."""

from collections.abc import Callable, Sequence
from functools import partial

from kazanpy.spirv.checks.patterns import Signature, match, pattern
from kazanpy.spirv.checks.shapes import Typing
from kazanpy.spirv.grammar import Dim, ImageOperands, Op, StorageClass
from kazanpy.spirv.operands import MalformedError
from kazanpy.spirv.types import (
    ArrayType,
    ImageType,
    SampledImageType,
    SamplerType,
    StructType,
    Type,
)

_AXES = {Dim.D1: 1, Dim.Buffer: 1, Dim.D3: 3, Dim.Cube: 3}  # the others have 2
_MIPMAPPED = (Dim.D1, Dim.D2, Dim.D3, Dim.Cube)

# The part of each opcode's name that tells its family; then its result, where `t` is the kind of
# the image's texels, its coordinates' kind, and the operands that come before the optional ones.
_FAMILIES = {
    "DrefGather": "t?x4 f f?",
    "Gather": "t?x4 f #i32",
    "Dref": "t? f f?",
    "Sample": "t?x4 f",
    "Fetch": "t?x4 i",
    "Read": "t?x? i",
    "Write": "- i t?x?",
}
# In the order of their bits. `A` is the number of axes, and `k` the coordinates' kind.
_OPTIONAL = {
    ImageOperands.Bias: "f?",
    ImageOperands.Lod: "k?",
    ImageOperands.Grad: "f?xA f?xA",
    ImageOperands.ConstOffset: "i?xA",
    ImageOperands.Offset: "i?xA",
    ImageOperands.ConstOffsets: "offsets",
    ImageOperands.Sample: "i?",
    ImageOperands.MinLod: "f?",
    ImageOperands.MakeTexelAvailable: "i32",
    ImageOperands.MakeTexelVisible: "i32",
    ImageOperands.Offsets: "offsets",
}
_ONLY_FOR = {
    ImageOperands.Bias: ("ImplicitLod", "Gather"),
    ImageOperands.Lod: ("ExplicitLod", "Fetch", "Gather", "Read", "Write"),
    ImageOperands.Grad: ("ExplicitLod",),
    ImageOperands.ConstOffsets: ("Gather",),
}
_LEVELS = ImageOperands.Bias | ImageOperands.Lod | ImageOperands.Grad
_OFFSETS = ImageOperands.ConstOffset | ImageOperands.Offset | ImageOperands.ConstOffsets


def _image(typing: Typing, id: int, *, with_sampler: bool = False) -> ImageType:
    type = typing.type_of(id)
    if with_sampler and isinstance(type, SampledImageType):
        return type.image
    if with_sampler or not isinstance(type, ImageType):
        raise typing.wrong(id, "a sampled image" if with_sampler else "an image")
    return type


def _require(holds: object, image: ImageType) -> None:
    if not holds:
        raise MalformedError(f"it does not apply to a {image}")


def _result(typing: Typing, result: Type, text: str) -> None:
    Signature(f"{text} =")(typing, result, ())


def _coordinates(typing: Typing, id: int, kind: str, count: int) -> None:
    if match(typing, id, f"{kind}?x?").rows < count:
        raise typing.wrong(id, f"{count} coordinates")


def _texel_axes(image: ImageType) -> int:
    """A cube's layer and face are one coordinate."""
    return 3 if image.dim == Dim.Cube else _AXES.get(image.dim, 2) + image.arrayed


def _access(name: str, typing: Typing, result: Type, operands: Sequence[int]) -> None:
    family = next(each for each in _FAMILIES if each in name)
    gives, kind, *fixed = _FAMILIES[family].split()
    image = _image(typing, operands[0], with_sampler=kind == "f")
    axes, texel = _AXES.get(image.dim, 2), typing.shapes[image.sampled_type].kind or "if"
    if kind == "f":
        _require(not image.multisampled and image.dim in (*_MIPMAPPED, Dim.Rect), image)
        _require("Gather" not in name or image.dim in (Dim.D2, Dim.Cube, Dim.Rect), image)
        _require("Proj" not in name or not (image.arrayed or image.dim == Dim.Cube), image)
        _require("Dref" not in name or (texel == "f" and image.dim != Dim.D3), image)
        _require(image.sampled != 2, image)
        _coordinates(typing, operands[1], kind, axes + image.arrayed + ("Proj" in name))
    else:
        _require((image.sampled == 2) != (family == "Fetch"), image)
        _require(image.dim != (Dim.Cube if family == "Fetch" else None), image)
        _require(image.dim != Dim.SubpassData or family == "Read", image)
        _coordinates(typing, operands[1], kind, _texel_axes(image))
    if "Sparse" in name:
        if not isinstance(result, StructType) or len(result.members) != 2:
            raise MalformedError(f"its result has the type {result}, where it needs two members")
        result = result.members[1].type
    _result(typing, result, gives.replace("t", texel))
    for text, id in zip(fixed, operands[2:], strict=False):
        if text[0] == "#" and typing.constant(id) > 3:
            raise MalformedError("its component must be from 0 to 3")
        match(typing, id, text.lstrip("#").replace("t", texel))
    mask, *ids = operands[2 + len(fixed) :] or (0,)
    if "ExplicitLod" in name and not mask & (ImageOperands.Lod | ImageOperands.Grad):
        raise MalformedError("it needs a Lod or a Grad operand")
    if bool(mask & ImageOperands.Sample) != image.multisampled:
        raise MalformedError("it needs a Sample operand if, and only if, its image is multisampled")
    _check_mask(name, image, mask)
    wanted = " ".join(text for flag, text in _OPTIONAL.items() if mask & flag.value).split()
    for text, id in zip(wanted, ids, strict=False):
        if text == "offsets":
            _offsets(typing, id)
        else:
            match(typing, id, text.replace("k", kind).replace("A", str(axes)))


def _check_mask(name: str, image: ImageType, mask: int) -> None:
    for flag, names in _ONLY_FOR.items():
        if mask & flag and not any(each in name for each in names):
            raise MalformedError(f"it cannot have a {flag.name} operand")
    if (mask & _LEVELS).bit_count() > 1 or (mask & _OFFSETS).bit_count() > 1:
        raise MalformedError("it gives its level of detail, or its offset, in two ways")
    if mask & _OFFSETS and image.dim == Dim.Cube:
        raise MalformedError("a cube map takes no offset")


def _offsets(typing: Typing, id: int) -> None:
    type = typing.type_of(id)
    is_four = isinstance(type, ArrayType) and type.count == 4
    if not is_four or not pattern("i?x2").fits(typing.shapes[_element(type)], {}):
        raise typing.wrong(id, "an array of four vectors of 2 integers")


def _element(type: Type) -> Type:
    return type.element if isinstance(type, ArrayType) else type


def _combine(typing: Typing, result: Type, operands: Sequence[int]) -> None:
    if not isinstance(result, SampledImageType):
        raise MalformedError(f"its result has the type {result}, where it needs a sampled image")
    typing.expect(operands[0], result.image)
    if not isinstance(typing.type_of(operands[1]), SamplerType):
        raise typing.wrong(operands[1], "a sampler")


def _separate(typing: Typing, result: Type, operands: Sequence[int]) -> None:
    typing.expect_result(result, _image(typing, operands[0], with_sampler=True))


def _size(typing: Typing, result: Type, operands: Sequence[int]) -> None:
    image = _image(typing, operands[0])
    axes = 2 if image.dim == Dim.Cube else _AXES.get(image.dim, 2)
    _result(typing, result, f"i?x{axes + image.arrayed}")
    for level in operands[1:]:
        _require(image.dim in _MIPMAPPED and not image.multisampled, image)
        match(typing, level, "i?")


def _level_of_detail(typing: Typing, result: Type, operands: Sequence[int]) -> None:
    image = _image(typing, operands[0], with_sampler=True)
    _require(image.dim in _MIPMAPPED, image)
    _result(typing, result, "f?x2")
    _coordinates(typing, operands[1], "f", _AXES.get(image.dim, 2))


def _count(typing: Typing, result: Type, operands: Sequence[int]) -> None:
    image = _image(typing, operands[0])
    _require(image.dim in _MIPMAPPED, image)
    _result(typing, result, "i?")


def _texel_pointer(typing: Typing, result: Type, operands: Sequence[int]) -> None:
    image, pointer = typing.pointer(operands[0]).pointee, typing.typed(result)
    if not isinstance(image, ImageType) or image.sampled != 2:
        raise typing.wrong(operands[0], "a pointer to a storage image")
    if pointer.storage != StorageClass.Image:
        raise MalformedError("its result must point to Image storage")
    typing.expect_result(pointer.pointee, image.sampled_type)
    _coordinates(typing, operands[1], "i", _texel_axes(image))
    match(typing, operands[2], "i?")


_ACCESSES = (
    *range(Op.ImageSampleImplicitLod, Op.ImageWrite + 1),
    *range(Op.ImageSparseSampleImplicitLod, Op.ImageSparseDrefGather + 1),
    Op.ImageSparseRead,
)
IMAGE_RULES: dict[Op, Callable[[Typing, Type, Sequence[int]], None]] = {
    **{Op(opcode): partial(_access, Op(opcode).name) for opcode in _ACCESSES},
    Op.SampledImage: _combine,
    Op.Image: _separate,
    Op.ImageQuerySize: _size,
    Op.ImageQuerySizeLod: _size,
    Op.ImageQueryLod: _level_of_detail,
    Op.ImageQueryLevels: _count,
    Op.ImageQuerySamples: _count,
    Op.ImageTexelPointer: _texel_pointer,
}
