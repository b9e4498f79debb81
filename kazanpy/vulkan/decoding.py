"""Reads a log into the device's calls. Python runs for each distinct state, not for each call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy import device as core
from kazanpy.device.calls import DISPATCH_CALL, DRAW_CALL, DrawState, addresses_of
from kazanpy.device.memory import Keeper
from kazanpy.device.tabulation import check_vertex_buffers
from kazanpy.errors import UsageError
from kazanpy.raster.records import VERTEX_BUFFER
from kazanpy.shader.bindings import LARGEST_RANGE
from kazanpy.vulkan.command_log import SLOTS, Call, CommandLog, Slot
from kazanpy.vulkan.history import History, distinct, ranges_of
from kazanpy.vulkan.objects import OBJECTS
from kazanpy.vulkan.pipeline_state import Settings
from kazanpy.vulkan.pipelines import ComputePipeline, GraphicsPipeline, Resolved
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.set_tables import BoundSets, Pattern

_INDEX_SIZES = {vk.INDEX_TYPE_UINT16: 2, vk.INDEX_TYPE_UINT32: 4, vk.INDEX_TYPE_UINT8: 1}

_LOGGED_SETTINGS = {
    Slot.VIEWPORT: ("viewports", core.Viewport(0, 0, 0, 0)),
    Slot.SCISSOR: ("scissors", core.Rect(0, 0, 0, 0)),
}
"""Each call has its own first element of these, so a state only has something in its place."""


class _Reader:
    """Reads the calls at one bind point."""

    def __init__(self, log: "Decoded", places: NDArray[np.intp], point: int, dtype: Any) -> None:
        self._logged, self._places, self._keeper = log.calls, places, Keeper()
        self._history = History(log.changes, self._field("changes"))
        self._sets = BoundSets(self._history, point, self._keeper)
        self._pipelines = self._history[Slot.PIPELINE + point][:, 0]
        self._calls = np.zeros(len(places), dtype)
        pushed = self._keeper.keep(log.calls)["push_constants"]
        self._calls["push_constants"] = addresses_of(pushed)[places]

    def _field(self, name: str) -> NDArray[Any]:
        column: NDArray[Any] = self._logged[name][self._places]
        return column

    def _pipeline(self, row: int, kind: type, name: str) -> Any:
        pipeline = OBJECTS[int(self._pipelines[row])]
        if not isinstance(pipeline, kind):
            raise UsageError(f"no {name} pipeline is bound.")
        return pipeline

    def _fill_descriptors(self, patterns: Sequence[Pattern]) -> None:
        """There is a pattern for each state. Many states may share one."""
        own = np.array([id(pattern) for pattern in patterns])[self._calls["state"]]
        for key, pattern in {id(pattern): pattern for pattern in patterns}.items():
            rows, descriptors = (own == key).nonzero()[0], self._calls["bindings"]
            tables = self._sets.tables(pattern, rows)
            if descriptors.ndim == 1:
                descriptors[rows] = tables[:, 0]
            else:
                descriptors[rows[:, None], [each.stage.model for each in pattern.stages]] = tables


class _DispatchReader(_Reader):
    def read(self) -> core.Dispatches:
        calls, numbers, buffers = self._calls, self._field("numbers"), self._field("buffers")
        calls["groups"], calls["base"] = numbers[:, :3], numbers[:, 3:]
        if np.count_nonzero(buffers):
            calls["indirect"], room = ranges_of(buffers[:, 0], self._keeper)
            if np.count_nonzero((calls["indirect"] != 0) & (room < 12)):
                raise UsageError("an indirect dispatch needs a buffer of at least three uint32.")
        rows, calls["state"] = distinct(self._pipelines, *self._sets.shapes)
        pipelines = [self._pipeline(row, ComputePipeline, "compute") for row in rows]
        patterns = [
            self._sets.pattern([pipeline.inner.stage], pipeline.patterns, row)
            for pipeline, row in zip(pipelines, rows, strict=True)
        ]
        self._fill_descriptors(patterns)
        return core.Dispatches([each.stages[0] for each in patterns], calls, self._keeper)


class _DrawReader(_Reader):
    def read(self, settings: Sequence[Settings]) -> tuple[core.Draws, list[int]]:
        """Also gives each state's number of samples."""
        calls, history = self._calls, self._history
        self._read_numbers()
        index_sizes, chosen = self._read_indices(), history[Slot.SETTINGS][:, 0]
        queries = history[Slot.QUERY]
        logged = {slot: history.latest(slot) >= 0 for slot in _LOGGED_SETTINGS}
        rows, calls["state"] = distinct(
            self._pipelines, chosen, index_sizes, *queries.T[:2], *logged.values(),
            *self._sets.shapes,
        )  # fmt: skip
        states, patterns, resolved, pipelines = [], [], [], []
        for row in rows:
            pipeline = self._pipeline(row, GraphicsPipeline, "graphics")
            given = dict(settings[chosen[row]])
            for slot, (name, stand_in) in _LOGGED_SETTINGS.items():
                if logged[slot][row]:
                    given[name] = {0: stand_in} | given.get(name, {})
            found = pipeline.resolve(given)
            pattern = self._sets.pattern(found.pipeline.stages, pipeline.patterns, row)
            pool, query, _ = queries[row].tolist()
            counter = OBJECTS[pool].counter(query) if pool else None
            size = int(index_sizes[row])
            states.append(DrawState(found.pipeline, pattern.stages, size, found.dynamic, counter))
            patterns.append(pattern)
            resolved.append(found)
            pipelines.append(pipeline)
        self._fill_descriptors(patterns)
        self._read_vertex_buffers(resolved)
        self._read_viewports(pipelines, states)
        return core.Draws(states, calls, self._keeper), [each.samples for each in resolved]

    def _read_numbers(self) -> None:
        calls, numbers, buffers = self._calls, self._field("numbers"), self._field("buffers")
        calls["numbers"] = numbers[:, :5]
        if np.count_nonzero(buffers):
            calls["draws"], calls["stride"] = numbers[:, 0], numbers[:, 1]
            calls["indirect"], calls["room"] = ranges_of(buffers[:, 0], self._keeper)
            calls["counter"], room = ranges_of(buffers[:, 1], self._keeper)
            if np.count_nonzero((calls["counter"] != 0) & (room < 4)):
                raise UsageError("a draw's count buffer must hold a uint32.")

    def _read_indices(self) -> NDArray[np.int64]:
        """Gives each call's index size."""
        indexed = self._field("kind") == Call.INDEXED
        sizes = np.zeros(len(indexed), np.int64)
        if np.count_nonzero(indexed):  # the other calls see no buffer, whatever is bound
            bound = self._history[Slot.INDEX_BUFFER] * indexed[:, None]
            for type, size in _INDEX_SIZES.items():
                sizes[(bound[:, 2] == type) & (bound[:, 0] != 0)] = size
            if np.count_nonzero(sizes) < np.count_nonzero(indexed):
                raise UsageError("no index buffer is bound.")
            self._calls["indices"], room = ranges_of(bound[:, :2], self._keeper)
            self._calls["index_limit"] = room // np.maximum(sizes, 1)
        return sizes

    def _read_vertex_buffers(self, resolved: Sequence[Resolved]) -> None:
        states = self._calls["state"]
        used = np.zeros((len(resolved), SLOTS), np.bool_)
        for state, each in enumerate(resolved):
            check_vertex_buffers(each.pipeline, each.strides)
            used[state, [attribute.binding for attribute in each.pipeline.used_attributes]] = True
        if not (bindings := np.flatnonzero(used.any(0)).tolist()):
            return
        tables = self._keeper.keep(np.zeros((len(states), bindings[-1] + 1), VERTEX_BUFFER))
        for binding in bindings:
            reads, table = used[states, binding], tables[:, binding]
            bound = self._history[Slot.VERTEX_BUFFER + binding] * reads[:, None]
            if np.count_nonzero(reads & (bound[:, 0] == 0)):
                raise UsageError(f"a draw reads vertex buffer {binding}, which it does not bind.")
            table["address"], sizes = ranges_of(bound, self._keeper)
            table["size"] = np.minimum(sizes, LARGEST_RANGE)
            table["stride"] = np.array([each.strides.get(binding, 0) for each in resolved])[states]
        self._calls["vertex_buffers"] = addresses_of(tables)

    def _read_viewports(
        self, pipelines: Sequence[GraphicsPipeline], states: Sequence[DrawState]
    ) -> None:
        """Each call's first viewport and scissor: the logged one if that is dynamic."""
        numbers, scissors = self._calls["state"], self._history[Slot.SCISSOR].view(np.int32)
        logged = {
            "viewport": self._history[Slot.VIEWPORT].view(np.float32),
            "scissor": np.concatenate([scissors[:, :2], scissors[:, 2:4].view(np.uint32)], axis=1),
        }
        for field, (name, stand_in) in zip(logged, _LOGGED_SETTINGS.values(), strict=True):
            fixed = [getattr(state.dynamic, name) for state in states]
            varies = [
                bool(own) and name in p.dynamic for own, p in zip(fixed, pipelines, strict=True)
            ]
            self._calls[field] = logged[field]
            if not all(varies):
                rows = (~np.array(varies)[numbers]).nonzero()[0]
                firsts = np.array([own[0] if own else stand_in for own in fixed])
                self._calls[field][rows] = firsts[numbers[rows]]


