"""Pipelines: linked shader stages and the fixed-function state around them."""

from collections.abc import Iterable

from kazanpy.errors import LimitError, UsageError
from kazanpy.raster.modes import check_primitives
from kazanpy.raster.records import MAX_VERTEX_BUFFERS
from kazanpy.raster.state import PipelineState
from kazanpy.shader.capabilities import check_capabilities
from kazanpy.spirv.grammar import ExecutionModel
from kazanpy.spirv.link import link
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import stage_name

MAX_ATTRIBUTE_OFFSET = (1 << 30) - 1


def check_stage(stage: Stage) -> None:
    _ = stage.kind  # which refuses those that cannot be run
    check_capabilities(stage)


class ComputePipeline:
    def __init__(self, stage: Stage) -> None:
        if stage.model != ExecutionModel.GLCompute:
            raise UsageError(
                f"{stage.name} is a {stage_name(stage.model)} shader, not a compute one."
            )
        check_stage(stage)
        self.stage = stage


class GraphicsPipeline:
    """Stages are linked here. Machine code is made when a draw is first recorded, since it also
    depends on the formats of the attachments and textures."""

    def __init__(self, stages: Iterable[Stage], state: PipelineState | None = None) -> None:
        self.linked = link(stages)
        self.state = state or PipelineState()
        for stage in self.stages:
            check_stage(stage)
        check_primitives(self.stages, self.state)
        vertex = self.stages[0]
        used = {s.location for s in vertex.inputs.slots if s.variable in vertex.used_variables}
        self.used_attributes = [each for each in self.state.attributes if each.location in used]
        for each in self.used_attributes:
            if not 0 <= each.divisor < 1 << 32:
                raise UsageError(f"{each} needs a divisor that fits in a uint32.")
            if not (
                0 <= each.binding < MAX_VERTEX_BUFFERS and 0 <= each.offset <= MAX_ATTRIBUTE_OFFSET
            ):
                raise LimitError(
                    f"{each} needs a binding under {MAX_VERTEX_BUFFERS} and an offset of at most "
                    f"{MAX_ATTRIBUTE_OFFSET}."
                )

    @property
    def stages(self) -> tuple[Stage, ...]:
        """In pipeline order."""
        return self.linked.stages
