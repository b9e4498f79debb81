"""The device: buffers, images, pipelines and commands, in numpy memory and with Vulkan's semantics.

Every front door of kazanpy records these commands. The package is internal.
"""

from kazanpy.device.commands import (
    Attachment,
    Bindings,
    CombinedImageSampler,
    Command,
    Descriptor,
    Dispatch,
    Draw,
    IndexBuffer,
    RenderPass,
    VertexBuffer,
)
from kazanpy.device.pipeline import ComputePipeline, GraphicsPipeline
from kazanpy.device.recording import Recording, record, submit
from kazanpy.device.resources import Buffer, BufferView, Image, ImageView
from kazanpy.device.standalone import CompileReport, compile_stage
from kazanpy.raster.state import (
    Blend,
    BlendFactor,
    BlendOp,
    ColorComponent,
    ColorState,
    CullMode,
    DynamicState,
    FrontFace,
    LoadOp,
    PipelineState,
    Rect,
    StoreOp,
    Topology,
    VertexAttribute,
    Viewport,
)
from kazanpy.texel.state import AddressMode, BorderColor, CompareOp, Filter, Sampler

__all__ = [
    "AddressMode",
    "Attachment",
    "Bindings",
    "Blend",
    "BlendFactor",
    "BlendOp",
    "BorderColor",
    "Buffer",
    "BufferView",
    "ColorComponent",
    "ColorState",
    "CombinedImageSampler",
    "Command",
    "CompareOp",
    "CompileReport",
    "ComputePipeline",
    "CullMode",
    "Descriptor",
    "Dispatch",
    "Draw",
    "DynamicState",
    "Filter",
    "FrontFace",
    "GraphicsPipeline",
    "Image",
    "ImageView",
    "IndexBuffer",
    "LoadOp",
    "PipelineState",
    "Recording",
    "Rect",
    "RenderPass",
    "Sampler",
    "StoreOp",
    "Topology",
    "VertexAttribute",
    "VertexBuffer",
    "Viewport",
    "compile_stage",
    "record",
    "submit",
]
