"""Layouts: where in a set each binding lies, what a new set starts with, and a pipeline's sets."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.resources.handles import Kind
from kazanpy.device.resources.sets import INLINE_UNIFORM_BLOCK, LAYOUT_BINDING, MAX_SETS, SET
from kazanpy.errors import LimitError
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.memory import ADDRESS, Record
from kazanpy.jit.language.ops import below
from kazanpy.jit.language.records import record
from kazanpy.shader.bindings import DESCRIPTOR
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.handles import Object
from kazanpy.vulkan.abi.native import Call
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.link import heap
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.registry import vk

MAX_SET_DESCRIPTORS = 1 << 20
MAX_INLINE_BYTES = 1 << 16

WITH_SAMPLER = (vk.DESCRIPTOR_TYPE_SAMPLER, vk.DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER)
DYNAMIC = (vk.DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, vk.DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC)

PRESET = record(place=np.int32, sampler=np.int32, inline_bytes=np.int32)
"""A descriptor that a set is made with: an immutable sampler, or else that of an inline block,
whose size is -1 if each set chooses it."""

SET_LAYOUT = record(
    set=SET,  # with the largest variable count
    presets=ADDRESS,
    preset_count=np.int32,
    length=np.int32,  # in descriptors, without those of a variable count
    variable_size=np.int32,  # bytes for each of those
)


PIPELINE_LAYOUT = record(sets=(ADDRESS, MAX_SETS))
"""A SET_LAYOUT or null for each. Only sets that come from no pool need it."""


class _Binding(NamedTuple):
    number: int
    type: int
    length: int
    varies: bool
    samplers: list[Any]


def _bindings(info: Struct) -> list[_Binding]:
    extra = info.find("VkDescriptorSetLayoutBindingFlagsCreateInfo")
    flags = (extra and extra.binding_flags) or [0] * info.binding_count
    return sorted(
        _Binding(
            each.binding,
            each.descriptor_type,
            each.descriptor_count,
            bool(bits & vk.DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT),
            each.immutable_samplers if each.descriptor_type in WITH_SAMPLER else [],
        )
        for each, bits in zip(info.bindings, flags, strict=True)
        if each.descriptor_count or bits & vk.DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT
    )


@cache
def _lasting(rows: tuple[tuple[int, ...], ...]) -> NDArray[Any]:
    """A set may be bound after its layout is destroyed. Programs have few distinct ones."""
    return heap.array(list(rows), LAYOUT_BINDING)


class SetLayout(Object):
    kind = Kind.DESCRIPTOR_SET_LAYOUT

    def __init__(self, info: Struct) -> None:
        own, rows, presets = heap.zeros((), SET_LAYOUT), [], []
        length = offsets = 0
        for number, type, count, varies, samplers in _bindings(info):
            first_offset = offsets if type in DYNAMIC else -1
            rows.append((number, type, count, length, first_offset, varies, bool(samplers)))
            presets += [(length + i, each.index, 0) for i, each in enumerate(samplers)]
            size = 1 if type == INLINE_UNIFORM_BLOCK else DESCRIPTOR.itemsize
            if type == INLINE_UNIFORM_BLOCK:
                presets.append((length, 0, -1 if varies else count))
                length += 1
            if varies:
                own["variable_size"], own["set"]["variable_count"] = size, min(count, 1 << 26)
            else:
                length += -(-count * size // DESCRIPTOR.itemsize)
            offsets += count * (type in DYNAMIC)
        if length >> 26:
            raise LimitError(f"a set can have at most {MAX_SET_DESCRIPTORS:,} descriptors.")
        self._presets, set = heap.array(presets, PRESET), own["set"]
        set["bindings"], set["binding_count"] = _lasting(tuple(rows)).ctypes.data, len(rows)
        set["dynamic_count"], own["length"] = offsets, length
        own["presets"], own["preset_count"] = self._presets.ctypes.data, len(presets)
        self.record, self.rows = own, _lasting(tuple(rows))
        self.publish(own)


class PipelineLayout(Object):
    """Shaders find their resources by set and binding, so pipelines need nothing of it."""

    kind = Kind.PIPELINE_LAYOUT

    def __init__(self, sets: list[SetLayout | None]) -> None:
        self.sets, own = sets, heap.zeros((), PIPELINE_LAYOUT)
        for number, each in enumerate(sets[:MAX_SETS]):
            own["sets"][number] = each.record.ctypes.data if each else 0
        self.publish(own)


def set_layout_of(call: Call, handle: Value, number: Value) -> Record:
    """From a pipeline layout."""
    sets, message = (
        call.resolve(handle, Kind.PIPELINE_LAYOUT, PIPELINE_LAYOUT).sets,
        "the layout has no set {:u}.",
    )
    call.require(below(number, MAX_SETS), message, number)
    call.require(~sets[number].is_null, message, number)
    return Record(sets[number], SET_LAYOUT)


@command
def create_pipeline_layout(device: Device, info: Struct) -> PipelineLayout:
    return PipelineLayout(info.set_layouts)


@command
def create_descriptor_set_layout(device: Device, info: Struct) -> SetLayout:
    return SetLayout(info)


def _mutates_to(info: Struct, types: tuple[int, ...]) -> bool:
    mutable = info.find("VkMutableDescriptorTypeCreateInfoEXT")
    lists = mutable.mutable_descriptor_type_lists if mutable else []
    return any(type in types for each in lists for type in each.descriptor_types)


@command
def get_descriptor_set_layout_support(device: Device, info: Struct, out: Struct) -> None:
    bindings = _bindings(info)
    counts = [1 if b.type == INLINE_UNIFORM_BLOCK else b.length for b in bindings if not b.varies]
    left, most = MAX_SET_DESCRIPTORS - sum(counts), 0
    varying = next((each for each in bindings if each.varies), None)
    if varying:
        most = MAX_INLINE_BYTES if varying.type == INLINE_UNIFORM_BLOCK else max(left, 0)
    fits = left >= 0 and (varying is None or varying.length <= most)
    out.fill({"supported": fits and not _mutates_to(info, (*DYNAMIC, INLINE_UNIFORM_BLOCK))})
    if support := out.find("VkDescriptorSetVariableDescriptorCountLayoutSupport"):
        support.fill({"max_variable_descriptor_count": most})
