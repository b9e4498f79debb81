"""What the loader calls: the driver's entry points, by name."""

import ctypes
import importlib
import threading
from typing import Any

from kazanpy.vulkan.entry import HANDLERS, command, make_entry_point
from kazanpy.vulkan.logical import Device
from kazanpy.vulkan.registry import COMMANDS, EXTENSIONS

_MODULES = (
    "drawing",
    "format_support",
    "instance",
    "pass_commands",
    "queries",
    "synchronization",
    "transfers",
)
"""These, and what they import, hold the commands."""

for _module in _MODULES:
    importlib.import_module(f"kazanpy.vulkan.{_module}")

_made: dict[str, tuple[Any, int]] = {}
_making = threading.Lock()


def address_of(name: str) -> int:
    """Of a command's C function; 0 if the driver does not have the command."""
    while isinstance(COMMANDS.get(name), str):
        name = COMMANDS[name]
    if name not in HANDLERS:
        return 0
    with _making:
        if name not in _made:
            function = make_entry_point(name)
            _made[name] = function, ctypes.cast(function, ctypes.c_void_p).value or 0
        return _made[name][1]


@command
def get_instance_proc_addr(instance: object, name: str) -> int:
    return address_of(name)


@command
def get_device_proc_addr(device: Device, name: str) -> int:
    """An extension's commands are there only if it is enabled."""
    owners = {key for key, each in EXTENSIONS.items() if name in each["commands"]}
    return 0 if owners and not owners & device.extensions else address_of(name)
