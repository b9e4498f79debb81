"""Chooses the kernels that draw with one pipeline, and links them in a PROGRAM record."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kazanpy.jit.kernel import Body, Kernel, cached_kernel
from kazanpy.jit.kinds import Kind
from kazanpy.raster.assembly import ASSEMBLE, Assembly, assemble
from kazanpy.raster.coverage import COVER, Shading, cover
from kazanpy.raster.expand import Expansion, expand
from kazanpy.raster.fragment import SHADE_FRAGMENTS, shade_fragments
from kazanpy.raster.output import OutputState
from kazanpy.raster.pending import COLLECT, collect
from kazanpy.raster.records import BATCH, CORNERS, PROGRAM
from kazanpy.raster.sample_tests import SampleTests
from kazanpy.raster.setup import SET_UP, Facing, set_up
from kazanpy.raster.state import PipelineState, PolygonMode, Topology
from kazanpy.raster.targets import Targets
from kazanpy.raster.topology import shape_of
from kazanpy.raster.varyings import Varyings
from kazanpy.raster.vertex import SHADE_VERTICES, shade_vertices
from kazanpy.shader.bindings import BoundStage
from kazanpy.spirv.grammar import ExecutionModel

_CORNERS_DRAWN = {PolygonMode.FILL: 3, PolygonMode.LINE: 2, PolygonMode.POINT: 1}


class Use(NamedTuple):
    """What a draw adds to its pipeline's state."""

    index_size: int
    counts_samples: bool


class Program:
    """Each kernel is specialised on no more than it needs, so most are shared between pipelines."""

    def __init__(
        self,
        stages: Sequence[BoundStage],
        state: PipelineState,
        targets: Targets,
        use: Use,
        largest_batch: int,
    ) -> None:
        self._kernels: dict[str, Kernel] = {}
        self._record = np.zeros((), PROGRAM)
        self.address: int = self._record.ctypes.data
        self.shape = shape_of(state.topology, state.patch_control_points)
        self.batch_size = min(largest_batch, BATCH * CORNERS // self.shape.corners)
        """The most primitives that a thread takes at once."""
        fragment = stages[-1] if stages[-1].stage.model == ExecutionModel.Fragment else None
        vertex = stages[0]
        varyings = Varyings()
        if not state.rasterizer_discard:
            varyings = self._rasterize(vertex, fragment, state, targets, use, len(self.shape.drawn))
            self._kernels["after_vertex"] = self._kernels.get("expand") or self._kernels["setup"]
        self._add(
            "vertex", shade_vertices, SHADE_VERTICES, vertex, state.attributes, varyings, True
        )
        patch_size = state.patch_control_points if state.topology == Topology.PATCH_LIST else 0
        restarts = state.primitive_restart and use.index_size > 0
        assembly = Assembly(state.topology, patch_size, use.index_size, restarts, False)
        self._add("assemble", assemble, ASSEMBLE, assembly)
        self._record["vertex_rows"], self._record["batch_size"] = varyings.rows, self.batch_size

    def _add(self, field: str, body: Body, signature: Sequence[Kind], *settings: object) -> None:
        self._kernels[field] = cached_kernel(body, signature, *settings)

    def _rasterize(
        self,
        last: BoundStage,
        fragment: BoundStage | None,
        state: PipelineState,
        targets: Targets,
        use: Use,
        corners: int,
    ) -> Varyings:
        """Adds the kernels that follow the last stage, whose primitives have this many corners.
        Gives what that stage must write."""
        drawn = _CORNERS_DRAWN[state.polygon_mode] if corners == 3 else corners
        tests = SampleTests.of(state, targets, counts=use.counts_samples, filled=drawn == 3)
        output = OutputState.of(state, targets, fragment.stage if fragment else None, tests)
        fragment = None if output.shading is Shading.NONE else fragment
        varyings = Varyings.rasterized(last.stage, fragment.stage if fragment else None, drawn)
        if fragment:  # first, as it takes the longest to compile
            self._add("fragment", shade_fragments, SHADE_FRAGMENTS, fragment, varyings, output)
            self._add("collect", collect, COLLECT, output.packing)
        self._add("coverage", cover, COVER, output.coverage(varyings.routing, state.sample_mask))
        facing = Facing(state.cull_mode, state.front_face) if corners == 3 else None
        self._add(
            "setup",
            set_up,
            SET_UP,
            facing if drawn == 3 else None,
            varyings.routing,
            targets.samples,
        )
        if drawn < 3:
            bias = targets.depth if facing and state.depth_bias else None
            self._add("expand", expand, SET_UP, Expansion(varyings, drawn, facing, bias))
        record = self._record
        record["perspective_end"], record["linear_end"], record["flat_end"] = varyings.ends
        record["rows"], record["order"] = varyings.rows, output.order
        record["clip_distances"] = varyings.clip_distances
        record["viewport_offset"] = varyings.routing.viewport_offset
        return varyings

    def link(self) -> None:
        """Waits for the kernels, and fills in the record."""
        for name, kernel in self._kernels.items():
            self._record[name] = kernel.address
