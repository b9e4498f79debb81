"""Presents five frames through the loader, and prints the last one's colour as RGB bytes.

python presenting.py Xlib|Xcb|Headless [DISPLAY]
"""

import ctypes
import sys

from kazanpy.vulkan.registry import vk
from tests.vulkan import entry_points, screens
from tests.vulkan.entry_points import call, device_info, get, listed, make

SIZE = {"width": 40, "height": 30}
loader = ctypes.CDLL("libvulkan.so.1")
entry_points.address_of = lambda name: ctypes.cast(loader[name], ctypes.c_void_p).value


def make_surface(kind, display=None):
    suffix, link = "EXT", {}
    if display:
        window = screens.Window(screens.Screen(display, None), *SIZE.values())
        suffix, link = "KHR", {"window": window.id}
        if kind == "Xlib":
            link["dpy"] = window.display
        else:
            link["connection"] = window.connection
    info = make(
        "VkInstanceCreateInfo",
        pApplicationInfo=make("VkApplicationInfo", apiVersion=1 << 22 | 3 << 12),
        ppEnabledExtensionNames=["VK_KHR_surface", f"VK_{suffix}_{kind.lower()}_surface"],
    )
    instance = get("vkCreateInstance", info, None)
    info = make(f"Vk{kind}SurfaceCreateInfo{suffix}", **link)
    return instance, get(f"vkCreate{kind}Surface{suffix}", instance, info, None)


def record_clear(commands, image, colour):
    whole = make("VkImageSubresourceRange", aspectMask=1, levelCount=1, layerCount=1)

    def change_layout(old, new):
        barrier = make(
            "VkImageMemoryBarrier",
            image=image,
            subresourceRange=whole,
            oldLayout=old,
            newLayout=new,
        )
        stages = vk.PIPELINE_STAGE_ALL_COMMANDS_BIT
        call("vkCmdPipelineBarrier", commands, stages, stages, 0, 0, None, 0, None, 1, barrier)

    call("vkBeginCommandBuffer", commands, make("VkCommandBufferBeginInfo"))
    change_layout(vk.IMAGE_LAYOUT_UNDEFINED, vk.IMAGE_LAYOUT_GENERAL)
    value = (ctypes.c_float * 4)(*(each / 255 for each in colour), 1)
    call("vkCmdClearColorImage", commands, image, vk.IMAGE_LAYOUT_GENERAL, value, 1, whole)
    change_layout(vk.IMAGE_LAYOUT_GENERAL, vk.IMAGE_LAYOUT_PRESENT_SRC_KHR)
    assert not call("vkEndCommandBuffer", commands)


def main(*where):
    instance, surface = make_surface(*where)
    [physical] = listed("vkEnumeratePhysicalDevices", instance)
    assert get("vkGetPhysicalDeviceSurfaceSupportKHR", physical, 0, surface, into="uint32_t")
    info = device_info(ppEnabledExtensionNames=["VK_KHR_swapchain"])
    device = get("vkCreateDevice", physical, info, None)
    queue, made = get("vkGetDeviceQueue", device, 0, 0), []

    def create(kind, suffix="", **members):
        info = make(f"Vk{kind}CreateInfo{suffix}", **members)
        made.append((kind + suffix, get(f"vkCreate{kind}{suffix}", device, info, None)))
        return made[-1][1]

    swapchain = create(
        "Swapchain",
        "KHR",
        surface=surface,
        minImageCount=2,
        imageFormat=vk.FORMAT_B8G8R8A8_UNORM,
        imageExtent=make("VkExtent2D", **SIZE),
        imageArrayLayers=1,
        imageUsage=vk.IMAGE_USAGE_TRANSFER_DST_BIT,
        preTransform=vk.SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
        compositeAlpha=vk.COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
        presentMode=vk.PRESENT_MODE_FIFO_KHR,
    )
    images, pool = listed("vkGetSwapchainImagesKHR", device, swapchain), create("CommandPool")
    for frame in range(5):
        acquired, drawn = create("Semaphore"), create("Semaphore")
        index = get(
            "vkAcquireNextImageKHR", device, swapchain, 1 << 40, acquired, 0, into="uint32_t"
        )
        info = make("VkCommandBufferAllocateInfo", commandPool=pool, commandBufferCount=1)
        commands, colour = get("vkAllocateCommandBuffers", device, info), (50 * frame, 90, 10)
        record_clear(commands, images[index], colour)
        info = make(
            "VkSubmitInfo",
            pWaitSemaphores=[acquired],
            pWaitDstStageMask=[vk.PIPELINE_STAGE_ALL_COMMANDS_BIT],
            pCommandBuffers=[commands],
            pSignalSemaphores=[drawn],
        )
        assert not call("vkQueueSubmit", queue, 1, info, 0)
        shown = {"pSwapchains": [swapchain], "pImageIndices": [index], "pWaitSemaphores": [drawn]}
        assert not call("vkQueuePresentKHR", queue, make("VkPresentInfoKHR", **shown))
    assert not call("vkDeviceWaitIdle", device)
    for kind, handle in made:
        call(f"vkDestroy{kind}", device, handle, None)
    call("vkDestroyDevice", device, None)
    call("vkDestroySurfaceKHR", instance, surface, None)
    call("vkDestroyInstance", instance, None)
    print(*colour)


main(*sys.argv[1:])
