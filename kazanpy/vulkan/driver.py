"""What the loader calls: the driver's entry points, by name."""

import ctypes
import importlib
import pkgutil
import threading
from typing import Any

from kazanpy.jit.library.gates import Gates
from kazanpy.jit.native.system import address_of as function_address
from kazanpy.vulkan.abi.entry import HANDLERS, command, make_entry_point, prototype, report
from kazanpy.vulkan.abi.handles import OBJECTS
from kazanpy.vulkan.abi.native import EMITTERS, native_entry_point
from kazanpy.vulkan.abi.registry import COMMANDS, EXTENSIONS, Declaration, vk
from kazanpy.vulkan.loading.files import EXPORTS
from kazanpy.vulkan.objects import exiting
from kazanpy.vulkan.objects.devices import Device

for _folder in ("objects", "descriptors", "recording", "extensions", "physical"):  # with commands
    _package = importlib.import_module(f"kazanpy.vulkan.{_folder}")
    for _module in pkgutil.iter_modules(_package.__path__, f"{_package.__name__}."):
        importlib.import_module(_module.name)

_made: dict[str, tuple[Any, int]] = {}
_making = threading.Lock()
_gates: list[Gates] = []
_kept: list[object] = []
"""Keeps alive what native entry points are made of, and those that were handed out before there
were gates."""

_INTERFACE_VERSION = 5
"""Of the loader's interface with drivers. Loaders for Vulkan 1.1 and later have it."""


def _declared_name(name: str) -> str:
    while isinstance(COMMANDS.get(name), str):
        name = COMMANDS[name]
    return name


def _answer_at_exit(name: str) -> tuple[int, int]:
    """A command's result and output once Python has gone. There is nothing left to wait for or
    to free, and wgpu aborts if either fails while it drops its device."""
    if name == "vkGetSemaphoreCounterValue":
        return vk.SUCCESS, (1 << 64) - 1
    has_result = Declaration.parse(COMMANDS[name][0]).base == "VkResult"
    ends = any(word in name for word in ("Wait", "Free", "Reset", "FenceStatus"))
    return vk.ERROR_DEVICE_LOST if has_result and not ends else vk.SUCCESS, 0


def _native_address(name: str) -> int:
    _kept.append(kernel := native_entry_point(name))
    return kernel.address


def _entry_point(name: str) -> tuple[Any, int]:
    """The loader asks for every command, and a program calls few. So a native one starts as a
    Python function that fetches it, points the gate at it, and passes that first call on."""

    def first_call(*arguments: Any) -> Any:
        try:
            gates.redirect(entrance, address := _native_address(name))
        except BaseException as error:
            return report(error, name)
        return prototype(name)(address)(*arguments)

    if name in EMITTERS and not _gates:
        return None, _native_address(name)
    function = prototype(name)(first_call) if name in EMITTERS else make_entry_point(name)
    if not _gates:
        return function, function_address(function)
    gates = _gates[0]
    entrance = gates.open(function, *_answer_at_exit(name))
    return function, entrance


def address_of(name: str) -> int:
    """Of a command's C function; 0 if the driver does not have the command."""
    name = _declared_name(name)
    if name not in HANDLERS and name not in EMITTERS:
        return 0
    with _making:
        if name not in _made:
            _made[name] = _entry_point(name)
        return _made[name][1]


@command
def get_instance_proc_addr(instance: object, name: str) -> int:
    return address_of(name)


@command
def get_device_proc_addr(device: Device, name: str) -> int:
    """An extension's commands are there only if it is enabled."""
    owners = {key for key, each in EXTENSIONS.items() if name in each["commands"]}
    return 0 if owners and not owners & device.extensions else address_of(name)


def _negotiate(version: Any) -> int:
    if version[0] < _INTERFACE_VERSION:
        return vk.ERROR_INCOMPATIBLE_DRIVER
    version[0] = _INTERFACE_VERSION
    return vk.SUCCESS


def _physical_device_address(instance: int, name: bytes) -> int:
    try:
        declared = _declared_name(name.decode())
        return address_of(declared) if _takes_physical_device(declared) else 0
    except BaseException as error:
        report(error, "vk_icdGetPhysicalDeviceProcAddr")
        return 0


def _takes_physical_device(name: str) -> bool:
    return name in COMMANDS and Declaration.parse(COMMANDS[name][1]).name == "physicalDevice"


def connect(table: int, embedded: bool) -> None:
    """The library calls this once, when the loader first calls it."""
    negotiation = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.POINTER(ctypes.c_uint32))
    look_up = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
    exports = (  # in the order of `EXPORTS`
        negotiation(_negotiate),
        make_entry_point("vkGetInstanceProcAddr"),
        look_up(_physical_device_address),
    )
    gates = Gates(table, embedded, keep=(OBJECTS, _made, _kept))
    exiting.embedded = exiting.embedded or embedded
    for function, refusal in zip(exports, EXPORTS.values(), strict=True):
        gates.open(function, refusal)
    with _making:
        if not _gates:
            _kept.extend(_made.values())
            _made.clear()
        _gates.append(gates)
