"""Calls the driver's C entry points with no loader, as the loader would."""

import ctypes
from functools import cache

from benchmarks.vulkan.instance import without_loader
from kazanpy.vulkan.abi.structs import c_type, element_type
from kazanpy.vulkan.loading.files import manifest
from kazanpy.vulkan.registry import COMMANDS, STRUCTS, Declaration, vk


@cache
def address_of(name):
    """A program that goes through the loader replaces this."""
    return without_loader(manifest())(None, name.encode())


def make(kind, **members):
    """A ctypes struct, by Vulkan's own names. A pointer takes a struct, or a list of values."""
    made = element_type(kind)()
    made.kept = []
    declared = {each.name: each for each in map(Declaration.parse, STRUCTS[kind]["members"])}
    if "sType" in STRUCTS[kind]:
        made.sType = STRUCTS[kind]["sType"]
    for name, value in members.items():
        if isinstance(value, list):
            base = declared[name].base
            setattr(made, declared[name].length, len(value))
            if base == "char":
                value = (ctypes.c_char_p * len(value))(*(each.encode() for each in value))
            else:
                made.kept.append(value)
                value = (element_type(base) * len(value))(*value)
        made.kept.append(value)
        setattr(made, name, _plain(value) if declared[name].pointers else value)
    return made


def _plain(value):
    return value if isinstance(value, int) else ctypes.addressof(value) if value is not None else 0


def call(name, *arguments):
    """ctypes objects go by address."""
    result, *parameters = map(Declaration.parse, COMMANDS[name])
    prototype = ctypes.CFUNCTYPE(
        None if result.base == "void" else c_type(result), *map(c_type, parameters)
    )
    return prototype(address_of(name))(*map(_plain, arguments))


def get(name, *arguments, into="handle"):
    """The last parameter of a command that must succeed."""
    out = make(into) if into in STRUCTS else element_type(into)()
    assert not call(name, *arguments, out)
    return out if into in STRUCTS else out.value


def listed(name, *arguments, of="handle"):
    count = ctypes.c_uint32()
    assert not call(name, *arguments, count, None)
    items = (element_type(of) * count.value)()
    assert not call(name, *arguments, count, items)
    return list(items)


def device_info(**members):
    queues = make("VkDeviceQueueCreateInfo", pQueuePriorities=[1.0])
    return make("VkDeviceCreateInfo", pQueueCreateInfos=[queues], **members)


class Session:
    """An instance and a device, destroyed at the end of a `with`."""

    def __enter__(self):
        self.instance = get("vkCreateInstance", make("VkInstanceCreateInfo"), None)
        [self.physical] = listed("vkEnumeratePhysicalDevices", self.instance)
        info = device_info(ppEnabledExtensionNames=["VK_KHR_swapchain"])
        self.device = get("vkCreateDevice", self.physical, info, None)
        self.queue = get("vkGetDeviceQueue", self.device, 0, 0)
        return self

    def __exit__(self, *error):
        call("vkDestroyDevice", self.device, None)
        call("vkDestroyInstance", self.instance, None)

    def create(self, kind, **members):
        """Such as `Fence`."""
        bare, suffix = (kind[:-3], "KHR") if kind.endswith("KHR") else (kind, "")
        info = make(f"Vk{bare}CreateInfo{suffix}", **members)
        return get(f"vkCreate{kind}", self.device, info, None)

    def ask(self, what, kind):
        """A struct of `Features` or `Properties`, as a dictionary."""
        answer = make(kind)
        whole = make(f"VkPhysicalDevice{what}2", pNext=answer if hasattr(answer, "pNext") else 0)
        call(f"vkGetPhysicalDevice{what}2", self.physical, whole)
        if not hasattr(answer, "pNext"):
            answer = whole.features if what == "Features" else whole.properties.limits
        names = [name for name, _ in answer._fields_ if name not in ("sType", "pNext")]
        return {name: getattr(answer, name) for name in names}

    def extensions(self):
        found = listed(
            "vkEnumerateDeviceExtensionProperties", self.physical, None, of="VkExtensionProperties"
        )
        found += listed("vkEnumerateInstanceExtensionProperties", None, of="VkExtensionProperties")
        return {each.extensionName.decode() for each in found}

    def wait(self):
        assert call("vkQueueWaitIdle", self.queue) == vk.SUCCESS
