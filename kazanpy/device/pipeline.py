"""Pipelines: linked shader stages and the fixed-function state around them."""

from collections.abc import Iterable

from kazanpy.raster.state import PipelineState
from kazanpy.spirv.link import link
from kazanpy.spirv.stage import Stage


class GraphicsPipeline:
    """Stages are linked here. Machine code is made when a draw is first recorded, since it also
    depends on the formats of the attachments and textures."""

    def __init__(self, stages: Iterable[Stage], state: PipelineState | None = None) -> None:
        self.linked = link(stages)
        self.state = state or PipelineState()

    @property
    def stages(self) -> tuple[Stage, ...]:
        """In pipeline order."""
        return self.linked.stages
