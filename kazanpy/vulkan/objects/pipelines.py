"""Shader modules, pipelines, and their layouts and caches."""

import struct
from collections.abc import Callable, Sequence

from kazanpy import device as core
from kazanpy.device.resources.handles import Kind
from kazanpy.device.resources.sets import MAX_SETS
from kazanpy.errors import LimitError
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import KINDS_BY_BIT
from kazanpy.vulkan.abi.entry import WithResult, command, report
from kazanpy.vulkan.abi.handles import Object, Wrapper
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.link.caller import caller
from kazanpy.vulkan.objects import identity
from kazanpy.vulkan.objects.devices import Device, timestamp
from kazanpy.vulkan.objects.pipeline_state import read_state
from kazanpy.vulkan.registry import vk


class Pipeline(Object):
    kind = Kind.PIPELINE

    def __init__(self, inner: core.GraphicsPipeline | core.ComputePipeline) -> None:
        for each in inner.resources:
            if each.set >= MAX_SETS:
                raise LimitError(
                    f"there is no descriptor set {each.set}. The last is {MAX_SETS - 1}."
                )
        self._inner = inner
        self.record = inner.describe([(each.set, each.binding) for each in inner.resources])
        self.publish(self.record)


def _graphics_pipeline(info: Struct) -> Pipeline:
    stages = [_stage(each) for each in info.stages]
    state = read_state(info, {stage.model for stage in stages})
    pipeline = Pipeline(core.GraphicsPipeline(stages, state.compiled, varies=state.varies))
    pipeline.record["state"], pipeline.record["dynamic"] = state.fixed, state.dynamic
    return pipeline


def _compute_pipeline(info: Struct) -> Pipeline:
    return Pipeline(core.ComputePipeline(_stage(info.stage)))


def _stage(info: Struct) -> Stage:
    values = {}
    if special := info.specialization_info:
        data = special.data
        values = {e.constant_id: data[e.offset : e.offset + e.size] for e in special.map_entries}
    kind = KINDS_BY_BIT.get(info.stage)
    return Stage(info.module.inner, info.name, kind.model if kind else None, values)


@command
def create_shader_module(device: Device, info: Struct) -> Wrapper:
    return Wrapper(read_module(caller().read(info.raw.pCode, info.code_size), "a shader module"))


def _create_all(
    name: str, infos: Sequence[Struct], create: Callable[[Struct], Object]
) -> WithResult:
    """Machine code depends on the attachments, so it is made when a queue first needs it."""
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
                result = report(error, name)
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
    return _create_all("vkCreateGraphicsPipelines", infos, _graphics_pipeline)


@command
def create_compute_pipelines(device: Device, cache: object, infos: Sequence[Struct]) -> WithResult:
    return _create_all("vkCreateComputePipelines", infos, _compute_pipeline)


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
