"""Swapchains. An image is free again as soon as a queue has copied it to the surface."""

from collections import deque
from contextlib import suppress
from functools import partial

import numpy as np

from kazanpy.vulkan import surfaces
from kazanpy.vulkan.entry import command, report
from kazanpy.vulkan.logical import Device, Queue, Work
from kazanpy.vulkan.memory import Image, Memory, format_of
from kazanpy.vulkan.objects import Object, Status
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.structs import Struct, write_array
from kazanpy.vulkan.synchronization import Signal


class Swapchain(Object):
    def __init__(self, device: Device, info: Struct) -> None:
        self._device = device
        self._surface: surfaces.Surface = info.surface
        self._size = info.image_extent.width, info.image_extent.height
        format = format_of(info.image_format)
        self._is_bgra = format.name.startswith("B")
        opaque = info.composite_alpha == vk.COMPOSITE_ALPHA_OPAQUE_BIT_KHR
        self._drops_alpha = opaque and self._surface.has_alpha()
        self.images = [Image(format, (*self._size, 1)) for _ in range(info.min_image_count)]
        self.memories = [Memory(image.size) for image in self.images]
        for image, memory in zip(self.images, self.memories, strict=True):
            image.bind(memory, 0)
        self._free: deque[int] = deque(range(len(self.images)))
        self._queued: set[int] = set()

    def fits(self) -> bool:
        return self._surface.size() in (None, self._size)

    def acquire(self, nanoseconds: int) -> int:
        if self._surface.swapchain is not self or not self.fits():
            raise Status(vk.ERROR_OUT_OF_DATE_KHR)
        with self._device.changed:
            if self._device.wait(lambda: self._free, nanoseconds) == vk.TIMEOUT:
                raise Status(vk.TIMEOUT if nanoseconds else vk.NOT_READY)
            return self._free.popleft()

    def presentation(self, index: int) -> Work:
        self._device.change(lambda: self._queued.add(index))
        return partial(self._present, index)

    def _present(self, index: int, device: Device) -> None:
        pixels = self.images[index].image.texels()
        if not self._is_bgra:
            pixels = pixels[..., [2, 1, 0, 3]]
        if self._drops_alpha:
            pixels = pixels | np.array([0, 0, 0, 255], np.uint8)
        with suppress(Status):  # the window has gone, which the next acquire or present reports
            self._surface.show(pixels)
        with device.changed:
            self._queued.discard(index)
            self._free.append(index)
            device.changed.notify_all()

    def destroy(self) -> None:
        """No fence tells a program when presenting ends, and it may close its connection next."""
        device = self._device
        with device.changed:
            device.changed.wait_for(lambda: device.lost or not self._queued)
        if self._surface.swapchain is self:
            self._surface.swapchain = None
        for image in self.images:
            image.destroy()
        super().destroy()


@command
def create_swapchain_khr(device: Device, info: Struct) -> Swapchain:
    surface = info.surface
    if surface.swapchain not in (None, info.old_swapchain):
        raise Status(
            vk.ERROR_NATIVE_WINDOW_IN_USE_KHR,
            "the surface has a swapchain. Destroy that, or pass it as oldSwapchain.",
        )
    surface.swapchain = None  # retired even if this fails
    if not surface.is_usable():
        raise Status(
            vk.ERROR_INITIALIZATION_FAILED,
            "the window needs a visual with 8 bits a channel, at a depth of 24 or 32.",
        )
    if info.image_format not in surfaces.FORMATS:
        names = ", ".join(format_of(each).name for each in surfaces.FORMATS)
        raise Status(
            vk.ERROR_INITIALIZATION_FAILED,
            f"a swapchain cannot have VkFormat {info.image_format}. Use one of {names}.",
        )
    surface.swapchain = swapchain = Swapchain(device, info)
    return swapchain


@command
def get_swapchain_images_khr(device: Device, swapchain: Swapchain) -> list[Image]:
    return swapchain.images


@command
def acquire_next_image_khr(
    device: Device,
    swapchain: Swapchain,
    timeout: int,
    semaphore: Signal | None,
    fence: Signal | None,
) -> int:
    index = swapchain.acquire(timeout)
    for signal in filter(None, (semaphore, fence)):
        signal.signal(device)
    return index


@command
def acquire_next_image2_khr(device: Device, info: Struct) -> int:
    return acquire_next_image_khr(device, info.swapchain, info.timeout, info.semaphore, info.fence)


def _outlook(swapchain: Swapchain) -> int:
    try:
        return vk.SUCCESS if swapchain.fits() else vk.SUBOPTIMAL_KHR
    except Status as error:
        return report("vkQueuePresentKHR", error)


@command
def queue_present_khr(queue: Queue, info: Struct) -> int:
    """The semaphores are waited for and the images given back, whatever the results."""
    swapchains = info.swapchains
    results = [_outlook(each) for each in swapchains]
    shown = map(Swapchain.presentation, swapchains, info.image_indices)
    queue.put([*(semaphore.consume for semaphore in info.wait_semaphores), *shown])
    if info.raw.pResults:
        write_array("VkResult", info.raw.pResults, results)
    return min(results) if min(results) < 0 else max(results)
