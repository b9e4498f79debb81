"""How transfers say what is wrong: each message starts with the command's name."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from kazanpy import errors
from kazanpy.device.executor.native import Argument, Executor
from kazanpy.device.resources.layout import LAYOUT, Aspect
from kazanpy.device.stream.table import COMMANDS
from kazanpy.errors import KazanError, UsageError
from kazanpy.jit.graph.value import TRUE, Operand, Value
from kazanpy.jit.language.control import return_if, when
from kazanpy.jit.language.memory import Pointer
from kazanpy.jit.native.routines import Family
from kazanpy.texel.encoding.formats import FORMATS_BY_NUMBER


class _Shown(int):
    """In a message, `{:image}` and `{:xyz}` are the addresses of a LAYOUT and of three int32.
    `{:format}` and `{:aspects}` give names, and `{:u}` reads 32 bits as unsigned."""

    def _read(self, dtype: np.dtype[Any]) -> Any:
        return np.frombuffer(ctypes.string_at(self, dtype.itemsize), dtype)[0]

    def __format__(self, style: str) -> str:
        match style:
            case "image":
                image = self._read(LAYOUT)
                size = "x".join(map(str, image["size"][: 2 + (image["size"][2] > 1)]))
                return f"<Image {size} {FORMATS_BY_NUMBER[image['format']]}>"
            case "xyz":
                return str(tuple(self._read(np.dtype((np.int32, 3))).tolist()))
            case "format":
                return str(FORMATS_BY_NUMBER[self])
            case "aspects":
                return Aspect(self % 2**32).name or hex(self % 2**32)
            case "u":
                return str(self % 2**32)
        return format(int(self), style)


def refuse(owner: object, command: int, error: str, message: str, *values: int) -> None:
    name = COMMANDS[command].name.title().replace("_", "")
    raise getattr(errors, error)(f"{name}: {message.format(*map(_Shown, values))}")


class Checker(Executor):
    """The queue, as the handler of a transfer and its routines see it."""

    def __init__(self, pointer: Pointer, command: Value) -> None:
        super().__init__(pointer)
        self._command = command

    def require(
        self,
        condition: Value,
        message: str,
        *values: Argument,
        error: type[KazanError] = UsageError,
    ) -> None:
        with when(~condition):
            self.ask(refuse, self._command, error.__name__, message, *values)
            return_if(TRUE, self.failure)

    def check(self, step: Family, *arguments: Operand | Pointer) -> None:
        """Runs a routine whose first parameters are those of a Checker."""
        self.run(step, self._command, *arguments)
