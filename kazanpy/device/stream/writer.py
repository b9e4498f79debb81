"""Writes a stream from Python."""

import struct
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar

import numpy as np

from kazanpy.device.stream.table import ALIGNMENT, Command
from kazanpy.errors import UsageError

T = TypeVar("T")


def _codes(dtype: np.dtype[Any]) -> str:
    """The `struct` format of a dtype, with its padding."""
    if dtype.subdtype:
        return _codes(dtype.base) * (dtype.itemsize // dtype.base.itemsize)
    if not dtype.fields:
        return "q" if dtype.itemsize == 8 else dtype.char
    codes = ""
    for part, offset, *_ in dtype.fields.values():
        codes += "x" * (offset - struct.calcsize(f"={codes}")) + _codes(part)
    return codes + "x" * (dtype.itemsize - struct.calcsize(f"={codes}"))


@cache
def _layout(command: Command) -> struct.Struct:
    return struct.Struct(f"={_codes(command.dtype)}{-command.dtype.itemsize % ALIGNMENT}x")


def _flattened(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple | list):
            yield from _flattened(value)
        else:
            yield value


def _names(dtype: np.dtype[Any], name: str = "") -> Iterator[tuple[str, np.dtype[Any]]]:
    """Of each number in a record, with its type."""
    for _ in range(dtype.itemsize // dtype.base.itemsize):
        if not dtype.base.names:
            yield name, dtype.base
        for field in dtype.base.names or ():
            yield from _names(dtype.base[field], field)


def _refusal(command: Command, fields: Any) -> UsageError:
    for (name, type), value in zip(_names(command.dtype), _flattened((0, 0, fields)), strict=True):
        bounds = np.iinfo(type)
        if not (isinstance(value, int | np.integer) and bounds.min <= value <= bounds.max):
            wanted = f"a whole number from {bounds.min} to {bounds.max}"
            return UsageError(f"{command}: `{name}` must be {wanted}, not {value!r}.")
    raise AssertionError(f"{command} takes {fields}")


class Writer:
    def __init__(self) -> None:
        self.data = bytearray()
        self.kept: list[object] = []
        """The owners of the handles in the stream."""

    def keep(self, owner: T) -> T:
        self.kept.append(owner)
        return owner

    def handle(self, resource: Any) -> int:
        """Of a buffer, an image, a view or a pipeline; or the null handle for None."""
        if resource is None:
            return 0
        self.kept += resource, (handle := resource.handle)
        return int(handle.number)

    def write(self, command: Command, *fields: Any, array: bytes = b"") -> None:
        """Takes every field in the row's order, with a struct or an array as a tuple."""
        layout, padding = _layout(command), -len(array) % ALIGNMENT
        length = layout.size + len(array) + padding
        try:
            self.data += layout.pack(command.number, length, *_flattened(fields))
        except struct.error:
            raise _refusal(command, fields) from None
        self.data += array + bytes(padding)
