"""Turns a pass's draws into the records that the rasterizer reads."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.commands import Draw, VertexBuffer
from kazanpy.device.descriptors import bind, push_constant_bytes
from kazanpy.device.memory import Keeper
from kazanpy.device.pipeline import GraphicsPipeline
from kazanpy.device.spans import Span, indirect_spans, restart_runs
from kazanpy.device.viewports import dynamic_record
from kazanpy.errors import UsageError
from kazanpy.raster.program import Program, Use
from kazanpy.raster.records import DRAW, MAX_VERTEX_BUFFERS, VERTEX_BUFFER
from kazanpy.raster.state import Rect
from kazanpy.raster.targets import Targets
from kazanpy.shader.bindings import LARGEST_RANGE, PUSH_CONSTANT_SIZE

_MAX_COUNT = (1 << 31) - 1


def _wrapped(number: int) -> int:
    return (number + (1 << 31)) % (1 << 32) - (1 << 31)


class _Prepared(NamedTuple):
    draw: Draw
    program: Program
    addresses: tuple[Any, ...]
    """The fields of its record, up to `indices`."""


class DrawList:
    """Whatever draws share is worked out once, which is most of it."""

    def __init__(
        self, draws: Sequence[Draw], targets: Targets, area: Rect, largest_batch: int
    ) -> None:
        self._targets, self._area, self._largest_batch = targets, area, largest_batch
        self._keeper = Keeper()
        self.programs: dict[Hashable, Program] = {}
        self._shaders: dict[Hashable, tuple[Program, list[int]]] = {}
        self._dynamic: dict[Hashable, int] = {}
        self._vertex_buffers: dict[Hashable, int] = {}
        push = self._keeper.address(
            b"".join([push_constant_bytes(d.push_constants) for d in draws])
        )
        self._prepared = [
            self._prepare(draw, push + number * PUSH_CONSTANT_SIZE)
            for number, draw in enumerate(draws)
        ]
        reads_buffers = any(
            d.indirect or (d.index_buffer and d.pipeline.state.primitive_restart) for d in draws
        )
        self._fixed = None if reads_buffers else self._records(self._keeper)

    def records(self, keeper: Keeper) -> NDArray[Any]:
        """One for each draw that has primitives, and a last one that counts the batches. Indirect
        commands and restarts are read from their buffers now."""
        return self._records(keeper) if self._fixed is None else self._fixed

    def _records(self, keeper: Keeper) -> NDArray[Any]:
        rows, batches = [], 0
        for (draw, program, addresses), span in self._spans():
            indices, size = draw.index_buffer, program.batch_size
            primitives, runs, run_count = program.shape.count(span.vertices), 0, 0
            if indices and draw.pipeline.state.primitive_restart:
                table = restart_runs(indices, span, program.shape)
                primitives, runs, run_count = (
                    int(table[-1][0]),
                    keeper.address(table),
                    len(table) - 1,
                )
            if not primitives or not span.instances:
                continue
            per_instance, per_batch = -(-primitives // size), max(size // primitives, 1)
            rows.append((
                *addresses, runs, run_count,
                min(indices.buffer.size // indices.index_size, _MAX_COUNT) if indices else 0,
                _wrapped(span.first) if indices else 0,
                _wrapped(span.vertex_offset if indices else span.first),
                _wrapped(span.first_instance), _wrapped(span.draw_index),
                primitives, span.instances, per_instance, per_batch, batches,
            ))  # fmt: skip
            batches += per_instance * -(-span.instances // per_batch)
        records = np.zeros(len(rows) + 1, DRAW)
        records[:-1], records["first_batch"][-1] = np.array(rows, DRAW), batches
        return records

    def _spans(self) -> Iterator[tuple[_Prepared, Span]]:
        for number, prepared in enumerate(self._prepared):
            draw = prepared.draw
            direct = Span(
                draw.count, draw.instance_count, draw.first, draw.vertex_offset,
                draw.first_instance, draw.draw_index
            )  # fmt: skip
            for span in indirect_spans(draw) if draw.indirect else (direct,):
                if not (0 <= span.vertices <= _MAX_COUNT and 0 <= span.instances <= _MAX_COUNT):
                    raise UsageError(
                        f"draw {number} has {span.vertices} vertices and {span.instances} "
                        f"instances. Each count must be from 0 to {_MAX_COUNT}."
                    )
                yield prepared, span

    def _prepare(self, draw: Draw, push_constants: int) -> _Prepared:
        program, descriptors = self._shaders_of(draw)
        if draw.query and (draw.query.size < 8 or draw.query.address % 8):
            raise UsageError("a draw's query must be a buffer of one aligned uint64.")
        addresses = (
            program.address,
            self._dynamic_of(draw, program),
            descriptors,
            push_constants,
            self._vertex_buffers_of(draw.pipeline, draw.vertex_buffers),
            self._keeper.keep(draw.query).address if draw.query else 0,
            self._keeper.keep(draw.index_buffer.buffer).address if draw.index_buffer else 0,
        )
        return _Prepared(draw, program, addresses)

    def _shaders_of(self, draw: Draw) -> tuple[Program, list[int]]:
        """The program, and the address of each stage's descriptors."""
        pipeline, index_size = (
            draw.pipeline,
            draw.index_buffer.index_size if draw.index_buffer else 0,
        )
        if draw.index_buffer and index_size not in (1, 2, 4):
            raise UsageError(f"indices have 1, 2 or 4 bytes, not {index_size}.")
        key = pipeline, id(draw.bindings), index_size, draw.query is None
        if key not in self._shaders:
            tables = [bind(stage, draw.bindings, self._keeper) for stage in pipeline.stages]
            bound, use = (
                tuple(table.bound for table in tables),
                Use(index_size, draw.query is not None),
            )
            if (pipeline, bound, use) not in self.programs:
                program = Program(bound, pipeline.state, self._targets, use, self._largest_batch)
                self.programs[pipeline, bound, use] = program
            addresses = {int(table.bound.stage.model): table.address for table in tables}
            self._shaders[key] = (
                self.programs[pipeline, bound, use],
                [addresses.get(i, 0) for i in range(5)],
            )
        return self._shaders[key]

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
                if not 0 <= stride <= _MAX_COUNT:
                    raise UsageError(f"vertex buffer {attribute.binding} has a stride of {stride}.")
                table[attribute.binding] = buffer.address, min(buffer.size, LARGEST_RANGE), stride
            self._vertex_buffers[key] = self._keeper.address(table)
        return self._vertex_buffers[key]
