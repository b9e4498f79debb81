"""From values, by a shader's names or bindings, to descriptors and push constants."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kazanpy.api.arguments import about, brief, suggest
from kazanpy.api.image import Image
from kazanpy.api.texture import Texture
from kazanpy.device.commands import CombinedImageSampler, Descriptor
from kazanpy.device.resources import Buffer
from kazanpy.errors import UnsupportedError, UsageError
from kazanpy.spirv.grammar import Decoration, StorageClass
from kazanpy.spirv.layout import Placed
from kazanpy.spirv.packing import pack
from kazanpy.spirv.resources import DESCRIPTOR_STORAGE, DescriptorKind, Resource
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import SampledImageType, StructType, Type, innermost

_BUFFERS = (DescriptorKind.UNIFORM_BUFFER, DescriptorKind.STORAGE_BUFFER)
_TEXTURES = (
    DescriptorKind.COMBINED_IMAGE_SAMPLER,
    DescriptorKind.SAMPLED_IMAGE,
    DescriptorKind.SAMPLER,
)


class Uniforms:
    """Tables of values, of which the first to have a name wins. Scenes extend this."""

    def __init__(self, *layers: Mapping[Any, Any]) -> None:
        self.layers = [{_key(key): value for key, value in layer.items()} for layer in layers]
        self._textures: dict[int, Texture] = {}

    def texture(self, value: Any) -> Texture:
        """The same texture for an array each time, since several stages may share its binding."""
        if not isinstance(value, Texture) and id(value) not in self._textures:
            self._textures[id(value)] = Texture(value)
        return value if isinstance(value, Texture) else self._textures[id(value)]

    def resolve(self, name: str, type: Type, value: Any) -> Any:
        """What to use for something that was given `value`. None stands for nothing."""
        return value

    def cure(self, name: str, type: Type) -> str:
        return "Add it to `uniforms`."


class Bound(NamedTuple):
    bindings: dict[tuple[int, int], list[Descriptor | None]]
    push_constants: bytes
    images: list[Image]


def _key(key: object) -> str:
    """A name as it is, and a binding as `set:binding`."""
    text = ":".join(map(str, key)) if isinstance(key, tuple) else str(key)
    return f"0:{text}" if text.isdecimal() else text


def _keys(stage: Stage, id: int) -> list[str]:
    """What a whole variable answers to."""
    variable, decorations = stage.module.variables[id], stage.module.decorations(id)
    type = innermost(variable.type.pointee)
    keys = [variable.name, type.name if isinstance(type, StructType) else ""]
    if Decoration.Binding in decorations:
        (set,) = decorations.get(Decoration.DescriptorSet, (0,))
        keys.append(f"{set}:{decorations[Decoration.Binding][0]}")
    elif variable.storage == StorageClass.PushConstant:
        keys.append("push_constants")
    return [key for key in keys if key]


def _members(type: StructType) -> list[str]:
    return [type.member_name(index) for index in range(len(type.members))]


def _declared(stage: Stage) -> Iterator[str]:
    for id, variable in stage.module.variables.items():
        if variable.storage in (*DESCRIPTOR_STORAGE, StorageClass.PushConstant):
            yield from _keys(stage, id)
            if isinstance(variable.type.pointee, StructType):
                yield from _members(variable.type.pointee)


def check_names(uniforms: Mapping[Any, Any], stages: Iterable[Stage]) -> None:
    """Refuse a name that no stage declares. Declaring is enough, so that code can be commented out
    without also editing its uniforms."""
    known = dict.fromkeys(name for stage in dict.fromkeys(stages) for name in _declared(stage))
    for key in uniforms:
        if _key(key) not in known:
            raise UsageError(f"no shader here has a uniform `{key}`. {suggest(key, known)}")


def bind_uniforms(stages: Sequence[Stage], uniforms: Uniforms) -> Bound:
    bound = Bound({}, b"", [])
    blocks: dict[tuple[int, int], list[_Block]] = {}
    pushed = []
    for stage in stages:
        with about(stage.name):
            for resource in stage.resources:
                place, keys = (resource.set, resource.binding), _keys(stage, resource.variable)
                if resource.kind in _BUFFERS and resource.count == 1:
                    storage = resource.kind == DescriptorKind.STORAGE_BUFFER
                    block = _fill(keys, resource.type, uniforms, storage)
                    blocks.setdefault(place, []).append(block)
                elif resource.kind in _TEXTURES:
                    _bind_textures(bound, resource, _textures(keys, resource, uniforms))
                else:
                    kind = resource.kind.name.lower().replace("_", " ")
                    kind += "" if resource.count == 1 else " array"
                    raise UnsupportedError(f"`{keys[0]}` is a {kind}, which cannot be bound")
            if variable := stage.push_constants:
                pushed.append(_fill(_keys(stage, variable.id), variable.type.pointee, uniforms))
    for place, sharing in blocks.items():
        if place in bound.bindings:
            raise UsageError(f"binding {_key(place)} is both a block and a texture; renumber one")
        bound.bindings[place] = [_merge(sharing)]
    return bound._replace(push_constants=_merge(pushed).data.tobytes()) if pushed else bound


class _Block(NamedTuple):
    name: str
    buffer: Buffer
    spans: list[slice] | None
    """The bytes of each member; None if the buffer is the user's own memory."""


