"""What the code of a shared library can have, and a cached kernel cannot: functions that call each
other by name, variables that last, and the C library.

    @function(PTR, returns=I64)
    def length_of(text: Pointer) -> Value:
        return call_c("strlen", text, returns=I64)
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from kazanpy.jit.graph.kinds import I32, PTR, Kind
from kazanpy.jit.graph.program import Symbol
from kazanpy.jit.graph.value import Operand, Value
from kazanpy.jit.language.control import call, kernel_graph
from kazanpy.jit.language.memory import Pointer, Record, table

Body = Callable[..., Value | None]
Argument: TypeAlias = "Operand | Pointer | str"


def pointer_to(symbol: Symbol) -> Pointer:
    return Pointer(Value("symbol", PTR, 1, (), symbol, key=("symbol", symbol.name)))


def text(characters: str) -> Pointer:
    """A C string."""
    return table(characters.encode() + b"\0")


def imported(name: str) -> Pointer:
    """From the C library, unless whoever builds this library defines it."""
    return pointer_to(Symbol(name))


def call_c(name: str, *arguments: Argument, returns: Kind = I32) -> Value:
    """A Python number is passed as an `int`."""
    given = [text(each) if isinstance(each, str) else each for each in arguments]
    return call(imported(name), *given, returns=returns)


def variable(name: str, dtype: np.dtype[Any]) -> Record:
    """One for the process, which starts as zeros."""
    return Record(pointer_to(Symbol(name, bytes(dtype.itemsize))), dtype)


class LibraryFunction:
    """It is emitted once, if any function of the library needs it."""

    def __init__(self, name: str, body: Body, signature: Sequence[Kind], returns: Kind) -> None:
        self.symbol = Symbol(name, partial(kernel_graph, name, body, signature, returns=returns))
        self._returns = returns

    @property
    def pointer(self) -> Pointer:
        return pointer_to(self.symbol)

    def __call__(self, *arguments: Operand | Pointer) -> Value:
        return call(self.pointer, *arguments, returns=self._returns)


def function(*signature: Kind, returns: Kind = I32) -> Callable[[Body], LibraryFunction]:
    return lambda body: LibraryFunction(
        f"{body.__module__}.{body.__name__}", body, signature, returns
    )
