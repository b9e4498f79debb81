"""Descriptor sets, their layouts and pools, and the ways to update them."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kazanpy import device as core
from kazanpy.errors import UsageError
from kazanpy.spirv.resources import DescriptorKind as Kind
from kazanpy.vulkan.entry import Partly, command
from kazanpy.vulkan.logical import Device
from kazanpy.vulkan.memory import Wrapper
from kazanpy.vulkan.objects import OBJECTS, Object
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.structs import Struct, element_type

MAX_SET_DESCRIPTORS = 1 << 20
MAX_INLINE_BYTES = 1 << 16

_INLINE = vk.DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK
_DYNAMIC = (Kind.UNIFORM_BUFFER_DYNAMIC, Kind.STORAGE_BUFFER_DYNAMIC)
_BUFFERS = (Kind.UNIFORM_BUFFER, Kind.STORAGE_BUFFER, *_DYNAMIC)
_TEXEL_BUFFERS = (Kind.UNIFORM_TEXEL_BUFFER, Kind.STORAGE_TEXEL_BUFFER)
_WITH_SAMPLER = (Kind.SAMPLER, Kind.COMBINED_IMAGE_SAMPLER)


class Binding(NamedTuple):
    type: int
    length: int
    """In descriptors; in bytes for an inline block."""
    samplers: Sequence[core.Sampler]
    """Immutable ones."""
    varies: bool
    """Each set chooses its own length."""


class SetLayout(Object):
    def __init__(self, info: Struct) -> None:
        extra = info.find("VkDescriptorSetLayoutBindingFlagsCreateInfo")
        flags = (extra and extra.binding_flags) or [0] * info.binding_count
        bindings = {}
        for each, bits in zip(info.bindings, flags, strict=True):
            has_samplers = each.descriptor_type in _WITH_SAMPLER
            samplers = (
                [sampler.inner for sampler in each.immutable_samplers] if has_samplers else []
            )
            varies = bool(bits & vk.DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT)
            bindings[each.binding] = Binding(
                each.descriptor_type, each.descriptor_count, samplers, varies
            )
        self.bindings = {number: each for number, each in sorted(bindings.items()) if each.length}


class _Window(NamedTuple):
    """A dynamic buffer, before its offset is known."""

    buffer: core.Buffer
    offset: int
    size: int


class DescriptorSet(Object):
    def __init__(self, layout: SetLayout, varying_length: int) -> None:
        self.layout = layout.bindings
        self._contents: dict[int, list[Any]] = {}
        """Descriptors, or the bytes of an inline block."""
        for number, binding in self.layout.items():
            length = varying_length if binding.varies else binding.length
            preset = binding.samplers if binding.type == Kind.SAMPLER else ()
            self._contents[number] = (
                list(preset) or [0 if binding.type == _INLINE else None] * length
            )
        self._snapshot: dict[int, Sequence[Any]] | None = None

    def _places(self, binding: int, element: int) -> Iterator[tuple[int, int]]:
        """An update that runs past the end of a binding goes on in the next."""
        for number, contents in self._contents.items():
            if number >= binding:
                yield from ((number, index) for index in range(element, len(contents)))
                element = max(element - len(contents), 0)
        raise UsageError(f"an update of binding {binding} runs past the end of its set.")

    def write(self, binding: int, element: int, sources: Sequence[Any]) -> None:
        """From VkDescriptorImageInfo or VkDescriptorBufferInfo structs, buffer views, or bytes."""
        self._snapshot = None
        for source, (number, index) in zip(sources, self._places(binding, element), strict=False):
            self._contents[number][index] = _descriptor(self.layout[number], index, source)

    def copy(
        self,
        binding: int,
        element: int,
        source: "DescriptorSet",
        start: tuple[int, int],
        count: int,
    ) -> None:
        self._snapshot = None
        places = zip(
            range(count), self._places(binding, element), source._places(*start), strict=False
        )
        for _, (number, index), (from_number, from_index) in places:
            descriptor, fixed = (
                source._contents[from_number][from_index],
                self.layout[number].samplers,
            )
            if fixed and descriptor is not None:
                combined = isinstance(descriptor, core.CombinedImageSampler)
                descriptor = descriptor._replace(sampler=fixed[index]) if combined else fixed[index]
            self._contents[number][index] = descriptor

    def bound(self, offsets: Iterator[int]) -> dict[int, Sequence[Any]]:
        """What the set holds now, by binding. It takes an offset for each dynamic buffer."""
        if self._snapshot is None:
            self._snapshot = {
                number: [core.Buffer(bytes(held))]
                if self.layout[number].type == _INLINE
                else tuple(held)
                for number, held in self._contents.items()
            }
        moved = {
            number: [_moved(window, next(offsets)) for window in self._snapshot[number]]
            for number, binding in self.layout.items()
            if binding.type in _DYNAMIC
        }
        return self._snapshot | moved if moved else self._snapshot


def _moved(window: _Window | None, offset: int) -> core.Buffer | None:
    if window is None:
        return None
    start = window.offset + offset
    return core.Buffer(window.buffer.data[start : start + window.size])


def _descriptor(binding: Binding, index: int, source: Any) -> Any:
    if binding.type == _INLINE:
        return source
    if binding.type in _TEXEL_BUFFERS:
        return source and source.inner
    if binding.type in _DYNAMIC:
        return source.buffer and _Window(source.buffer.bytes, source.offset, source.range)
    if binding.type in _BUFFERS:
        return source.buffer and source.buffer.range(source.offset, source.range)
    if binding.type not in _WITH_SAMPLER:
        return source.image_view and source.image_view.inner
    sampler = binding.samplers[index] if binding.samplers else source.sampler.inner
    if binding.type == Kind.SAMPLER:
        return sampler
    return source.image_view and core.CombinedImageSampler(source.image_view.inner, sampler)


class DescriptorPool(Object):
    """Only the number of sets is limited, since descriptors are not kept in the pool."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.sets: set[DescriptorSet] = set()

    def free(self, sets: Sequence[DescriptorSet | None]) -> None:
        for each in filter(None, sets):
            self.sets.discard(each)
            each.destroy()

    def destroy(self) -> None:
        self.free(list(self.sets))
        super().destroy()