def _fill(keys: list[str], type: Type, uniforms: Uniforms, storage: bool = False) -> _Block:
    assert isinstance(type, StructType)
    names = _members(type)
    given: dict[str, Any] = {}
    for layer in reversed(uniforms.layers):
        given |= {name: layer[name] for name in names if name in layer and name not in keys}
        whole = next((layer[key] for key in keys if key in layer), None)
        if _is_memory(whole, storage):
            return _Block(keys[0], _memory(keys[0], type, whole), None)
        if isinstance(whole, Mapping) and (len(names) > 1 or names[0] not in keys):
            for name in whole:
                if name not in names:
                    raise UsageError(f"`{keys[0]}` has no member `{name}`. {suggest(name, names)}")
            given |= whole
        elif whole is not None and len(names) == 1:
            given[names[0]] = whole
        elif whole is not None:
            raise UsageError(f"block `{keys[0]}` takes its members by name: {', '.join(names)}")
    values = {}
    for name, member in zip(names, type.members, strict=True):
        with about(f"uniform `{name}` ({member.type})"):
            values[name] = uniforms.resolve(name, member.type, given.get(name))
            if values[name] is None:
                raise UsageError(f"it has no value. {uniforms.cure(name, member.type)}")
    buffer = Buffer(bytearray(pack(type, values, keys[0])))
    members = map(Placed(type).child, range(len(names)))
    spans = [slice(m.offset, m.offset + m.size if m.size else buffer.size) for m in members]
    return _Block(keys[0], buffer, spans)


def _is_memory(value: object, storage: bool) -> bool:
    if isinstance(value, np.ndarray):
        return storage or value.dtype.names is not None or value.dtype == np.uint8
    return isinstance(value, bytes | bytearray | memoryview)


def _memory(name: str, type: StructType, value: Any) -> Buffer:
    with about(f"block `{name}`"):
        buffer, needed = Buffer(value), Placed(type).size
        wide = isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.itemsize == 8
        if wide and not _has_wide_scalar(type):
            raise UsageError(f"it has no 64-bit members; convert the {value.dtype} array")
        if buffer.size < needed:
            raise UsageError(f"it takes {needed} bytes, and was given {buffer.size}")
        return buffer


def _has_wide_scalar(type: Type) -> bool:
    if isinstance(type, StructType):
        return any(_has_wide_scalar(member.type) for member in type.members)
    element = getattr(type, "element", None)
    return _has_wide_scalar(element) if element else getattr(type, "width", 64) == 64


def _merge(blocks: list[_Block]) -> Buffer:
    """Stages may each declare their own part of one block."""
    for block in blocks:
        if block.spans is None or len(blocks) == 1:
            return block.buffer
    merged = Buffer(max(block.buffer.size for block in blocks))
    written = np.zeros(merged.size, bool)
    for block in blocks:
        for span in block.spans or ():
            data = block.buffer.data[span]
            if (merged.data[span] != data)[written[span]].any():
                raise UsageError(
                    f"blocks `{blocks[0].name}` and `{block.name}` of two stages share memory, "
                    f"but differ at offset {span.start}. Declare them alike, or move one."
                )
            merged.data[span], written[span] = data, True
    return merged


def _textures(keys: list[str], resource: Resource, uniforms: Uniforms) -> list[Texture]:
    value = next((layer[key] for layer in uniforms.layers for key in keys if key in layer), None)
    with about(f"uniform `{keys[0]}` ({resource.type})"):
        values = value if isinstance(value, list | tuple) else [value]
        if resource.count not in (None, len(values)):
            raise UsageError(f"it takes {resource.count} textures, not {len(values)}")
        textures = []
        for item in values:
            item = uniforms.resolve(keys[0], resource.type, item)
            if item is None:
                raise UsageError(f"it has no texture. {uniforms.cure(keys[0], resource.type)}")
            if not isinstance(item, Texture | Image) and not hasattr(item, "__array_interface__"):
                raise UsageError(f"it takes a Texture, an Image or an array, not {brief(item)}")
            textures.append(uniforms.texture(item))
            shadow = isinstance(resource.type, SampledImageType) and resource.type.image.depth == 1
            if shadow and textures[-1]._sampler.compare is None:
                raise UsageError('its texture needs a `compare`, such as "less_or_equal"')
        return textures


def _bind_textures(bound: Bound, resource: Resource, textures: list[Texture]) -> None:
    descriptors: list[Descriptor | None] = []
    for texture in textures:
        view, sampler = texture.image._sampled, texture._sampler
        apart: dict[DescriptorKind, Descriptor]
        apart = {DescriptorKind.SAMPLER: sampler, DescriptorKind.SAMPLED_IMAGE: view}
        descriptors.append(apart.get(resource.kind, CombinedImageSampler(view, sampler)))
        if resource.kind != DescriptorKind.SAMPLER:
            bound.images.append(texture.image)
    place = resource.set, resource.binding
    if bound.bindings.setdefault(place, descriptors) != descriptors:
        raise UsageError(
            f"`{resource.name}` shares binding {_key(place)} with another texture; renumber one"
        )
