"""What a command buffer has bound. Draws share whatever has not changed between them."""

from collections.abc import Iterator, Sequence
from typing import Any

from kazanpy import device as core
from kazanpy.errors import UsageError
from kazanpy.vulkan.descriptors import DescriptorSet
from kazanpy.vulkan.pipeline_state import Settings
from kazanpy.vulkan.pipelines import GraphicsPipeline, Resolved


class BoundSets:
    def __init__(self) -> None:
        self._sets: dict[int, dict[int, Sequence[Any]]] = {}
        self._bindings: core.Bindings | None = None

    def bind(
        self, first: int, sets: Sequence[DescriptorSet | None], offsets: Iterator[int]
    ) -> None:
        for number, each in enumerate(sets, first):
            contents = each.bound(offsets) if each else {}
            if contents is not self._sets.get(number):
                self._sets[number], self._bindings = contents, None

    @property
    def bindings(self) -> core.Bindings:
        if self._bindings is None:
            self._bindings = {
                (number, binding): descriptors
                for number, contents in self._sets.items()
                for binding, descriptors in contents.items()
            }
        return self._bindings


class BoundState:
    def __init__(self, push_constants: memoryview) -> None:
        self.graphics: GraphicsPipeline | None = None
        self.compute: core.ComputePipeline | None = None
        self.sets = BoundSets(), BoundSets()
        """By VkPipelineBindPoint."""
        self.push_constants = push_constants
        self.index_buffer: core.IndexBuffer | None = None
        self.query: core.Buffer | None = None
        self.samples = 1
        self.settings: Settings = {}
        """The dynamic ones."""
        self._vertex_buffers: dict[int, core.Buffer] = {}
        self._resolved: Resolved | None = None
        self._streams: dict[int, core.VertexBuffer] | None = None

    def bind_graphics(self, pipeline: GraphicsPipeline) -> None:
        if pipeline is not self.graphics:
            self.graphics, self._resolved = pipeline, None

    def set(self, name: str, value: object) -> None:
        if self.settings.get(name) != value:
            self.settings[name], self._resolved = value, None

    def set_elements(self, name: str, first: int, values: Sequence[object]) -> None:
        self.set(name, self.settings.get(name, {}) | dict(enumerate(values, first)))

    def bind_vertex_buffers(self, first: int, buffers: Sequence[core.Buffer]) -> None:
        self._vertex_buffers.update(enumerate(buffers, first))
        self._streams = None

    def draw(self) -> core.Draw:
        """A draw with all that is bound, and no vertices yet."""
        if self._resolved is None:
            if self.graphics is None:
                raise UsageError("no graphics pipeline is bound.")
            self._resolved, self._streams = self.graphics.resolve(self.settings), None
        pipeline, dynamic, strides, self.samples = self._resolved
        if self._streams is None:
            bound = self._vertex_buffers.items()
            self._streams = {
                n: core.VertexBuffer(each, strides[n]) for n, each in bound if n in strides
            }
        return core.Draw(
            pipeline=pipeline,
            vertex_buffers=self._streams,
            bindings=self.sets[0].bindings,
            push_constants=bytes(self.push_constants),
            dynamic=dynamic,
            query=self.query,
        )
