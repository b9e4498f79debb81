"""Shader modules, pipelines, and their layouts and caches."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from kazanpy import device as core
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import KINDS_BY_BIT
from kazanpy.vulkan import identity
from kazanpy.vulkan.entry import WithResult, command, report
from kazanpy.vulkan.logical import Device, timestamp
from kazanpy.vulkan.objects import Object, Wrapper
from kazanpy.vulkan.pipeline_state import Settings, dynamic_names, dynamic_state, static_settings
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.structs import Struct

_PIPELINE_FIELDS = [field.name for field in fields(core.PipelineState)]


class Resolved(NamedTuple):
    pipeline: core.GraphicsPipeline
    dynamic: core.DynamicState
    strides: dict[int, int]
    samples: int


class GraphicsPipeline(Object):
    def __init__(self, info: Struct) -> None:
        self._stages = [_stage(each) for each in info.stages]
        self.dynamic = dynamic_names(info)
        models = {stage.model for stage in self._stages}
        self.settings = static_settings(info, self.dynamic, models)
        self._compiled_in = [name for name in _PIPELINE_FIELDS if name in self.dynamic]
        self._variants: dict[tuple[object, ...], core.GraphicsPipeline] = {}
        self._variant(self.settings)  # so that stages that do not link fail now
        self.patterns: dict[Any, Any] = {}
        """For `set_tables`."""
        self._latest: tuple[Settings, Resolved] | None = None

    def resolve(self, dynamic: Settings) -> Resolved:
        """A pipeline is mostly bound again with the dynamic state that it had the last time."""
        given = {name: dynamic[name] for name in self.dynamic & dynamic.keys()}
        latest = self._latest  # read once, since other threads may replace it
        if latest is None or latest[0] != given:
            settings = self.settings | given
            strides, samples = settings.get("strides", {}), settings.get("samples", 1)
            resolved = Resolved(self._variant(settings), dynamic_state(settings), strides, samples)
            self._latest = latest = given, resolved
        return latest[1]

    def _variant(self, settings: dict[str, Any]) -> core.GraphicsPipeline:
        """Much of Vulkan's dynamic state is compiled in, so each value of it is a pipeline."""
        key = tuple(settings.get(name) for name in self._compiled_in)
        if key not in self._variants:
            state = {name: settings[name] for name in _PIPELINE_FIELDS if name in settings}
            self._variants[key] = core.GraphicsPipeline(self._stages, core.PipelineState(**state))
        return self._variants[key]


class ComputePipeline(Object):
    def __init__(self, info: Struct) -> None:
        self.inner = core.ComputePipeline(_stage(info.stage))
        self.patterns: dict[Any, Any] = {}


def _stage(info: Struct) -> Stage:
    values = {}
    if special := info.specialization_info:
        data = special.data
        values = {e.constant_id: data[e.offset : e.offset + e.size] for e in special.map_entries}
    kind = KINDS_BY_BIT.get(info.stage)
    return Stage(info.module.inner, info.name, kind.model if kind else None, values)


@command
def create_shader_module(device: Device, info: Struct) -> Wrapper:
    return Wrapper(read_module(ctypes.string_at(info.raw.pCode, info.code_size), "a shader module"))


def _create_all(
    name: str, infos: Sequence[Struct], create: Callable[[Struct], Object]
) -> WithResult:
    """Machine code depends on the images drawn with, so it is made when a command buffer ends."""
    pipelines: list[Object | None] = [None] * len(infos)
    result = vk.SUCCESS
    for index, info in enumerate(infos):
        start = timestamp()
        if info.flags & vk.PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT:
            result = result or vk.PIPELINE_COMPILE_REQUIRED
        else:
            try:
                pipelines[index] = create(info)
            except Exception as error:
                result = report(name, error)
        if feedback := info.find("VkPipelineCreationFeedbackCreateInfo"):
            valid = vk.PIPELINE_CREATION_FEEDBACK_VALID_BIT * (pipelines[index] is not None)
            feedback.pipeline_creation_feedback.fill(
                {"flags": valid, "duration": timestamp() - start}
            )
            for stage in feedback.pipeline_stage_creation_feedbacks:
                stage.fill({"flags": 0, "duration": 0})
        if not pipelines[index] and info.flags & vk.PIPELINE_CREATE_EARLY_RETURN_ON_FAILURE_BIT:
            break
    return WithResult(pipelines, result)


@command
def create_graphics_pipelines(device: Device, cache: object, infos: Sequence[Struct]) -> WithResult:
    return _create_all("vkCreateGraphicsPipelines", infos, GraphicsPipeline)


@command
def create_compute_pipelines(device: Device, cache: object, infos: Sequence[Struct]) -> WithResult:
    return _create_all("vkCreateComputePipelines", infos, ComputePipeline)


@command
def create_pipeline_layout(device: Device, info: Struct) -> Object:
    """Shaders find resources by set and binding, so a layout has nothing to hold."""
    return Object()


@command
def create_pipeline_cache(device: Device, info: Struct) -> Object:
    """Every pipeline's code is kept in kazanpy's own cache, in memory and on disk. So a program's
    caches stay empty, and machine code is never taken from a program's files."""
    return Object()


@command
def get_pipeline_cache_data(device: Device, cache: Object) -> bytes:
    header = 32, vk.PIPELINE_CACHE_HEADER_VERSION_ONE, identity.VENDOR_ID, identity.DEVICE_ID
    return struct.pack("<4I", *header) + identity.uuid()


@command
def merge_pipeline_caches(device: Device, target: Object, sources: Sequence[Object]) -> None:
    """The union of empty caches is empty."""
