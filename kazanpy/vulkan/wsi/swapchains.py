"""Swapchains. `presenting` has what they do in every frame."""

import os
import time

import numpy as np

from kazanpy.device.resources.handles import Kind
from kazanpy.vulkan.abi.handles import Object, Status
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.link import heap
from kazanpy.vulkan.link.caller import caller
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.images import Image, format_of
from kazanpy.vulkan.objects.memory import Memory
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.wsi import surfaces
from kazanpy.vulkan.wsi.presenting import IMAGE, SWAPCHAIN

_NAP = 0.001


class Swapchain(Object):
    kind = Kind.SWAPCHAIN

    def __init__(self, device: Device, info: Struct) -> None:
        self._device = device
        self._surface: surfaces.Surface = info.surface
        size, format = (
            (info.image_extent.width, info.image_extent.height),
            format_of(info.image_format),
        )
        self.images = [Image(format, (*size, 1)) for _ in range(info.min_image_count)]
        self.memories = [Memory(image.size) for image in self.images]
        for image, memory in zip(self.images, self.memories, strict=True):
            image.bind(memory, 0)
        rows = [(each.data.ctypes.data, order, 0) for order, each in enumerate(self.memories, 1)]
        self._rows = heap.array(rows, IMAGE)
        self._ring = heap.zeros(1 << len(rows).bit_length(), np.int32)
        self.record = own = heap.zeros((), SWAPCHAIN)
        own["connection"], own["device"] = caller().connection, device.address
        own["presented"]["indices"] = self._ring.ctypes.data
        own["presented"]["mask"] = len(self._ring) - 1
        own["width"], own["height"] = size
        own["images"], own["image_count"], own["last_freed"] = (
            self._rows.ctypes.data,
            len(rows),
            len(rows),
        )
        if window := self._surface.window:
            own["window"], own["is_rgba"] = window.record(), format.name.startswith("R")
            if (
                info.composite_alpha == vk.COMPOSITE_ALPHA_OPAQUE_BIT_KHR
                and self._surface.has_alpha()
            ):
                own["alpha"] = 0xFF000000
            if own["is_rgba"] or own["alpha"]:
                self._converted = Memory(self.images[0].size)
                own["converted"] = self._converted.data.ctypes.data
        if error := caller().call("start_showing", own.ctypes.data, may_wait=True):
            message = f"a swapchain needs a thread ({os.strerror(error)})."
            raise Status(vk.ERROR_OUT_OF_HOST_MEMORY, message)
        self.publish(own)

    def destroy(self) -> None:
        """No fence tells a program when an image is shown, and it may close its connection next."""
        while self.record["queued"] and not self._device.record["lost"]:
            time.sleep(_NAP)
        caller().call("stop_showing", self.record.ctypes.data, may_wait=True)
        if self._surface.swapchain is self:
            self._surface.swapchain = None
        for image in self.images:
            image.destroy()
        super().destroy()
