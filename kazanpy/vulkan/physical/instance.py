"""The instance, what its one physical device says of itself, and the making of a device."""

import ctypes
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from kazanpy.vulkan.abi.entry import command, commands
from kazanpy.vulkan.abi.handles import Instance, Status
from kazanpy.vulkan.abi.structs import Struct, members, write_array
from kazanpy.vulkan.extensions.ext_memory_budget import fill_budget
from kazanpy.vulkan.extensions.khr_global_priority import PRIORITIES
from kazanpy.vulkan.objects.devices import QUEUE_COUNT, Device
from kazanpy.vulkan.objects.external import OPAQUE_FD, memory_properties
from kazanpy.vulkan.objects.memory import heap_size
from kazanpy.vulkan.objects.payloads import Sort
from kazanpy.vulkan.objects.synchronization import semaphore_sort
from kazanpy.vulkan.physical import settings
from kazanpy.vulkan.physical.offered import DEVICE_EXTENSIONS, FEATURES, INSTANCE_EXTENSIONS
from kazanpy.vulkan.physical.properties import API_VERSION, properties, version_number
from kazanpy.vulkan.registry import STRUCTS, Declaration, vk

_HEADER = ("sType", "pNext")


_FOR_WGPU = 1
"""An instance's flag. wgpu hides a device whose conformance version is 0, and wgpu-py ignores the
variable that allows one. So it is offered Vulkan 1.1, which has no such property, and the rest as
extensions."""
_ASKED_SHIFT = 8
"""Above the flags is the minor number of the version that the program asked for."""


def _version(physical: Instance) -> int:
    return version_number(1, 1) if physical.flags & _FOR_WGPU else API_VERSION


def _extensions(physical: Instance) -> dict[str, int]:
    hidden = "VK_KHR_driver_properties" if physical.flags & _FOR_WGPU else ""
    return {name: version for name, version in DEVICE_EXTENSIONS.items() if name != hidden}


def _require(kind: str, wanted: Iterable[str], offered: Iterable[str]) -> None:
    if missing := sorted(set(wanted).difference(offered)):
        raise Status(
            getattr(vk, f"ERROR_{kind.upper()}_NOT_PRESENT"),
            f"kazanpy does not have the {kind}{'s' * (len(missing) > 1)} {', '.join(missing)}. "
            "`kazanpy run -- vulkaninfo` lists what it has.",
        )


def _enumerate(out: Struct, array: Declaration, values: Sequence[Any]) -> None:
    """The program gives either no array, to learn the count, or room for some."""
    if address := getattr(out.raw, array.name):
        values = values[: getattr(out.raw, array.length)]
        if values:
            write_array(array.base, address, values)
    setattr(out.raw, array.length, len(values))


def _answer(out: Struct, values: Mapping[str, Any]) -> None:
    """Sets every member, here and in the structs within, to the value of its name or to 0."""
    counts = {member.length for member in members(out.kind).values()}
    for name, member in members(out.kind).items():
        if member.name in _HEADER or member.name in counts:
            continue
        if member.length:
            _enumerate(out, member, values.get(member.name, []))
        elif member.base in STRUCTS:
            _answer(getattr(out, name), values.get(member.name, values))
        elif member.name in values:
            out.fill({name: values[member.name]})
        else:
            field = getattr(type(out.raw), member.name)
            ctypes.memset(ctypes.addressof(out.raw) + field.offset, 0, field.size)


def _listed(extensions: Mapping[str, int], layer: str | None) -> list[dict[str, Any]]:
    if layer:
        raise Status(vk.ERROR_LAYER_NOT_PRESENT)
    return [{"extension_name": name, "spec_version": each} for name, each in extensions.items()]


@command
def enumerate_instance_version() -> int:
    return API_VERSION


@command
def enumerate_instance_extension_properties(layer: str | None) -> list[dict[str, Any]]:
    return _listed(INSTANCE_EXTENSIONS, layer)


@command
def enumerate_device_extension_properties(
    physical: Instance, layer: str | None
) -> list[dict[str, Any]]:
    return _listed(_extensions(physical), layer)


@commands(
    "vkEnumerateInstanceLayerProperties",
    "vkEnumerateDeviceLayerProperties",
    "vkGetPhysicalDeviceToolProperties",
    "vkGetPhysicalDeviceSparseImageFormatProperties",
    "vkGetPhysicalDeviceSparseImageFormatProperties2",
)
def enumerate_nothing(*question: object) -> list[Any]:
    """The driver has no layers, tools or sparse formats."""
    return []


@command
def create_instance(info: Struct) -> int:
    _require("extension", info.enabled_extension_names, INSTANCE_EXTENSIONS)
    settings.follow_program()
    is_wgpu = info.application_info and info.application_info.engine_name == "wgpu-hal"
    asked = info.application_info.api_version >> 12 & 1023 if info.application_info else 0
    flags = _FOR_WGPU if not settings.conformance_version() and is_wgpu else 0
    return Instance.create(flags | asked << _ASKED_SHIFT)


@command
def enumerate_physical_devices(instance: Instance) -> list[int]:
    return [instance.physical_device]


