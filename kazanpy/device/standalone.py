"""Compiles one entry point with no pipeline round it, against state made up to suit it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from kazanpy.device.pipeline import check_stage
from kazanpy.jit import backend
from kazanpy.jit.kernel import Body, Kernel, compile_times, emit_text
from kazanpy.jit.kinds import Kind
from kazanpy.jit.target import current_target
from kazanpy.raster.fragment import SHADE_FRAGMENTS, shade_fragments
from kazanpy.raster.output import OutputState
from kazanpy.raster.records import MAX_ATTACHMENTS
from kazanpy.raster.sample_tests import SampleTests
from kazanpy.raster.state import PipelineState, VertexAttribute
from kazanpy.raster.targets import Targets
from kazanpy.raster.varyings import Varyings
from kazanpy.raster.vertex import SHADE_VERTICES, shade_vertices
from kazanpy.shader.bindings import BoundStage, ResourceState, Variant
from kazanpy.shader.compute import COMPUTE, compute
from kazanpy.shader.image_formats import DECLARED_FORMATS
from kazanpy.shader.images import image_type
from kazanpy.spirv.grammar import ExecutionModel
from kazanpy.spirv.resources import Resource
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import ImageType, IntType, SampledImageType, SamplerType, Type
from kazanpy.texel.descriptor import ViewState
from kazanpy.texel.formats import FORMATS, Format
from kazanpy.texel.state import Sampler


class CompileReport(NamedTuple):
    seconds: dict[str, float]
    text: str | None


def _format_for(scalar: Type, real: str) -> Format:
    if isinstance(scalar, IntType):
        return FORMATS["R32G32B32A32_SINT" if scalar.signed else "R32G32B32A32_UINT"]
    return FORMATS[real]


def _state_for(resource: Resource) -> ResourceState:
    variants: tuple[Variant, ...] = ()
    if isinstance(resource.type, SamplerType):
        variants = (Variant(None, Sampler()),)
    elif isinstance(resource.type, ImageType | SampledImageType):
        image = image_type(resource.type)
        format = _format_for(
            image.sampled_type, "D32_SFLOAT" if image.depth == 1 else "R8G8B8A8_UNORM"
        )
        if image.format in DECLARED_FORMATS:
            format = FORMATS[DECLARED_FORMATS[image.format]]
        variants = (Variant(ViewState(format, mipmapped=True), Sampler()),)
    return ResourceState(resource.count or 1, variants)


def _kernel_for(stage: Stage) -> tuple[Body, Sequence[Kind], tuple[object, ...]]:
    bound = BoundStage(stage, tuple(_state_for(resource) for resource in stage.resources))
    if stage.model == ExecutionModel.GLCompute:
        return compute, COMPUTE, (bound,)
    if stage.model == ExecutionModel.Vertex:
        attributes = tuple(
            VertexAttribute(
                location=slot.location,
                binding=0,
                format=_format_for(slot.scalar, "R32G32B32A32_SFLOAT"),
            )
            for slot in stage.inputs.slots
        )
        words = tuple((s.location, c) for s in stage.outputs.slots for c in s.components)
        return shade_vertices, SHADE_VERTICES, (bound, attributes, Varyings((words, (), ())), True)
    formats = {s.location: _format_for(s.scalar, "R8G8B8A8_UNORM") for s in stage.outputs.slots}
    targets = Targets(tuple(map(formats.get, range(MAX_ATTACHMENTS))), FORMATS["D32_SFLOAT"])
    state = PipelineState(depth_test=True, depth_write=True)
    tests = SampleTests.of(state, targets, counts=False, filled=True)
    output = OutputState.of(state, targets, stage, tests)
    return shade_fragments, SHADE_FRAGMENTS, (bound, Varyings.rasterized(None, stage), output)


def compile_stage(stage: Stage, emit: Literal["llvm", "asm"] | None = None) -> CompileReport:
    """Always compiles afresh, so that the times mean something."""
    check_stage(stage)
    body, signature, settings = _kernel_for(stage)
    with compile_times() as seconds:
        _ = Kernel(body, signature, settings, "").address
    del seconds["cache"]
    text = emit_text(body, signature, *settings) if emit else None
    if text and emit == "asm":
        text = backend.assembly(text, current_target())
    return CompileReport(seconds, text)
