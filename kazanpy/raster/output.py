"""What a draw does to its attachments, and so how much of that can be put off or skipped."""

from dataclasses import dataclass, replace
from functools import cached_property

from kazanpy.errors import UsageError
from kazanpy.raster.blend import blends, written_bits
from kazanpy.raster.coverage import Coverage, Shading
from kazanpy.raster.depth import DepthTest
from kazanpy.raster.state import ColorComponent, ColorState, PipelineState
from kazanpy.raster.targets import Targets
from kazanpy.shader.effects import Effects, effects_of
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import IntType


@dataclass(frozen=True)
class OutputState:
    targets: Targets
    colors: tuple[ColorState | None, ...]
    """None where nothing is written."""
    depth: DepthTest | None
    effects: Effects

    @staticmethod
    def of(state: PipelineState, targets: Targets, fragment: Stage | None) -> "OutputState":
        colors = tuple(_color(state, targets, fragment, i) for i in range(len(targets.colors)))
        effects = effects_of(fragment) if fragment else Effects()
        return OutputState(targets, colors, DepthTest.of(state, targets), effects)

    @cached_property
    def late(self) -> bool:
        """Whether the depth test has to wait for the shader."""
        effects, depth = self.effects, self.depth
        if depth is None or effects.early_tests:
            return False
        return effects.writes_depth or effects.writes_memory or (effects.discards and depth.write)

    @cached_property
    def shading(self) -> Shading:
        effects = self.effects
        if self.late or effects.writes_memory:
            return Shading.EVERY
        written = [(f, c) for f, c in zip(self.targets.colors, self.colors, strict=True) if f and c]
        if not written:
            return Shading.NONE
        mixes = effects.discards or any(blends(*each) for each in written)
        return Shading.EVERY if mixes else Shading.LAST

    @property
    def coverage(self) -> Coverage:
        depth = self.depth
        if depth and self.late:
            # What fails now would fail later too, unless the shader changes its depth or must run.
            must_run = self.effects.writes_depth or self.effects.writes_memory
            depth = None if must_run else replace(depth, write=False)
        return Coverage(self.targets.without_colors(), depth, self.shading)

    @property
    def order(self) -> int:
        """Equal for draws that may be pending together: those that are shaded in turn, and those
        that overwrite exactly the same channels."""
        if self.shading is Shading.EVERY:
            return -1
        return sum(int(color.write_mask) << 4 * i for i, color in enumerate(self.colors) if color)


def _color(
    state: PipelineState, targets: Targets, fragment: Stage | None, index: int
) -> ColorState | None:
    format = targets.colors[index]
    slots = [slot for slot in fragment.outputs.slots if slot.location == index] if fragment else []
    if format is None or fragment is None or not slots:
        return None
    for slot in slots:
        if format.is_integer != isinstance(slot.scalar, IntType) or slot.scalar.width == 64:
            raise UsageError(
                f"output {slot} of {fragment.name} cannot be written to a {format} attachment. "
                "Integers need an integer format, floats any other, and neither may have 64 bits."
            )
    color = state.colors[index] if index < len(state.colors) else ColorState()
    mask = ColorComponent(color.write_mask)
    return replace(color, write_mask=mask) if written_bits(format, mask) else None
