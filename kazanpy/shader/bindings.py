"""How a shader finds its resources: a table of descriptors, and what code is specialised on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kazanpy.jit.memory import ADDRESS
from kazanpy.spirv.stage import Stage
from kazanpy.texel.descriptor import ViewState
from kazanpy.texel.state import Sampler

PUSH_CONSTANT_SIZE = 256
LARGEST_RANGE = (1 << 31) - 1
"""Of a buffer, shaders reach this many bytes."""
ADDRESSED_BUFFERS = 1 << 18
"""The length of the table of descriptors that device addresses index."""

DESCRIPTOR = np.dtype([("address", ADDRESS), ("size", np.int32), ("variant", np.int32)])
"""A buffer's bytes, or an IMAGE record. `variant` indexes `ResourceState.variants`, and is -1 for
a null descriptor. A table starts with a null descriptor, where every bad index leads; then come the
elements of each of the stage's resources, in order."""


class Variant(NamedTuple):
    view: ViewState | None = None
    sampler: Sampler | None = None


class ResourceState(NamedTuple):
    length: int = 1
    variants: tuple[Variant, ...] = ()
    """The distinct states of the elements. Each gets a copy of the code that uses the resource."""
    complete: bool = True
    """No element is null."""


class Probes(NamedTuple):
    """What instrumented code reports; see `probes`."""

    checks: bool = False
    """Faults, and what shaders print."""
    explains: bool = False
    """What becomes of each draw's primitives and fragments, and of those at one pixel."""
    traces: bool = False
    """The values of the fragment shader at that pixel."""


@dataclass(frozen=True, repr=False)
class BoundStage:
    """A stage with the state of each of its resources: all that its code depends on."""

    stage: Stage
    resources: tuple[ResourceState, ...]
    probes: Probes | None = None

    @property
    def label(self) -> str:
        """What a profiler calls it."""
        return self.stage.name

    def __repr__(self) -> str:
        return f"BoundStage({self.stage.key}, {self.resources}, {self.probes})"