@command
def enumerate_physical_device_groups(instance: Instance) -> list[dict[str, Any]]:
    members = {"physical_device_count": 1, "physical_devices": [instance.physical_device]}
    return [members | {"subset_allocation": False}]


@commands("vkGetPhysicalDeviceFeatures", "vkGetPhysicalDeviceFeatures2")
def get_features(physical: Instance, out: Struct) -> None:
    for each in (out, *out.chain()):
        if "Features" in each.kind:
            _answer(each, dict.fromkeys(FEATURES, True))


@commands("vkGetPhysicalDeviceProperties", "vkGetPhysicalDeviceProperties2")
def get_properties(physical: Instance, out: Struct) -> None:
    values = {**properties(), "apiVersion": _version(physical), **settings.conformance_version()}
    for each in (out, *out.chain()):
        if "Properties" in each.kind:
            _answer(each, values)


@command
def get_physical_device_external_buffer_properties(
    physical: Instance, info: Struct, out: Struct
) -> None:
    out.external_memory_properties.fill(memory_properties(info.handle_type))


@commands(
    "vkGetPhysicalDeviceExternalFenceProperties", "vkGetPhysicalDeviceExternalSemaphoreProperties"
)
def get_external_properties(physical: Instance, info: Struct, out: Struct) -> None:
    both = vk.EXTERNAL_FENCE_FEATURE_EXPORTABLE_BIT | vk.EXTERNAL_FENCE_FEATURE_IMPORTABLE_BIT
    sort = Sort.FENCE if "Fence" in info.kind else semaphore_sort(info)
    type = info.handle_type
    values = dict.fromkeys(("exportFromImportedHandleTypes", "compatibleHandleTypes"), type)
    values |= dict.fromkeys(("externalFenceFeatures", "externalSemaphoreFeatures"), both)
    _answer(out, values if type in (OPAQUE_FD, sort.sync_fd) else {})


@command
def get_physical_device_queue_family_properties(physical: Instance) -> list[dict[str, Any]]:
    family = {
        "queue_flags": vk.QUEUE_GRAPHICS_BIT | vk.QUEUE_COMPUTE_BIT | vk.QUEUE_TRANSFER_BIT,
        "queue_count": QUEUE_COUNT,
        "timestamp_valid_bits": 64,
        "min_image_transfer_granularity": {"width": 1, "height": 1, "depth": 1},
    }
    return [family]


@command
def get_physical_device_queue_family_properties2(physical: Instance) -> list[Any]:
    def describe(out: Struct) -> None:
        out.queue_family_properties.fill(*get_physical_device_queue_family_properties(physical))
        if priorities := out.find("VkQueueFamilyGlobalPriorityProperties"):
            priorities.fill({"priority_count": len(PRIORITIES), "priorities": PRIORITIES})
        if ownership := out.find("VkQueueFamilyOwnershipTransferPropertiesKHR"):
            ownership.fill({"optimal_image_transfer_to_queue_families": 1})  # which is all of them

    return [describe]


@command
def get_physical_device_memory_properties(physical: Instance, out: Struct) -> None:
    qualities = ("DEVICE_LOCAL", "HOST_VISIBLE", "HOST_COHERENT", "HOST_CACHED")
    flags = sum(getattr(vk, f"MEMORY_PROPERTY_{each}_BIT") for each in qualities)
    out.fill(
        {
            "memory_type_count": 1,
            "memory_types": [{"property_flags": flags, "heap_index": 0}],
            "memory_heap_count": 1,
            "memory_heaps": [{"size": heap_size(), "flags": vk.MEMORY_HEAP_DEVICE_LOCAL_BIT}],
        }
    )


@command
def get_physical_device_memory_properties2(physical: Instance, out: Struct) -> None:
    get_physical_device_memory_properties(physical, out.memory_properties)
    if budget := out.find("VkPhysicalDeviceMemoryBudgetPropertiesEXT"):
        fill_budget(budget)


def _enabled(features: Struct) -> Iterator[str]:
    for name, member in members(features.kind).items():
        if member.base in STRUCTS:
            yield from _enabled(getattr(features, name))
        elif member.name not in _HEADER and getattr(features, name):
            yield member.name


@command
def create_device(physical: Instance, info: Struct) -> Device:
    _require("extension", info.enabled_extension_names, _extensions(physical))
    asked = [each for each in (info.enabled_features, *info.chain()) if each]
    wanted = [name for each in asked if "Features" in each.kind for name in _enabled(each)]
    _require("feature", wanted, FEATURES)
    for queues in info.queue_create_infos:
        if queues.queue_family_index or queues.queue_count > QUEUE_COUNT or queues.flags:
            raise Status(
                vk.ERROR_INITIALIZATION_FAILED,
                f"kazanpy has only queue family 0, of {QUEUE_COUNT} unprotected queues.",
            )
        priority = queues.find("VkDeviceQueueGlobalPriorityCreateInfo")
        if priority and priority.global_priority not in PRIORITIES:
            message = f"{priority.global_priority} is no VkQueueGlobalPriority."
            raise Status(vk.ERROR_INITIALIZATION_FAILED, message)
    settings.follow_program()
    return Device(info.enabled_extension_names, physical.flags >> _ASKED_SHIFT)
