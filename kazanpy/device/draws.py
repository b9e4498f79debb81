"""Turns a pass's draws into the records that the rasterizer reads."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.commands import Draw, VertexBuffer
from kazanpy.device.descriptors import Binder, push_constant_bytes
from kazanpy.device.memory import Keeper
from kazanpy.device.pipeline import GraphicsPipeline
from kazanpy.device.spans import MAX_COUNT, SpanList, restart_runs
from kazanpy.device.viewports import dynamic_record
from kazanpy.errors import UsageError
from kazanpy.jit.target import current_target
from kazanpy.raster.program import Program, Use
from kazanpy.raster.records import DRAW, MAX_VERTEX_BUFFERS, VERTEX_BUFFER
from kazanpy.raster.state import Rect
from kazanpy.raster.targets import Targets
from kazanpy.raster.topology import primitive_count
from kazanpy.shader.bindings import LARGEST_RANGE, PUSH_CONSTANT_SIZE, BoundStage

_programs: WeakKeyDictionary[GraphicsPipeline, dict[Hashable, Program]] = WeakKeyDictionary()
"""So that recording the next frame chooses no kernels again."""


def _program(
    pipeline: GraphicsPipeline, stages: Sequence[BoundStage], targets: Targets, use: Use, batch: int
) -> Program:
    known = _programs.setdefault(pipeline, {})
    key = *stages, targets, use, batch, current_target()
    return known.get(key) or known.setdefault(
        key, Program(stages, pipeline.state, targets, use, batch)
    )


class _State(NamedTuple):
    """All that a draw has bound."""

    draw: Draw
    program: Program
    fields: tuple[Any, ...]
    """Of a DRAW record, up to `index_limit`."""


class DrawList:
    """Each distinct state is worked out once, and the rest is done for all draws together."""

    def __init__(
        self, draws: Sequence[Draw], targets: Targets, area: Rect, largest_batch: int
    ) -> None:
        self._targets, self._area, self._largest_batch = targets, area, largest_batch
        self._keeper = Keeper()
        self.programs: dict[Hashable, Program] = {}
        self._binder = Binder(self._keeper)
        self._dynamic: dict[Hashable, int] = {}
        self._vertex_buffers: dict[Hashable, int] = {}
        self._states: list[_State] = []
        numbers: dict[Hashable, int] = {}
        push = b"".join([push_constant_bytes(draw.push_constants) for draw in draws])
        self._spans = SpanList()
        for position, draw in enumerate(draws):
            shared = id(draw.bindings), id(draw.vertex_buffers), id(draw.dynamic), id(draw.query)
            number = numbers.setdefault((draw.pipeline, draw.index_buffer, shared), len(numbers))
            if number == len(self._states):
                self._states.append(self._state(draw))
            self._spans.add(draw, number, position * PUSH_CONSTANT_SIZE)
        self._push = self._keeper.address(push)
        self._restarting = [
            number
            for number, (draw, _, _) in enumerate(self._states)
            if draw.index_buffer and draw.pipeline.state.primitive_restart
        ]
        reads_buffers = self._restarting or self._spans.has_indirect
        self._fixed = None if reads_buffers else self._records(self._keeper)

    def records(self, keeper: Keeper) -> NDArray[Any]:
        """One for each draw, and a last one that counts the batches. Indirect commands and
        restarts are read from their buffers now."""
        return self._records(keeper) if self._fixed is None else self._fixed

    def _records(self, keeper: Keeper) -> NDArray[Any]:
        spans = self._spans.read(self._push)
        records = np.zeros(len(spans) + 1, DRAW)
        if not len(spans):
            return records
        states, rest = spans["state"], (0,) * (len(DRAW.names or ()) - len(self._states[0].fields))
        draws = records[:-1]
        draws[:] = np.array([state.fields + rest for state in self._states], DRAW)[states]
        rules = [(p.shape.corners, p.shape.step, p.batch_size) for _, p, _ in self._states]
        corners, step, size = np.array(rules)[states].T
        primitives = primitive_count(spans["vertices"], corners, step)
        for index in np.flatnonzero(np.isin(states, self._restarting)) if self._restarting else ():
            draw, program, _ = self._states[states[index]]
            assert draw.index_buffer
            runs = restart_runs(draw.index_buffer, spans[index], program.shape)
            draws["runs"][index], draws["run_count"][index] = keeper.address(runs), len(runs) - 1
            primitives[index] = runs["first_primitive"][-1]
        for name in ("push_constants", "first_instance", "draw_index", "instances"):
            draws[name] = spans[name]
        indexed = np.array([state.draw.index_buffer is not None for state in self._states])[states]
        draws["first"] = spans["first"] * indexed
        draws["base_vertex"] = np.where(indexed, spans["vertex_offset"], spans["first"])
        per_instance, per_batch = (
            -(-primitives // size),
            np.maximum(size // np.maximum(primitives, 1), 1),
        )
        draws["primitives"] = primitives
        draws["batches_per_instance"], draws["instances_per_batch"] = per_instance, per_batch
        batches = per_instance * -(-spans["instances"] // per_batch)
        records["first_batch"][1:] = batches.cumsum()
        return records

    def _state(self, draw: Draw) -> _State:
        program, descriptors = self._shaders_of(draw)
        if draw.query and (draw.query.size < 8 or draw.query.address % 8):
            raise UsageError("a draw's query must be a buffer of one aligned uint64.")
        indices = draw.index_buffer
        fields = (
            program.address,
            self._dynamic_of(draw, program),
            descriptors,
            self._vertex_buffers_of(draw.pipeline, draw.vertex_buffers),
            self._keeper.keep(draw.query).address if draw.query else 0,
            self._keeper.keep(indices.buffer).address if indices else 0,
            min(indices.buffer.size // indices.index_size, MAX_COUNT) if indices else 0,
        )
        return _State(draw, program, fields)

    def _shaders_of(self, draw: Draw) -> tuple[Program, list[int]]:
        """The program, and the address of each stage's descriptors."""
        pipeline, index_size = (
            draw.pipeline,
            draw.index_buffer.index_size if draw.index_buffer else 0,
        )
        if draw.index_buffer and index_size not in (1, 2, 4):
            raise UsageError(f"indices have 1, 2 or 4 bytes, not {index_size}.")
        stages, addresses = [], [0] * 5
        for stage in pipeline.stages:
            bound, addresses[stage.model] = self._binder.bind(stage, draw.bindings)
            stages.append(bound)
        use = Use(index_size, draw.query is not None)
        key = pipeline, use, *map(id, stages)
        if key not in self.programs:
            self.programs[key] = _program(pipeline, stages, self._targets, use, self._largest_batch)
        return self.programs[key], addresses

    def _dynamic_of(self, draw: Draw, program: Program) -> int:
        key = draw.dynamic, draw.pipeline.state.depth_clamp, program.fills
        address = self._dynamic.get(key)
        if address is None:
            address = self._dynamic[key] = self._keeper.address(dynamic_record(*key, self._area))
        return address

    def _vertex_buffers_of(
        self, pipeline: GraphicsPipeline, buffers: Mapping[int, VertexBuffer]
    ) -> int:
        key = pipeline, id(buffers)
        if key not in self._vertex_buffers:
            table = np.zeros(MAX_VERTEX_BUFFERS, VERTEX_BUFFER)
            for attribute in pipeline.used_attributes:
                if attribute.binding not in buffers:
                    raise UsageError(
                        f"the attribute at location {attribute.location} reads vertex buffer "
                        f"{attribute.binding}, which the draw does not bind."
                    )
                buffer, stride = self._keeper.keep(buffers[attribute.binding])
                if not 0 <= stride <= MAX_COUNT:
                    raise UsageError(f"vertex buffer {attribute.binding} has a stride of {stride}.")
                table[attribute.binding] = buffer.address, min(buffer.size, LARGEST_RANGE), stride
            self._vertex_buffers[key] = self._keeper.address(table)
        return self._vertex_buffers[key]
