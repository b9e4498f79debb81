import ctypes

import pytest

from kazanpy.vulkan.registry import vk
from tests.vulkan.entry_points import Session, address_of, call, get, listed, make
from tests.vulkan.test_swapchains import FOREVER, Chain, surface_on

MOMENT = 10_000_000


@pytest.fixture
def session(request):
    with Session() as session:
        [mark] = request.node.iter_markers("extensions")
        assert session.extensions() >= set(mark.args)
        yield session


@pytest.fixture
def chain(session):
    """Both of its images are acquired."""
    chain = Chain(session, surface_on(session), (5, 3))
    chain.acquire(), chain.acquire()
    yield chain
    call("vkDestroySwapchainKHR", session.device, chain.handle, None)


def present(chain, index, extension, *semaphores):
    members = {"pSwapchains": [chain.handle], "pImageIndices": [index], "pNext": extension}
    info = make("VkPresentInfoKHR", pWaitSemaphores=list(semaphores), **members)
    assert call("vkQueuePresentKHR", chain.session.queue, info) == vk.SUCCESS


def signal(session, semaphore):
    other_queue = get("vkGetDeviceQueue", session.device, 0, 1)
    call("vkQueueSubmit", other_queue, 1, make("VkSubmitInfo", pSignalSemaphores=[semaphore]), 0)


@pytest.mark.extensions("VK_KHR_swapchain_maintenance1", "VK_EXT_swapchain_maintenance1")
def test_a_released_image_can_be_acquired_again(session, chain):
    info = make("VkReleaseSwapchainImagesInfoKHR", swapchain=chain.handle, pImageIndices=[1])
    assert address_of("vkReleaseSwapchainImagesEXT") == address_of("vkReleaseSwapchainImagesKHR")
    assert call("vkReleaseSwapchainImagesKHR", session.device, info) == vk.SUCCESS
    assert chain.acquire(0) == (vk.SUCCESS, 1)
    assert chain.acquire(0)[0] == vk.NOT_READY


@pytest.mark.extensions("VK_KHR_swapchain_maintenance1")
def test_a_presentations_fence_follows_its_semaphores(session, chain):
    semaphore, fence = session.create("Semaphore"), ctypes.c_uint64(session.create("Fence"))
    present(chain, 0, make("VkSwapchainPresentFenceInfoKHR", pFences=[fence.value]), semaphore)
    early = call("vkWaitForFences", session.device, 1, fence, True, MOMENT)
    signal(session, semaphore)
    assert call("vkWaitForFences", session.device, 1, fence, True, FOREVER) == vk.SUCCESS
    assert early == vk.TIMEOUT


@pytest.mark.extensions("VK_KHR_present_id", "VK_KHR_present_wait")
def test_a_wait_ends_when_its_presentation_or_a_later_one_is_shown(session, chain):
    def wait(id, timeout):
        return call("vkWaitForPresentKHR", session.device, chain.handle, id, timeout)

    semaphore, id = session.create("Semaphore"), 1 << 63
    present(chain, 0, make("VkPresentIdKHR", pPresentIds=[id]), semaphore)
    present(chain, 1, make("VkPresentIdKHR", swapchainCount=1))
    early = wait(1, MOMENT)
    signal(session, semaphore)
    assert [early, wait(1, FOREVER)] == [vk.TIMEOUT, vk.SUCCESS]
    session.wait()
    assert [wait(id, 0), wait(id + 1, 0)] == [vk.SUCCESS, vk.TIMEOUT]


@pytest.mark.extensions("VK_KHR_incremental_present", "VK_EXT_hdr_metadata")
def test_an_image_with_hints_is_presented(session, chain, capfd):
    metadata = make("VkHdrMetadataEXT", maxLuminance=1000)
    call("vkSetHdrMetadataEXT", session.device, 1, ctypes.c_uint64(chain.handle), metadata)
    changed = make("VkRectLayerKHR", extent=make("VkExtent2D", width=1, height=1))
    region = make("VkPresentRegionKHR", pRectangles=[changed])
    present(chain, 1, make("VkPresentRegionsKHR", pRegions=[region]))
    assert chain.acquire() == (vk.SUCCESS, 1)
    assert not capfd.readouterr().err


@pytest.mark.extensions(
    "VK_KHR_surface_maintenance1",
    "VK_EXT_surface_maintenance1",
    "VK_KHR_surface_protected_capabilities",
    "VK_EXT_swapchain_colorspace",
)
def test_what_a_surface_can_do_in_one_mode(session):
    surface, first = surface_on(session), ctypes.c_int32(99)
    modes = listed(
        "vkGetPhysicalDeviceSurfacePresentModesKHR", session.physical, surface, of="int32_t"
    )
    protection = make("VkSurfaceProtectedCapabilitiesKHR", supportsProtected=1)
    scaling = make(
        "VkSurfacePresentScalingCapabilitiesKHR", supportedPresentScaling=7, pNext=protection
    )
    compatible = make("VkSurfacePresentModeCompatibilityKHR", pNext=scaling)
    mode = make("VkSurfacePresentModeKHR", presentMode=modes[-1])
    info = make("VkPhysicalDeviceSurfaceInfo2KHR", surface=surface, pNext=mode)
    out = make("VkSurfaceCapabilities2KHR", pNext=compatible)
    call("vkGetPhysicalDeviceSurfaceCapabilities2KHR", session.physical, info, out)
    assert compatible.presentModeCount == len(modes)
    assert not protection.supportsProtected and not scaling.supportedPresentScaling
    assert bytes(scaling.maxScaledImageExtent) == bytes(out.surfaceCapabilities.maxImageExtent)
    compatible.presentModeCount, compatible.pPresentModes = 1, ctypes.addressof(first)
    call("vkGetPhysicalDeviceSurfaceCapabilities2KHR", session.physical, info, out)
    assert (compatible.presentModeCount, first.value) == (1, modes[-1])


@pytest.mark.extensions("VK_KHR_swapchain_mutable_format")
def test_a_mutable_swapchains_image_has_a_view_of_another_format(session):
    formats = [vk.FORMAT_B8G8R8A8_UNORM, vk.FORMAT_B8G8R8A8_SRGB]
    swapchain = session.create(
        "SwapchainKHR",
        pNext=make("VkImageFormatListCreateInfo", pViewFormats=formats),
        flags=vk.SWAPCHAIN_CREATE_MUTABLE_FORMAT_BIT_KHR,
        surface=surface_on(session),
        minImageCount=2,
        imageFormat=formats[0],
        imageExtent=(4, 4),
        imageArrayLayers=1,
        imageUsage=vk.IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
    )
    image = listed("vkGetSwapchainImagesKHR", session.device, swapchain)[0]
    whole = {"viewType": vk.IMAGE_VIEW_TYPE_2D, "subresourceRange": (1, 0, 1, 0, 1)}
    assert session.create("ImageView", image=image, format=formats[1], **whole)
    call("vkDestroySwapchainKHR", session.device, swapchain, None)
