"""The depth test."""

from dataclasses import dataclass

from kazanpy.jit.kinds import F32
from kazanpy.jit.memory import Record
from kazanpy.jit.ops import bitcast, clamp, select, to_bits
from kazanpy.jit.value import Value
from kazanpy.raster.state import PipelineState
from kazanpy.raster.targets import Targets
from kazanpy.texel.codec import pack
from kazanpy.texel.filtering import COMPARISONS
from kazanpy.texel.formats import Format, Numeric
from kazanpy.texel.state import CompareOp


@dataclass(frozen=True)
class DepthTest:
    format: Format
    compare: CompareOp
    write: bool

    @staticmethod
    def of(state: PipelineState, targets: Targets) -> "DepthTest | None":
        if not state.depth_test or targets.depth is None:
            return None
        return DepthTest(targets.depth, state.depth_compare, state.depth_write)

    def apply(self, z: Value, viewport: Record, stored: Value, mask: Value) -> tuple[Value, Value]:
        """The lanes that pass, and the words that the attachment should then hold."""
        z = clamp(z, viewport.depth_range[0], viewport.depth_range[1])
        if self.format.numeric is Numeric.SFLOAT:
            new, passes = to_bits(z), COMPARISONS[self.compare](z, bitcast(stored, F32))
        else:
            new, bits = pack(self.format, [z])[0], self.format.channels[0].bits
            passes = COMPARISONS[self.compare](new, stored & (1 << bits) - 1)
        return mask & passes, select(mask & passes, new, stored)
