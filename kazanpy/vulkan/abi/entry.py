"""Makes C entry points of Python functions, by the registry's declarations.

`@command def create_buffer(device, info)` implements vkCreateBuffer. A function gets the command's
parameters in order, read as `structs` reads members, less allocators and the counts of arrays. A
struct to be filled in is passed too. Any other output is returned: an object or a number, or a
list of them, or for an enumeration a list of what `Struct.fill` takes. With no output, a function
may return a VkResult. To fail, it raises; no exception gets further than here.
"""

import _thread
import ctypes
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from kazanpy.errors import InternalError, KazanError, LimitError, TimeLimitError
from kazanpy.float_modes import in_default_modes
from kazanpy.terminal import say
from kazanpy.vulkan.abi.handles import OBJECTS, Status
from kazanpy.vulkan.abi.registry import COMMANDS, STRUCTS, Declaration, snake_case, vk
from kazanpy.vulkan.abi.structs import c_type, read_pointer, write_array

Handler = TypeVar("Handler", bound=Callable[..., Any])
Arguments = Sequence[Any]

COMMAND_NAMES = {snake_case(name[2:]): name for name in COMMANDS}
HANDLERS: dict[str, Callable[..., Any]] = {}


def command(handler: Handler) -> Handler:
    HANDLERS[COMMAND_NAMES[handler.__name__]] = handler
    return handler


def commands(*names: str) -> Callable[[Handler], Handler]:
    """For a function that implements several commands, given by Vulkan's names."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


class WithResult(NamedTuple):
    """An output, with a result other than VK_SUCCESS."""

    output: Any
    result: int


def report(error: BaseException, place: str = "") -> int:
    """Says on one line what went wrong, and gives its VkResult."""
    if isinstance(error, Exception) and not isinstance(error, KazanError | MemoryError):
        error = InternalError.at(place or "the driver", error)
    message = (
        "interrupted" if isinstance(error, KeyboardInterrupt) else " ".join(str(error).split())
    )
    if (message or not isinstance(error, Status)) and sys.stderr:
        say(": ".join(filter(None, ("kazanpy", place, message or "out of memory"))), sys.stderr)
    if isinstance(error, KeyboardInterrupt):
        # Raised again once the call has returned to the program's own Python.
        threading.Timer(0.01, _thread.interrupt_main).start()
    if isinstance(error, Status):
        return error.result
    if isinstance(error, MemoryError | LimitError):
        return (
            vk.ERROR_OUT_OF_DEVICE_MEMORY
            if isinstance(error, LimitError)
            else vk.ERROR_OUT_OF_HOST_MEMORY
        )
    lost = isinstance(error, TimeLimitError | KeyboardInterrupt)
    return vk.ERROR_DEVICE_LOST if lost else vk.ERROR_UNKNOWN


class _Signature:
    def __init__(self, name: str) -> None:
        self.result, *declared = map(Declaration.parse, COMMANDS[name])
        # An array parameter is a pointer.
        self.parameters = [p._replace(pointers=1) if p.sizes else p for p in declared]
        self._position = {each.name: i for i, each in enumerate(self.parameters)}
        last = self.parameters[-1]
        counter = (
            self.parameters[self._position[last.length]] if last.length in self._position else None
        )
        self.enumerates = counter is not None and counter.pointers > 0
        returned = last.pointers - (last.base == "void") > 0 and last.base not in (
            *STRUCTS,
            "opaque",
        )
        self.output = last if self.enumerates or (returned and not last.const) else None
        dropped = {"pAllocator", *(each.length for each in self.parameters)}
        inputs = [p for p in self.parameters if p.name not in dropped and p is not self.output]
        self.readers = [self._reader(each) for each in inputs]

    def _reader(self, parameter: Declaration) -> Callable[[Arguments], Any]:
        at, count = self._position[parameter.name], self._position.get(parameter.length)
        if not parameter.pointers:
            if parameter.base == "handle":
                return lambda given: OBJECTS[given[at]]
            return lambda given: given[at]
        if count is None:
            size = parameter.sizes[0] if parameter.sizes else None
            return lambda given: read_pointer(parameter, given[at], size)
        return lambda given: read_pointer(parameter, given[at], given[count])

    def prototype(self) -> Any:
        types = [c_type(each._replace(sizes=())) for each in self.parameters]
        return ctypes.CFUNCTYPE(None if self.result.base == "void" else c_type(self.result), *types)

    def deliver(self, given: Arguments, value: Any) -> int:
        """Stores the output. Gives the result."""
        output = self.output
        assert output is not None
        value, result = value if isinstance(value, WithResult) else (value, vk.SUCCESS)
        base = "address" if output.base == "void" else output.base
        if not self.enumerates:
            write_array(base, given[-1], value if output.length else [value])
            return int(result)
        at = self._position[output.length]
        count = c_type(self.parameters[at]._replace(pointers=0)).from_address(given[at])
        short = given[-1] and count.value < len(value)
        if short:  # bytes are all or nothing
            value = b"" if output.base == "void" else value[: count.value]
        if given[-1]:
            write_array("uint8_t" if output.base == "void" else base, given[-1], value)
        count.value = len(value)
        return vk.INCOMPLETE if short else int(result)


def prototype(name: str) -> Any:
    return _Signature(name).prototype()


def make_entry_point(name: str) -> Any:
    """A ctypes function for a command that has a handler."""
    handler, signature = HANDLERS[name], _Signature(name)
    readers, has_result = signature.readers, signature.result.base == "VkResult"

    @in_default_modes
    def enter(*given: Any) -> int:
        try:
            value = handler(*[read(given) for read in readers])
            return signature.deliver(given, value) if signature.output else value or 0
        except BaseException as error:
            result, owner = report(error, name), OBJECTS.get(given[0])
            if owner and hasattr(owner, "note"):
                owner.note(result)  # which may lose the device
            return result if has_result else 0

    return signature.prototype()(enter)
