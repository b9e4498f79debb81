"""Makes the descriptor tables of many calls at once, from the sets that they have bound.

Sets of one *shape* differ only in indices and ranges. So the first of each shape is
the pattern for the rest.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.calls import addresses_of, stretches
from kazanpy.device.memory import Keeper
from kazanpy.device.tabulation import expecting
from kazanpy.errors import UsageError
from kazanpy.shader.bindings import BINDING, DESCRIPTOR, BoundStage
from kazanpy.spirv.stage import Stage
from kazanpy.vulkan.command_log import SLOTS, Slot
from kazanpy.vulkan.history import History, numbered, objects_of
from kazanpy.vulkan.set_contents import NO_CONTENTS, Contents

_MOST_PATTERNS = 1024
"""That a pipeline keeps."""


class Pattern(NamedTuple):
    """The tables of a pipeline's stages, end to end."""

    stages: tuple[BoundStage, ...]
    starts: NDArray[np.int64]
    """Of each stage's bindings, in bytes."""
    bindings: NDArray[Any]
    """Their addresses count from the first descriptor."""
    sources: NDArray[np.intp]
    """For each descriptor: its set's column, its place there, and which of the set's dynamic
    offsets it takes, or -1."""


def _pattern(stages: Sequence[Stage], sets: Mapping[int, Contents]) -> Pattern:
    bound, starts, columns = [], [], list(sets)
    bindings: list[tuple[int, int]] = []
    sources: list[tuple[int, int, int]] = []
    for stage in stages:
        starts.append(len(bindings) * BINDING.itemsize)
        firsts = []
        for resource in stage.resources:
            contents = sets.get(resource.set, NO_CONTENTS)
            places, dynamic, _ = contents.arrangement
            if resource.binding not in places:
                raise UsageError(
                    f"nothing is bound to set {resource.set}, binding {resource.binding} "
                    f"in {stage.name}."
                )
            own = places[resource.binding][: resource.count]
            bindings.append((len(sources) * DESCRIPTOR.itemsize, len(own)))
            sources += [(columns.index(resource.set), at, dynamic.get(at, -1)) for at in own]
            firsts.append(
                contents.entries[own.start * DESCRIPTOR.itemsize :][: DESCRIPTOR.itemsize]
            )
        bound.append(expecting(stage, firsts))
    found = np.array([*sources, (0, 0, -1)], np.intp).T
    return Pattern(tuple(bound), np.array(starts), np.array(bindings, BINDING), found)


def _first_offsets(
    history: History, binds: NDArray[np.intp], wanted: NDArray[np.intp]
) -> NDArray[np.intp]:
    """For each change that binds a set, the change that holds its first dynamic offset. A command
    logs all its offsets and then its sets, each of which takes as many as it wants."""
    _, place, given = history.values[binds].T
    taken = wanted.cumsum() - wanted
    taken -= taken[np.arange(len(binds)) - place]  # by the earlier sets of the same command
    if np.count_nonzero(taken + wanted > given):
        raise UsageError("descriptor sets are bound with too few dynamic offsets.")
    firsts: NDArray[np.intp] = binds - place - given + taken
    return firsts


class BoundSets:
    """At one bind point. Arrays have a row for each call, and a column for each set number."""

    def __init__(self, history: History, point: int, keeper: Keeper) -> None:
        first = Slot.SET + point * SLOTS
        self._numbers = [n for n in range(SLOTS) if first + n in history.changed] or [0]
        self._keeper, self._logged_offsets = keeper, history.values[:, 0]
        is_bind = (history.slots >= first) & (history.slots < first + SLOTS)
        binds = np.append(is_bind.nonzero()[0], -1)  # the last stands for a set never bound
        found, held = objects_of(history.values[binds, 0], lambda each: each.contents())
        self._contents: list[Contents] = keeper.keep([each or NO_CONTENTS for each in found])
        wanted = np.array([len(each.arrangement.dynamic) for each in self._contents])[held]

        of_change = np.zeros((2, len(history.values)), np.intp)
        of_change[:, binds] = held, _first_offsets(history, binds, wanted)
        latest = np.array([history.latest(first + number) for number in self._numbers]).T
        self._held = of_change[0][latest]
        """Places among `_contents`."""
        self._first_offsets = of_change[1][latest]
        """Places among the log's changes."""

        # Every set's entries end to end, and where each set's start.
        entries = [each.entries for each in self._contents]
        self._entries = np.frombuffer(b"".join(entries), np.uint32).reshape(-1, 4)
        lengths = np.fromiter(map(len, entries), np.intp) // self._entries.strides[0]
        self._starts = lengths.cumsum() - lengths
        self.shapes = list(numbered([each.shape for each in self._contents])[self._held].T)
        """Columns, in which equal numbers mean equal shapes."""

    def pattern(self, stages: Sequence[Stage], known: dict[Any, Pattern], row: int) -> Pattern:
        """`known` is the pipeline's own."""
        held = [self._contents[number] for number in self._held[row].tolist()]
        key = *self._numbers, *(each.shape for each in held)
        if (pattern := known.get(key)) is None:
            if len(known) >= _MOST_PATTERNS:
                known.clear()
            pattern = known[key] = _pattern(stages, dict(zip(self._numbers, held, strict=True)))
        return pattern

    def tables(self, pattern: Pattern, rows: NDArray[np.intp]) -> NDArray[np.int64]:
        """For each of some calls, the address of each stage's table."""
        columns, places, dynamic = pattern.sources
        moved, held = (dynamic >= 0).nonzero()[0], self._held[rows]
        changes = self._first_offsets[rows][:, columns[moved]] + dynamic[moved]
        offsets = self._logged_offsets[changes]
        starts, stretch = stretches(held, offsets)  # calls that bind nothing new share a table
        entries = self._entries.take(self._starts[held[starts]][:, columns] + places, axis=0)
        entries[:, moved, 2] = np.minimum(entries[:, moved, 2] + offsets[starts], (1 << 32) - 1)
        tables = self._keeper.keep(np.zeros((len(starts), len(pattern.bindings) + 1), BINDING))
        tables[:, :-1] = pattern.bindings
        tables["descriptors"] += addresses_of(self._keeper.keep(entries))[:, None].astype(np.uint64)
        return addresses_of(tables)[stretch, None] + pattern.starts
