"""Pipeline layouts, by reflection, and the descriptor sets that fill them."""

from collections.abc import Sequence
from typing import Any

from benchmarks.vulkan.binding import VK, PeerError
from benchmarks.vulkan.device import Device
from benchmarks.vulkan.resources import Resources
from kazanpy.device.commands import Bindings, CombinedImageSampler, Descriptor
from kazanpy.device.resources import Buffer, BufferView, ImageView
from kazanpy.spirv.stage import Stage

WRITE_MEMBERS = {Buffer: "pBufferInfo", BufferView: "pTexelBufferView"}


class Layout:
    """Every binding and push constant is visible to all of the stages."""

    def __init__(self, device: Device, resources: Resources, stages: Sequence[Stage]) -> None:
        self._device, self._resources = device, resources
        self.stage_flags = sum(map(stage_flag, stages))
        self._slots = {(r.set, r.binding): r for stage in stages for r in stage.resources}
        self._set_layouts = [
            device.create("DescriptorSetLayout", pBindings=self._set_bindings(number))
            for number in range(1 + max((number for number, _ in self._slots), default=-1))
        ]
        self._sets: dict[tuple[object, ...], tuple[int, object]] = {}
        """Each with its descriptors, which are kept so that their ids are not reused."""
        self.push_size = 0
        if any(stage.push_constants for stage in stages):
            properties = device.vk.output("GetPhysicalDeviceProperties", device.physical)
            self.push_size = properties.limits.maxPushConstantsSize
        self.handle = device.create(
            "PipelineLayout",
            pSetLayouts=self._set_layouts,
            pPushConstantRanges=[(self.stage_flags, 0, self.push_size)] if self.push_size else [],
        )

    def _set_bindings(self, number: int) -> list[dict[str, Any]]:
        return [
            {
                "binding": slot.binding,
                "descriptorType": slot.kind,
                "descriptorCount": slot.count,
                "stageFlags": self.stage_flags,
            }
            for slot in self._slots.values()
            if slot.set == number
        ]

    def descriptor_sets(self, bindings: Bindings) -> list[int]:
        """Bindings that hold the very same descriptors for a set share it."""
        sets = []
        for number in range(len(self._set_layouts)):
            places = [place for place in self._slots if place[0] == number]
            held = [tuple(bindings.get(place, ())) for place in places]
            key = number, *(tuple(map(id, each)) for each in held)
            if key not in self._sets:
                self._sets[key] = self._descriptor_set(number, bindings), held
            sets.append(self._sets[key][0])
        return sets

    def _descriptor_set(self, number: int, bindings: Bindings) -> int:
        device = self._device
        sizes = [(slot.kind, slot.count) for slot in self._slots.values()]
        pool = device.create("DescriptorPool", maxSets=1, pPoolSizes=sizes)
        info = {"descriptorPool": pool, "pSetLayouts": [self._set_layouts[number]]}
        handle: int = device.vk.output("AllocateDescriptorSets", device.handle, info)
        writes = []
        for place, slot in self._slots.items():
            if slot.set != number:
                continue
            given = [each for each in bindings.get(place, ())[: slot.count] if each is not None]
            if len(given) != slot.count:
                raise PeerError(
                    f"set {slot.set}, binding {slot.binding} needs {slot.count} descriptors and "
                    f"has {len(given)}. Vulkan does not allow gaps."
                )
            member = WRITE_MEMBERS.get(type(given[0]), "pImageInfo")
            write = {"dstSet": handle, "dstBinding": slot.binding}
            writes.append(
                {**write, "descriptorType": slot.kind, member: list(map(self._info, given))}
            )
        if writes:
            device.vk.UpdateDescriptorSets(device.handle, len(writes), writes, 0, None)
        return handle

    def _info(self, descriptor: Descriptor) -> Any:
        resources = self._resources
        match descriptor:
            case Buffer():
                return {"buffer": resources.buffer(descriptor), "range": VK.WHOLE_SIZE}
            case BufferView():
                return resources.buffer_view(descriptor)
            case ImageView():
                layout = VK.IMAGE_LAYOUT_GENERAL
                return {"imageView": resources.view(descriptor), "imageLayout": layout}
            case CombinedImageSampler(view, sampler):
                return self._info(view) | self._info(sampler)
            case _:
                return {"sampler": resources.sampler(descriptor)}


def stage_flag(stage: Stage) -> int:
    """Vulkan's stage bits are in the order of SPIR-V's execution models, vertex to compute."""
    return 1 << int(stage.model)
