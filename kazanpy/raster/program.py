"""Chooses the kernels that draw with one pipeline, and links them in a PROGRAM record."""

import numpy as np

from kazanpy.jit.kernel import Kernel, cached_kernel
from kazanpy.raster.assembly import ASSEMBLE, assemble
from kazanpy.raster.coverage import COVER, Shading, cover
from kazanpy.raster.fragment import SHADE_FRAGMENTS, shade_fragments
from kazanpy.raster.output import OutputState
from kazanpy.raster.pending import COLLECT, collect
from kazanpy.raster.records import PROGRAM
from kazanpy.raster.rows import Varyings
from kazanpy.raster.setup import SET_UP, set_up
from kazanpy.raster.state import PipelineState
from kazanpy.raster.targets import Targets
from kazanpy.raster.vertex import SHADE_VERTICES, shade_vertices
from kazanpy.shader.bindings import BoundStage


class Program:
    """Each kernel is specialised on no more than it needs, so most are shared between pipelines."""

    def __init__(
        self,
        vertex: BoundStage,
        fragment: BoundStage | None,
        state: PipelineState,
        targets: Targets,
        index_size: int,
    ) -> None:
        output = OutputState.of(state, targets, fragment.stage if fragment else None)
        fragment = None if output.shading is Shading.NONE else fragment
        self._varyings = varyings = Varyings.read_by(fragment.stage if fragment else None)
        self._order, samples = output.order, targets.samples
        self._kernels: dict[str, Kernel] = {}
        if fragment:  # first, as it takes the longest to compile
            self._kernels = {
                "fragment": cached_kernel(
                    shade_fragments, SHADE_FRAGMENTS, fragment, varyings, output
                ),
                "collect": cached_kernel(collect, COLLECT, samples, output.effects.needs_quads),
            }
        self._kernels |= {
            "vertex": cached_kernel(
                shade_vertices, SHADE_VERTICES, vertex, state.attributes, varyings
            ),
            "coverage": cached_kernel(cover, COVER, output.coverage),
            "setup": cached_kernel(set_up, SET_UP, state.cull_mode, state.front_face, samples),
            "assemble": cached_kernel(assemble, ASSEMBLE, state.topology, index_size),
        }
        self._record = np.zeros((), PROGRAM)
        self.address: int = self._record.ctypes.data
        self.rows = varyings.rows

    def link(self) -> None:
        """Waits for the kernels, and fills in the record."""
        record = self._record
        for name, kernel in self._kernels.items():
            record[name] = kernel.address
        record["perspective_end"], record["linear_end"], record["flat_end"] = self._varyings.ends
        record["rows"], record["order"] = self.rows, self._order
