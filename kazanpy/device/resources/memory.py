"""Memory that native code reads by address."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kazanpy.device.resources import Buffer

T = TypeVar("T")


def aligned_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Pages that are never touched take no memory."""
    return Buffer(count * np.dtype(dtype).itemsize).data.view(dtype)


class Keeper:
    """Keeps alive what a recording's records point at."""

    def __init__(self) -> None:
        self._kept: list[object] = []

    def keep(self, thing: T) -> T:
        self._kept.append(thing)
        return thing

    def address(self, data: NDArray[Any] | bytes) -> int:
        array = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data
        return int(self.keep(array).ctypes.data)
