"""kazanpy's pipeline state, as Vulkan's create-info structs."""

from typing import Any, NamedTuple

from benchmarks.vulkan.binding import VK
from benchmarks.vulkan.device import Device
from benchmarks.vulkan.layouts import Layout, stage_flag
from kazanpy.device.pipeline import ComputePipeline, GraphicsPipeline
from kazanpy.raster.state import ColorState, PipelineState
from kazanpy.spirv.stage import Stage

DYNAMIC_STATES = [
    VK.DYNAMIC_STATE_VIEWPORT,
    VK.DYNAMIC_STATE_SCISSOR,
    VK.DYNAMIC_STATE_BLEND_CONSTANTS,
]


class Target(NamedTuple):
    """What a Vulkan pipeline must know of its render pass."""

    render_pass: int
    color_count: int
    samples: int


def vertex_streams(state: PipelineState) -> list[tuple[int, bool]]:
    """(binding, per instance) of each Vulkan binding: there, a rate belongs to a whole binding."""
    return sorted({(each.binding, each.per_instance) for each in state.attributes})


def create_pipeline(
    device: Device,
    pipeline: GraphicsPipeline,
    layout: Layout,
    target: Target,
    strides: tuple[int, ...],
    viewport_count: int,
) -> int:
    state = pipeline.state
    colors = [*state.colors, *[ColorState()] * target.color_count][: target.color_count]
    info = {
        "pStages": [_stage(device, stage) for stage in pipeline.stages],
        "pVertexInputState": _vertex_input(state, strides),
        "pInputAssemblyState": {"topology": state.topology},
        "pViewportState": {"viewportCount": viewport_count, "scissorCount": viewport_count},
        "pRasterizationState": {
            "cullMode": state.cull_mode,
            "frontFace": state.front_face,
            "lineWidth": 1.0,
        },
        "pMultisampleState": {"rasterizationSamples": target.samples},
        "pDepthStencilState": {
            "depthTestEnable": state.depth_test,
            "depthWriteEnable": state.depth_write,
            "depthCompareOp": state.depth_compare,
        },
        "pColorBlendState": {"pAttachments": list(map(_color, colors))},
        "pDynamicState": {"pDynamicStates": DYNAMIC_STATES},
        "layout": layout.handle,
        "renderPass": target.render_pass,
    }
    handle = device.vk.output("CreateGraphicsPipelines", device.handle, 0, 1, [info], None)
    return device.own("Pipeline", handle)


def create_compute_pipeline(device: Device, pipeline: ComputePipeline, layout: Layout) -> int:
    info = {
        "flags": VK.PIPELINE_CREATE_DISPATCH_BASE_BIT,
        "stage": _stage(device, pipeline.stage),
        "layout": layout.handle,
    }
    handle = device.vk.output("CreateComputePipelines", device.handle, 0, 1, [info], None)
    return device.own("Pipeline", handle)


def _stage(device: Device, stage: Stage) -> dict[str, Any]:
    code = stage.module.data
    return {
        "stage": stage_flag(stage),
        "module": device.create("ShaderModule", codeSize=len(code), pCode=code),
        "pName": stage.entry.name,
        "pSpecializationInfo": _specialization(stage),
    }


def _specialization(stage: Stage) -> dict[str, Any] | None:
    module, data, entries = stage.module, b"", []
    for each in module.specialization_constants:
        if each.spec_id in module.specialization:
            bits = module.constants[each.id].value
            assert isinstance(bits, int)
            value = bits.to_bytes(getattr(each.type, "width", 32) // 8, "little")  # bool: 32 bits
            entries.append((each.spec_id, len(data), len(value)))
            data += value
    return {"pMapEntries": entries, "dataSize": len(data), "pData": data} if entries else None


def _vertex_input(state: PipelineState, strides: tuple[int, ...]) -> dict[str, Any]:
    streams = vertex_streams(state)
    return {
        "pVertexBindingDescriptions": [
            {"binding": index, "stride": strides[index], "inputRate": per_instance}
            for index, (_, per_instance) in enumerate(streams)
        ],
        "pVertexAttributeDescriptions": [
            {
                "location": each.location,
                "binding": streams.index((each.binding, each.per_instance)),
                "format": each.format.number,
                "offset": each.offset,
            }
            for each in state.attributes
        ],
    }


def _color(color: ColorState) -> dict[str, Any]:
    info: dict[str, Any] = {"colorWriteMask": color.write_mask}
    if blend := color.blend:
        info |= {
            "blendEnable": True,
            "srcColorBlendFactor": blend.src_color,
            "dstColorBlendFactor": blend.dst_color,
            "colorBlendOp": blend.color_op,
            "srcAlphaBlendFactor": blend.src_alpha,
            "dstAlphaBlendFactor": blend.dst_alpha,
            "alphaBlendOp": blend.alpha_op,
        }
    return info
