"""Vulkan's constants, structs and commands as ctypes, made on first use from the driver's registry.

Structs are written as dicts with the specification's member names. `sType` is filled in, a list
becomes an array and sets its count, and a struct keeps alive all that it points to.
"""

import ctypes
import re
import threading
from collections.abc import Callable
from functools import cache
from time import perf_counter
from typing import Any

from benchmarks.vulkan.tape import Call
from kazanpy.errors import KazanError
from kazanpy.vulkan.registry import COMMANDS, CONSTANTS, STRUCTS, Declaration, vk

VK = vk

SCALARS: dict[str, Any] = {
    "void": None,
    "void*": ctypes.c_void_p,
    "address": ctypes.c_void_p,
    "handle": ctypes.c_uint64,
    "char": ctypes.c_char,
    "char*": ctypes.c_char_p,
    "float": ctypes.c_float,
    "size_t": ctypes.c_size_t,
    "VkResult": ctypes.c_int32,
    **{
        f"{sign}int{bits}_t": getattr(ctypes, f"c_{sign}int{bits}")
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}


class PeerError(KazanError):
    """Another Vulkan driver is missing, or refuses a call."""


class PeerLacksError(PeerError):
    """The work needs something optional that the driver does not have."""


def _spelling(declaration: Declaration) -> str:
    """Such as `float[4]` or `VkRect2D*`."""
    base = "void" if declaration.base == "opaque" else declaration.base
    return base + "*" * declaration.pointers + "".join(f"[{size}]" for size in declaration.sizes)


@cache
def _members(struct: str) -> dict[str, Declaration]:
    return {each.name: each for each in map(Declaration.parse, STRUCTS[struct]["members"])}


@cache
def signature(command: str) -> list[str]:
    """The types of its result and its parameters."""
    declared = COMMANDS[command]
    if isinstance(declared, str):
        return signature(declared)
    return [_spelling(Declaration.parse(each)) for each in declared]


_making_types = threading.RLock()


def c_type(declaration: str) -> Any:
    with _making_types:  # ctypes tells two classes apart, however alike they are
        return _c_type(declaration)


@cache
def _c_type(declaration: str) -> Any:
    if declaration in SCALARS:
        return SCALARS[declaration]
    if array := re.fullmatch(r"([^\[]+)\[(\d+)\](.*)", declaration):
        return c_type(array[1] + array[3]) * int(array[2])
    if declaration.endswith("*"):
        return ctypes.POINTER(c_type(declaration[:-1]))
    fields = [(name, c_type(_spelling(each))) for name, each in _members(declaration).items()]
    base = ctypes.Union if STRUCTS[declaration].get("union") else ctypes.Structure
    return type(declaration, (base,), {"_fields_": fields})


def struct(type_name: str, /, **members: Any) -> Any:
    entry, result = STRUCTS[type_name], c_type(type_name)()
    if "sType" in entry:
        result.sType = entry["sType"]
    for name, value in members.items():
        member = _members(type_name)[name]
        if isinstance(value, list) and member.length:
            setattr(result, member.length, len(value))
        setattr(result, name, _convert(_spelling(member), value))
    return result


def _convert(declaration: str, value: Any) -> Any:
    if isinstance(value, str):
        return value.encode()
    if value is None or not declaration.endswith("*"):
        return struct(declaration, **value) if isinstance(value, dict) else value
    target = declaration[:-1]
    if isinstance(value, bytes):
        return ctypes.cast(ctypes.create_string_buffer(value), c_type(declaration))
    if isinstance(value, list):
        return (c_type(target) * len(value))(*(_convert(target, each) for each in value))
    if isinstance(value, dict):
        value = struct(target, **value)
    return ctypes.cast(ctypes.pointer(value), c_type(declaration))


class Commands:
    """`commands.CreateImage(...)` calls `vkCreateImage`, and raises if that fails."""

    def __init__(self, find: Callable[[bytes], int | None]) -> None:
        self._find = find
        self.seconds = 0.0
        """Spent inside the commands so far."""
        self.listeners: dict[int, list[Call]] = {}
        """For a handle, the list to which calls on it are added."""

    def __getattr__(self, short_name: str) -> Callable[..., Any]:
        name = f"vk{short_name}"
        result, *declared = signature(name)
        # C passes an array parameter as a pointer.
        parameters = [re.sub(r"\[\d+\]$", "*", each) for each in declared]
        address = self._find(name.encode())
        if not address:
            raise PeerError(f"the Vulkan driver has no {name}. Use a newer one.")
        function = ctypes.CFUNCTYPE(c_type(result), *map(c_type, parameters))(address)

        def call(*arguments: Any) -> Any:
            pairs = zip(parameters, arguments, strict=True)
            converted = [_convert(parameter, value) for parameter, value in pairs]
            if parameters[0] == "handle" and arguments[0] in self.listeners:
                self.listeners[arguments[0]].append(Call(name, function, tuple(converted)))
            start = perf_counter()
            status = function(*converted)
            self.seconds += perf_counter() - start
            if result == "VkResult" and status < 0:
                errors = (e for e, value in CONSTANTS.items() if value == status)
                raise PeerError(f"{name} failed with {next(errors, status)}.")
            return status

        setattr(self, short_name, call)
        return call

    def output(self, short_name: str, *arguments: Any) -> Any:
        """Call a command, and return what it writes to its last parameter."""
        declaration = signature(f"vk{short_name}")[-1][:-1]
        is_struct = declaration in STRUCTS
        result = struct(declaration) if is_struct else c_type(declaration)()
        getattr(self, short_name)(*arguments, result)
        return result if is_struct else result.value

    def listing(self, short_name: str, *arguments: Any) -> list[Any]:
        """Call a command whose last parameters are a count and an array to fill."""
        count = ctypes.c_uint32()
        getattr(self, short_name)(*arguments, count, None)
        items = (c_type(signature(f"vk{short_name}")[-1][:-1]) * count.value)()
        getattr(self, short_name)(*arguments, count, items)
        return list(items)
