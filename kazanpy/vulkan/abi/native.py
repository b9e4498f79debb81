"""Entry points that are native code, for the commands that programs call in every frame.

`@native def get_fence_status(call, fence)` emits vkGetFenceStatus. `call` is a view of the first
parameter: a device, a queue or a command buffer. The others follow in order, a number or a handle
as a Value and a pointer as `Data`. The function may give a VkResult.
"""

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar

from kazanpy.device.executor.native import Argument, Native
from kazanpy.errors import KazanError, UsageError
from kazanpy.jit.graph.kinds import F32, I32, INTEGERS, PTR, Kind
from kazanpy.jit.graph.value import Operand, Value, as_value
from kazanpy.jit.language.control import Var, loop, return_if
from kazanpy.jit.language.memory import Pointer
from kazanpy.jit.native.system import wide
from kazanpy.jit.running.kernel import Kernel, cached_kernel, rarely_run
from kazanpy.vulkan.abi.entry import COMMAND_NAMES
from kazanpy.vulkan.abi.registry import COMMANDS, STRUCTS, Declaration, snake_case, vk
from kazanpy.vulkan.abi.structs import element_type, members

Emitter = TypeVar("Emitter", bound=Callable[..., Any])
EMITTERS: dict[str, Callable[..., Value | int | None]] = {}


def _kind(base: str) -> Kind:
    return F32 if base == "float" else INTEGERS[8 * ctypes.sizeof(element_type(base))]


class Data:
    """Numbers or structs in the program's memory. Indexing gives an element, and the members of the
    first are attributes, with the names that `structs` gives them."""

    def __init__(self, pointer: Pointer, base: str) -> None:
        self.pointer, self.base = pointer, base
        self.itemsize = 1 if base in ("void", "opaque") else ctypes.sizeof(element_type(base))

    @property
    def is_null(self) -> Value:
        return self.pointer.is_null

    def at(self, index: Operand) -> Pointer:
        return self.pointer + wide(index) * self.itemsize

    def __getitem__(self, index: Operand) -> Any:
        at = self.at(index)
        return Data(at, self.base) if self.base in STRUCTS else at.load(_kind(self.base))

    def __setitem__(self, index: Operand, value: Operand) -> None:
        self.at(index).store(as_value(value, _kind(self.base)))

    def __getattr__(self, name: str) -> Any:
        if self.base not in STRUCTS or name not in members(self.base):
            raise AttributeError(f"{self.base} has no member {name}")
        member = members(self.base)[name]
        at = self.pointer + getattr(element_type(self.base), member.name).offset
        if member.pointers:
            return Data(at.load_pointer(), member.base)
        return Data(at, member.base) if member.sizes else Data(at, member.base)[0]

    def find(self, struct: str) -> "Data":
        """The struct of this kind among those that extend this one; null if there is none."""
        at = Var(self.next.pointer.address)
        with loop() as chain:
            header = Data(Pointer(at.value), "VkBaseInStructure")
            chain.leave(header.is_null)
            chain.leave(header.s_type == STRUCTS[struct]["sType"])
            at.value = header.next.pointer.address
        return Data(Pointer(at.value), struct)


class Call(Native):
    """One call of an entry point."""

    failure = vk.ERROR_UNKNOWN

    def __init__(self, name: str, handle: Pointer) -> None:
        super().__init__(handle)
        self.name = name

    def require(
        self,
        condition: Value,
        message: str,
        *values: Argument,
        error: type[KazanError] = UsageError,
    ) -> None:
        super().require(condition, f"{self.name}: {message}", *values, error=error)

    def is_lost(self) -> Value:
        lost: Value = self.device.at("lost").load_atomic(I32) != 0
        return lost

    def check_device(self) -> None:
        return_if(self.is_lost(), vk.ERROR_DEVICE_LOST)


def native(emitter: Emitter) -> Emitter:
    EMITTERS[COMMAND_NAMES[emitter.__name__]] = emitter
    return emitter


def natives(*names: str) -> Callable[[Emitter], Emitter]:
    """For a function that emits several commands, given by Vulkan's names."""

    def register(emitter: Emitter) -> Emitter:
        EMITTERS.update(dict.fromkeys(names, emitter))
        return emitter

    return register


def parameters(name: str) -> dict[str, Declaration]:
    """Those after the first."""
    return {snake_case(each.name): each for each in map(Declaration.parse, COMMANDS[name][2:])}


def _is_pointer(parameter: Declaration) -> bool:
    return bool(parameter.pointers or parameter.sizes)


@rarely_run
def _entry_point(name: str, handle: Pointer, *arguments: Any) -> Value | None:
    given = [
        Data(argument, "address" if each.pointers > 1 else each.base)
        if _is_pointer(each)
        else argument
        for each, argument in zip(parameters(name).values(), arguments, strict=True)
    ]
    result = EMITTERS[name](Call(name, handle), *given)
    return None if result is None else as_value(result)


def native_entry_point(name: str) -> Kernel:
    kinds = [PTR if _is_pointer(each) else _kind(each.base) for each in parameters(name).values()]
    return cached_kernel(_entry_point, (PTR, *kinds), name)
