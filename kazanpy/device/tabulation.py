"""Checks single draws, and turns them into calls in bulk."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from kazanpy.device.calls import DRAW_CALL, MAX_COUNT, Draws, DrawState
from kazanpy.device.commands import Bindings, Draw, Indirect, VertexBuffer
from kazanpy.device.descriptors import Binder, push_constant_bytes
from kazanpy.device.memory import Keeper
from kazanpy.device.pipeline import GraphicsPipeline
from kazanpy.device.resources.tables import SAMPLERS, VIEWS
from kazanpy.errors import UsageError
from kazanpy.raster.records import MAX_VERTEX_BUFFERS, VERTEX_BUFFER
from kazanpy.raster.state import Rect, Viewport
from kazanpy.shader.bindings import BINDING, LARGEST_RANGE, PUSH_CONSTANT_SIZE, BoundStage
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import GRAPHICS_KINDS
from kazanpy.spirv.types import StructType


def expecting(stage: Stage, descriptors: Sequence[bytes]) -> BoundStage:
    """The stage, for the states that the first descriptor of each resource has."""
    expected = []
    for resource, data in zip(stage.resources, descriptors, strict=True):
        is_image = data and not isinstance(resource.type, StructType)
        view, sampler = memoryview(data).cast("I")[:2] if is_image else (0, 0)
        states = VIEWS.entries["state"][view], SAMPLERS.entries["state"][sampler]
        expected.append((int(states[0]), int(states[1])))
    return BoundStage(stage, tuple(expected) if any(map(any, expected)) else ())


class StageBinder:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper, self._binder = keeper, Binder(keeper)
        self._known: dict[Hashable, tuple[BoundStage, int]] = {}
        self._stages: dict[BoundStage, BoundStage] = {}

    def bind(self, stage: Stage, bindings: Bindings) -> tuple[BoundStage, int]:
        """Also gives the address of the stage's BINDING records."""
        found = self._binder.descriptors([stage], bindings)
        if (key := (stage, *found)) not in self._known:
            rows = [(self._keeper.address(data or bytes(16)), len(data) // 16) for data in found]
            bound, address = expecting(stage, found), self._keeper.address(np.array(rows, BINDING))
            self._known[key] = self._stages.setdefault(bound, bound), address
        return self._known[key]


def tabulate(draws: Sequence[Draw], area: Rect) -> Draws:
    return _Tabulation(draws, area).draws


def check_vertex_buffers(pipeline: GraphicsPipeline, strides: Mapping[int, int]) -> None:
    """`strides` has those of the buffers that are bound."""
    for attribute in pipeline.used_attributes:
        if attribute.binding not in strides:
            raise UsageError(
                f"the attribute at location {attribute.location} reads vertex buffer "
                f"{attribute.binding}, which the draw does not bind."
            )
        if not 0 <= (stride := strides[attribute.binding]) <= MAX_COUNT:
            raise UsageError(f"vertex buffer {attribute.binding} has a stride of {stride}.")


class _Tabulation:
    """What draws have bound is worked out once for all that share it."""

    def __init__(self, draws: Sequence[Draw], area: Rect) -> None:
        self._area, self._keeper = area, Keeper()
        self._binder = StageBinder(self._keeper)
        self._states: dict[Hashable, tuple[int, DrawState]] = {}
        self._vertex_buffers: dict[Hashable, int] = {}
        push = self._keeper.address(b"".join(push_constant_bytes(d.push_constants) for d in draws))
        known: dict[Hashable, tuple[Any, ...]] = {}
        rows = []
        for position, draw in enumerate(draws):
            shared = id(draw.bindings), id(draw.vertex_buffers), id(draw.dynamic), id(draw.query)
            key = draw.pipeline, draw.index_buffer, shared
            bound = known.get(key) or known.setdefault(key, self._bound(draw))
            numbers = draw.count, draw.instance_count, draw.first, draw.vertex_offset
            rows.append((
                *bound, 0, 0, push + position * PUSH_CONSTANT_SIZE,
                (*numbers, draw.first_instance), draw.draw_index, *self._indirect(draw.indirect),
            ))  # fmt: skip
        try:
            calls = np.array(rows, DRAW_CALL)
        except OverflowError:
            raise UsageError("a draw has a count or an offset that is far out of range.") from None
        self.draws = Draws([state for _, state in self._states.values()], calls, self._keeper)

    def _bound(self, draw: Draw) -> tuple[Any, ...]:
        """The fields of a DRAW_CALL, up to `scissor`."""
        pipeline, indices, dynamic = draw.pipeline, draw.index_buffer, draw.dynamic
        index_size = indices.index_size if indices else 0
        if indices and index_size not in (1, 2, 4):
            raise UsageError(f"indices have 1, 2 or 4 bytes, not {index_size}.")
        if draw.query and (draw.query.size < 8 or draw.query.address % 8):
            raise UsageError("a draw's query must be a buffer of one aligned uint64.")
        stages, descriptors = [], [0] * len(GRAPHICS_KINDS)
        for stage in pipeline.stages:
            bound, descriptors[stage.kind.index] = self._binder.bind(stage, draw.bindings)
            stages.append(bound)
        key = pipeline, index_size, dynamic, id(draw.query), *map(id, stages)
        state = DrawState(pipeline, tuple(stages), index_size, dynamic, draw.query)
        return (
            self._states.setdefault(key, (len(self._states), state))[0],
            descriptors,
            self._vertex_buffers_of(pipeline, draw.vertex_buffers),
            self._keeper.keep(indices.buffer).address if indices else 0,
            indices.buffer.size // index_size if indices else 0,
            tuple(dynamic.viewports[0] if dynamic.viewports else Viewport(*self._area)),
            tuple(dynamic.scissors[0] if dynamic.scissors else self._area),
        )

    def _indirect(self, indirect: Indirect | None) -> tuple[int, ...]:
        if indirect is None:
            return 0, 0, 0, 0, 0
        buffer, draws, stride, counter = self._keeper.keep(indirect)
        if counter is not None and counter.size < 4:
            raise UsageError(f"a draw's count buffer must hold a uint32, which {counter} cannot.")
        return buffer.address, draws, stride, counter.address if counter else 0, buffer.size

    def _vertex_buffers_of(
        self, pipeline: GraphicsPipeline, buffers: Mapping[int, VertexBuffer]
    ) -> int:
        key = pipeline, id(buffers)
        if key not in self._vertex_buffers:
            check_vertex_buffers(pipeline, {n: each.stride for n, each in buffers.items()})
            table = np.zeros(MAX_VERTEX_BUFFERS, VERTEX_BUFFER)
            for attribute in pipeline.used_attributes:
                buffer, stride = self._keeper.keep(buffers[attribute.binding])
                table[attribute.binding] = buffer.address, min(buffer.size, LARGEST_RANGE), stride
            self._vertex_buffers[key] = self._keeper.address(table)
        return self._vertex_buffers[key]
