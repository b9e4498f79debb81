"""Descriptor sets, their layouts and pools, and the ways to update them."""

import ctypes
import struct
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from kazanpy import device as core
from kazanpy.errors import UsageError
from kazanpy.spirv.resources import DescriptorKind as Kind
from kazanpy.vulkan.entry import WithResult, command
from kazanpy.vulkan.logical import Device
from kazanpy.vulkan.objects import OBJECTS, Object, Wrapper
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.set_contents import (
    DYNAMIC,
    NULL,
    SOURCES,
    Arrangement,
    Contents,
    Sampler,
    buffer_element,
    digest,
    with_sampler,
)
from kazanpy.vulkan.structs import Struct

MAX_SET_DESCRIPTORS = 1 << 20
MAX_INLINE_BYTES = 1 << 16

_INLINE = vk.DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK
_WITH_SAMPLER = (Kind.SAMPLER, Kind.COMBINED_IMAGE_SAMPLER)

_WRITE = struct.Struct("16xQ4I3Q")
"""A VkWriteDescriptorSet."""
_MEMORY = memoryview((ctypes.c_uint8 * sys.maxsize).from_address(0)).cast("B")
"""The program's, by address. Updates are too many to make a Struct of each descriptor."""


class Binding(NamedTuple):
    type: int
    length: int
    """In descriptors; in bytes for an inline block."""
    samplers: Sequence[Sampler]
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
            samplers = each.immutable_samplers if has_samplers else []
            varies = bool(bits & vk.DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT)
            bindings[each.binding] = Binding(
                each.descriptor_type, each.descriptor_count, samplers, varies
            )
        self.bindings = {number: each for number, each in sorted(bindings.items()) if each.length}
        self._blanks: dict[int, tuple[Arrangement, dict[int, list[Any]]]] = {}

    def blank(self, varying_length: int) -> tuple[Arrangement, dict[int, list[Any]]]:
        """What a new set is a copy of."""
        if varying_length not in self._blanks:
            held: dict[int, list[Any]] = {}
            dynamic: list[int] = []
            places, end = {}, 0
            for number, binding in self.bindings.items():
                length = varying_length if binding.varies else binding.length
                preset = binding.samplers if binding.type == Kind.SAMPLER else ()
                empty = 0 if binding.type == _INLINE else NULL
                held[number] = [each.element for each in preset] or [empty] * length
                places[number] = range(end, end := end + (1 if binding.type == _INLINE else length))
                dynamic += places[number] if binding.type in DYNAMIC else ()
            offsets = {place: number for number, place in enumerate(dynamic)}
            shape = digest(repr(places), *dynamic)
            self._blanks[varying_length] = Arrangement(places, offsets, shape), held
        return self._blanks[varying_length]


class DescriptorSet(Object):
    def __init__(self, layout: SetLayout, varying_length: int) -> None:
        self.layout = layout.bindings
        self._arrangement, blank = layout.blank(varying_length)
        self._held = {number: each.copy() for number, each in blank.items()}
        """Elements, or the bytes of an inline block."""
        self._contents: Contents | None = None

    def _places(self, binding: int, element: int, count: int) -> list[tuple[int, int]]:
        """An update that runs past the end of a binding goes on in the next."""
        if count == 1 and element < len(self._held.get(binding, ())):
            return [(binding, element)]
        places: list[tuple[int, int]] = []
        for number, held in self._held.items():
            if number >= binding:
                indices = range(element, len(held))[: count - len(places)]
                places += [(number, index) for index in indices]
                element = max(element - len(held), 0)
        if len(places) < count:
            raise UsageError(f"an update of binding {binding} runs past the end of its set.")
        return places

    def write(
        self, binding: int, element: int, count: int, type: int, data: int, stride: int
    ) -> None:
        """From the structs, handles or bytes at an address."""
        self._contents = None
        for number, index in self._places(binding, element, count):
            own_type, _, samplers, _ = self.layout[number]
            if own_type != type:
                raise UsageError(
                    f"binding {number} has descriptors of type {own_type}, not {type}."
                )
            if type == _INLINE:
                self._held[number][index], data = _MEMORY[data], data + 1
                continue
            _, layout, make = SOURCES[type]
            fixed = samplers[index] if samplers else None
            self._held[number][index] = make(fixed, *layout.unpack_from(_MEMORY, data))
            data += stride

    def copy(
        self,
        binding: int,
        element: int,
        source: "DescriptorSet",
        start: tuple[int, int],
        count: int,
    ) -> None:
        self._contents = None
        places = zip(
            self._places(binding, element, count), source._places(*start, count), strict=True
        )
        for (number, index), (from_number, from_index) in places:
            held, (type, _, fixed, _) = source._held[from_number][from_index], self.layout[number]
            if fixed:
                held = (
                    fixed[index].element
                    if type == Kind.SAMPLER
                    else with_sampler(held, fixed[index])
                )
            self._held[number][index] = held

    def contents(self) -> Contents:
        if self._contents is None:
            elements: list[Any] = []
            for number, held in self._held.items():
                inline = self.layout[number].type == _INLINE
                elements += [buffer_element(core.Buffer(bytes(held)))] if inline else held
            self._contents = Contents(self._arrangement, elements)
        return self._contents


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
        return WithResult([None] * len(layouts), vk.ERROR_OUT_OF_POOL_MEMORY)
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
        set, binding, element, count, type, *sources = _WRITE.unpack(write.raw)
        if type == _INLINE:
            block = write.find("VkWriteDescriptorSetInlineUniformBlock")
            data, stride = block and block.raw.pData, 1
        else:
            member, layout, _ = SOURCES[type]
            data, stride = sources[member], layout.size
        if not data:
            raise UsageError(f"a write to binding {binding} has no descriptors.")
        OBJECTS[set].write(binding, element, count, type, data, stride)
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
    for binding, element, count, type, offset, stride in template.inner:
        set.write(binding, element, count, type, data + offset, stride)
