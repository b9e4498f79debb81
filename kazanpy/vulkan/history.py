"""What each call in a log has bound, found for all the calls at once."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.calls import stretches
from kazanpy.device.memory import Keeper
from kazanpy.errors import UsageError
from kazanpy.vulkan.objects import OBJECTS

T = TypeVar("T", bound=Hashable)


def distinct(*columns: NDArray[Any]) -> tuple[list[int], NDArray[np.intp]]:
    """The place of one of each distinct row, and the number of each row among those."""
    starts, stretch = stretches(*columns)
    if len(starts) == 1:
        return [0], stretch
    kept = [column[starts] for column in columns]
    order = np.lexsort(kept)
    firsts, number_in_order = stretches(*(column[order] for column in kept))
    numbers = np.empty_like(order)
    numbers[order] = number_in_order
    return starts[order[firsts]].tolist(), numbers[stretch]


def numbered(things: Sequence[T]) -> NDArray[np.intp]:
    """Equal things get equal numbers."""
    numbers: dict[T, int] = {}
    return np.array([numbers.setdefault(each, len(numbers)) for each in things], np.intp)


def objects_of(
    handles: NDArray[Any], read: Callable[[Any], Any] = lambda each: each
) -> tuple[list[Any], NDArray[np.intp]]:
    """Something of each distinct object, or None for null; and the number of each handle."""
    places, numbers = distinct(handles)
    found = map(OBJECTS.__getitem__, handles[places].view(np.uint64).tolist())
    return [each and read(each) for each in found], numbers


class Ranges(NamedTuple):
    """Parts of buffers. With no buffer, both numbers are 0."""

    addresses: NDArray[np.int64]
    sizes: NDArray[np.int64]


def ranges_of(values: NDArray[Any], keeper: Keeper) -> Ranges:
    """From rows of a handle, an offset and perhaps a size. VK_WHOLE_SIZE reads as -1."""
    buffers, numbers = objects_of(values[:, 0], lambda buffer: buffer.bytes)
    whole = [(0, 0) if each is None else (each.address, each.size) for each in keeper.keep(buffers)]
    addresses, sizes = np.array(whole, np.int64)[numbers].T
    offsets = np.where(addresses, values[:, 1], 0)
    left = sizes - offsets
    wanted = np.where(values[:, 2] == -1, left, values[:, 2]) if values.shape[1] > 2 else left
    for at in ((offsets < 0) | (wanted < 0) | (wanted > left)).nonzero()[0][:1]:
        raise UsageError(
            f"a range at offset {int(offsets[at]) % (1 << 64)} is outside its buffer of "
            f"{sizes[at]} bytes."
        )
    return Ranges(addresses + offsets, wanted)


class History:
    def __init__(self, changes: NDArray[Any], times: NDArray[Any]) -> None:
        """`times` has the number of changes before each call."""
        self.slots = np.ascontiguousarray(changes["slot"])
        self.values = np.concatenate([changes["values"], np.zeros((1, 3), np.int64)])
        """Of each change, and last those of a slot that was never set."""
        self.changed = set(np.bincount(self.slots).nonzero()[0].tolist())
        self._times = times

    def latest(self, slot: int) -> NDArray[np.intp]:
        """For each call, the number of the change that it sees, or -1."""
        if slot not in self.changed:
            return np.full(len(self._times), -1)
        places = (self.slots == slot).nonzero()[0]
        # A call before the first change finds place -1, which is the one appended.
        seen: NDArray[np.intp] = np.append(places, -1)[places.searchsorted(self._times) - 1]
        return seen

    def __getitem__(self, slot: int) -> NDArray[np.int64]:
        """For each call, the values in a slot."""
        return self.values.take(self.latest(slot), axis=0)