@command
def create_descriptor_set_layout(device: Device, info: Struct) -> SetLayout:
    return SetLayout(info)


@command
def get_descriptor_set_layout_support(device: Device, info: Struct, out: Struct) -> None:
    bindings = SetLayout(info).bindings.values()
    fixed = sum(1 if each.type == _INLINE else each.length for each in bindings if not each.varies)
    room = MAX_SET_DESCRIPTORS - fixed
    varying = next((each for each in bindings if each.varies), None)
    most = 0 if varying is None else MAX_INLINE_BYTES if varying.type == _INLINE else max(room, 0)
    out.fill({"supported": room >= 0 and (varying is None or varying.length <= most)})
    if counts := out.find("VkDescriptorSetVariableDescriptorCountLayoutSupport"):
        counts.fill({"max_variable_descriptor_count": most})


@command
def create_descriptor_pool(device: Device, info: Struct) -> DescriptorPool:
    return DescriptorPool(info.max_sets)


@command
def reset_descriptor_pool(device: Device, pool: DescriptorPool, flags: int) -> None:
    pool.free(list(pool.sets))


@command
def allocate_descriptor_sets(device: Device, info: Struct) -> Any:
    pool, layouts = info.descriptor_pool, info.set_layouts
    if len(pool.sets) + len(layouts) > pool.capacity:
        return Partly([None] * len(layouts), vk.ERROR_OUT_OF_POOL_MEMORY)
    extra = info.find("VkDescriptorSetVariableDescriptorCountAllocateInfo")
    lengths = (extra and extra.descriptor_counts) or [0] * len(layouts)
    sets = [DescriptorSet(*each) for each in zip(layouts, lengths, strict=True)]
    pool.sets.update(sets)
    return sets


@command
def free_descriptor_sets(
    device: Device, pool: DescriptorPool, sets: Sequence[DescriptorSet | None]
) -> None:
    pool.free(sets)


@command
def update_descriptor_sets(
    device: Device, writes: Sequence[Struct], copies: Sequence[Struct]
) -> None:
    for write in writes:
        type = write.descriptor_type
        if (
            block := write.find("VkWriteDescriptorSetInlineUniformBlock")
            if type == _INLINE
            else None
        ):
            sources = block.data
        elif type in _TEXEL_BUFFERS:
            sources = write.texel_buffer_view
        else:
            sources = write.buffer_info if type in _BUFFERS else write.image_info
        write.dst_set.write(write.dst_binding, write.dst_array_element, sources)
    for copy in copies:
        start = copy.src_binding, copy.src_array_element
        copy.dst_set.copy(
            copy.dst_binding, copy.dst_array_element, copy.src_set, start, copy.descriptor_count
        )


class _TemplateEntry(NamedTuple):
    dst_binding: int
    dst_array_element: int
    descriptor_count: int
    descriptor_type: int
    offset: int
    stride: int

    def sources(self, data: int) -> Sequence[Any]:
        start, type = data + self.offset, self.descriptor_type
        if type == _INLINE:
            return ctypes.string_at(start, self.descriptor_count)
        addresses = [start + index * self.stride for index in range(self.descriptor_count)]
        if type in _TEXEL_BUFFERS:
            return [OBJECTS[ctypes.c_uint64.from_address(each).value] for each in addresses]
        layout = element_type(
            "VkDescriptorBufferInfo" if type in _BUFFERS else "VkDescriptorImageInfo"
        )
        return [Struct(layout.from_address(each)) for each in addresses]


@command
def create_descriptor_update_template(device: Device, info: Struct) -> Wrapper:
    entries = info.descriptor_update_entries
    return Wrapper(
        [_TemplateEntry(*(getattr(e, name) for name in _TemplateEntry._fields)) for e in entries]
    )


@command
def update_descriptor_set_with_template(
    device: Device, set: DescriptorSet, template: Wrapper, data: int
) -> None:
    for entry in template.inner:
        set.write(entry.dst_binding, entry.dst_array_element, entry.sources(data))