class Decoded:
    """The calls of a whole log, to be handed out by their places in it."""

    def __init__(self, log: CommandLog, settings: Sequence[Settings]) -> None:
        self.calls, self.changes = log.calls.entries(), log.changes.entries()
        computes = self.calls["kind"] == Call.DISPATCH
        self._dispatches_before = np.concatenate([[0], computes.cumsum()])
        if len(places := computes.nonzero()[0]):
            point = vk.PIPELINE_BIND_POINT_COMPUTE
            self._dispatches = _DispatchReader(self, places, point, DISPATCH_CALL).read()
        if len(places := (~computes).nonzero()[0]):
            reader = _DrawReader(self, places, vk.PIPELINE_BIND_POINT_GRAPHICS, DRAW_CALL)
            self._draws, self._samples = reader.read(settings)

    def dispatches(self, places: range) -> core.Dispatches:
        start, end = self._dispatches_before[[places.start, places.stop]]
        if end - start < len(places):
            raise UsageError("a draw belongs inside a render pass.")
        return self._dispatches._replace(calls=self._dispatches.calls[start:end])

    def draws(self, places: range) -> core.Draws:
        before, after = self._dispatches_before[[places.start, places.stop]]
        if after > before:
            raise UsageError("a dispatch belongs outside a render pass.")
        calls = self._draws.calls[places.start - before : places.stop - before]
        return self._draws._replace(calls=calls, samples=self._samples[calls["state"][-1]])
