"""Turns a pass's draws into the records that the rasterizer reads."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.commands import Draw, VertexBuffer
from kazanpy.device.descriptors import bind, push_constant_bytes
from kazanpy.device.memory import Keeper
from kazanpy.device.pipeline import GraphicsPipeline
from kazanpy.device.viewports import dynamic_record
from kazanpy.errors import UsageError
from kazanpy.raster.assembly import primitive_count
from kazanpy.raster.program import Program
from kazanpy.raster.records import DRAW, MAX_VERTEX_BUFFERS, VERTEX_BUFFER
from kazanpy.raster.state import Rect
from kazanpy.raster.targets import Targets
from kazanpy.shader.bindings import LARGEST_RANGE, PUSH_CONSTANT_SIZE
from kazanpy.spirv.grammar import ExecutionModel

_MAX_COUNT = (1 << 31) - 1


def _wrapped(number: int) -> int:
    return (number + (1 << 31)) % (1 << 32) - (1 << 31)


class DrawList:
    """Whatever draws share is worked out once, which is most of it."""

    def __init__(self, targets: Targets, area: Rect, batch_size: int, keeper: Keeper) -> None:
        self._targets, self._area, self._batch_size, self._keeper = (
            targets,
            area,
            batch_size,
            keeper,
        )
        self.programs: dict[Hashable, Program] = {}
        self._shaders: dict[Hashable, tuple[int, int, int]] = {}
        self._dynamic: dict[Hashable, int] = {}
        self._vertex_buffers: dict[Hashable, int] = {}

    def records(self, draws: Sequence[Draw]) -> NDArray[Any]:
        """One for each draw that has primitives, and a last one that counts the batches."""
        push = self._keeper.address(
            b"".join([push_constant_bytes(d.push_constants) for d in draws])
        )
        rows, batches = [], 0
        for number, draw in enumerate(draws):
            if not (0 <= draw.count <= _MAX_COUNT and 0 <= draw.instance_count <= _MAX_COUNT):
                raise UsageError(
                    f"draw {number} has {draw.count} vertices and {draw.instance_count} "
                    f"instances. Each count must be from 0 to {_MAX_COUNT}."
                )
            program, *descriptors = self._shaders_of(draw)
            primitives = primitive_count(draw.pipeline.state.topology, draw.count)
            if not primitives or not draw.instance_count:
                continue
            per_instance = -(-primitives // self._batch_size)
            per_batch = max(self._batch_size // primitives, 1)
            indices = draw.index_buffer
            rows.append((
                program, self._dynamic_of(draw), *descriptors, push + number * PUSH_CONSTANT_SIZE,
                self._vertex_buffers_of(draw.pipeline, draw.vertex_buffers),
                self._keeper.keep(indices.buffer).address if indices else 0,
                min(indices.buffer.size // indices.index_size, _MAX_COUNT) if indices else 0,
                _wrapped(draw.first), _wrapped(draw.vertex_offset) if indices else 0,
                _wrapped(draw.first_instance), primitives, draw.instance_count,
                per_instance, per_batch, batches,
            ))  # fmt: skip
            batches += per_instance * -(-draw.instance_count // per_batch)
        return np.array([*rows, (0,) * (len(DRAW.names or ()) - 1) + (batches,)], DRAW)

    def _shaders_of(self, draw: Draw) -> tuple[int, int, int]:
        """The addresses of the program, and of each stage's descriptors."""
        pipeline, index_size = (
            draw.pipeline,
            draw.index_buffer.index_size if draw.index_buffer else 0,
        )
        if draw.index_buffer and index_size not in (1, 2, 4):
            raise UsageError(f"indices have 1, 2 or 4 bytes, not {index_size}.")
        key = pipeline, id(draw.bindings), index_size
        if key not in self._shaders:
            vertex = bind(pipeline.stages[0], draw.bindings, self._keeper)
            stage = pipeline.linked.stage(ExecutionModel.Fragment)
            fragment = bind(stage, draw.bindings, self._keeper) if stage else None
            bound = vertex.bound, fragment.bound if fragment else None
            variant = pipeline, bound, index_size
            if variant not in self.programs:
                self.programs[variant] = Program(*bound, pipeline.state, self._targets, index_size)
            program = self._keeper.keep(self.programs[variant]).address
            self._shaders[key] = program, vertex.address, fragment.address if fragment else 0
        return self._shaders[key]

    def _dynamic_of(self, draw: Draw) -> int:
        address = self._dynamic.get(draw.dynamic)
        if address is None:
            record = dynamic_record(draw.dynamic, self._area)
            address = self._dynamic[draw.dynamic] = self._keeper.address(record)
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
                if not 0 <= stride <= _MAX_COUNT:
                    raise UsageError(f"vertex buffer {attribute.binding} has a stride of {stride}.")
                table[attribute.binding] = buffer.address, min(buffer.size, LARGEST_RANGE), stride
            self._vertex_buffers[key] = self._keeper.address(table)
        return self._vertex_buffers[key]
