"""A Vulkan instance that sees one driver, through the stock loader."""

import ctypes
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.vulkan.binding import VK, Commands, PeerError, c_type, struct
from kazanpy.vulkan.loading.files import manifest as own_manifest

LOADER = {"win32": "vulkan-1.dll", "darwin": "libvulkan.1.dylib"}.get(
    sys.platform, "libvulkan.so.1"
)
VULKAN_1_3 = 1 << 22 | 3 << 12
VALIDATION_LAYER = "VK_LAYER_KHRONOS_validation"
MESSENGER = ctypes.CFUNCTYPE(
    ctypes.c_uint32,
    ctypes.c_int32,
    ctypes.c_uint32,
    c_type("VkDebugUtilsMessengerCallbackDataEXT*"),
    ctypes.c_void_p,
)


def named_places() -> list[Path]:
    """The manifests and installation prefixes in KAZANPY_PEERS."""
    return [Path(each) for each in os.environ.get("KAZANPY_PEERS", "").split(os.pathsep) if each]


@cache
def loader() -> Any:
    prefixes = [*named_places(), Path(sys.prefix)]
    for path in [*(str(prefix / "lib" / LOADER) for prefix in prefixes), LOADER]:
        try:
            function = ctypes.CDLL(path).vkGetInstanceProcAddr
        except OSError:
            continue
        function.restype, function.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_char_p]
        return function
    raise PeerError(f"the Vulkan loader, {LOADER}, is not installed.")


@cache
def without_loader(manifest: Path) -> Any:
    """A driver's own vkGetInstanceProcAddr."""
    library = manifest.parent / json.loads(manifest.read_bytes())["ICD"]["library_path"]
    function = ctypes.CDLL(str(library)).vk_icdGetInstanceProcAddr
    function.restype, function.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_char_p]
    return function


@contextmanager
def environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


class Instance:
    """With `validate`, `messages` collects the warnings and errors of the validation layer.
    With no manifest, it calls kazanpy's entry points with no loader in between."""

    def __init__(self, manifest: Path | None, *, validate: bool = False) -> None:
        find = loader() if manifest else without_loader(own_manifest())
        self.messages: list[str] = []
        self._callback = MESSENGER(self._note)
        messenger = struct(
            "VkDebugUtilsMessengerCreateInfoEXT",
            messageSeverity=VK.DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT
            | VK.DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
            messageType=VK.DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
            pfnUserCallback=ctypes.cast(self._callback, ctypes.c_void_p),
        )
        info: dict[str, Any] = {"pApplicationInfo": {"apiVersion": VULKAN_1_3}}
        if validate:
            info["pNext"] = messenger
            info["ppEnabledLayerNames"] = [VALIDATION_LAYER]
            info["ppEnabledExtensionNames"] = ["VK_EXT_debug_utils"]
        with environment(
            VK_DRIVER_FILES=str(manifest),
            VK_ICD_FILENAMES=str(manifest),
            VK_LOADER_LAYERS_DISABLE="~implicit~",
        ):
            self.handle = Commands(lambda name: find(None, name)).output(
                "CreateInstance", info, None
            )
        self.vk = vk = Commands(lambda name: find(self.handle, name))
        self._messenger = validate and vk.output(
            "CreateDebugUtilsMessengerEXT", self.handle, messenger, None
        )
        devices = vk.listing("EnumeratePhysicalDevices", self.handle)
        if not devices:
            self.close()
            raise PeerError(f"the driver of {manifest} has no device.")
        self.physical = devices[0]

    def _note(self, _severity: int, _type: int, data: Any, _user: int) -> int:
        self.messages.append(data.contents.pMessage.decode())
        return 0

    def close(self) -> None:
        if self._messenger:
            self.vk.DestroyDebugUtilsMessengerEXT(self.handle, self._messenger, None)
        self.vk.DestroyInstance(self.handle, None)
