"""A render pass, checked and laid out once so that it can run many times."""

from typing import Any

from numpy.typing import NDArray

from kazanpy.device.canvas import canvas_of
from kazanpy.device.commands import RenderPass
from kazanpy.device.draws import DrawList
from kazanpy.device.kernels import lasting_kernel
from kazanpy.device.listening import Run, current_listener, receiving
from kazanpy.device.memory import Keeper
from kazanpy.device.rounds import RunningPass
from kazanpy.device.statistics import Meter
from kazanpy.device.workspace import borrowed_workspace
from kazanpy.jit.kernel import Kernel
from kazanpy.jit.workers import Watch
from kazanpy.raster.batches import RUN_BATCHES, run_batches
from kazanpy.raster.interpolation import LOAD_CORNERS, load_corners
from kazanpy.raster.pending import FLUSH, flush
from kazanpy.raster.rows import GATHER_ROWS, gather_rows
from kazanpy.raster.tiles import RUN_TILES, run_tiles

_SMALL_BATCHES, _SMALL_TILES = 256, 4096
"""The most that a pass in a series has."""


def common_kernels() -> dict[str, Kernel]:
    """Those that every pass needs. Asking early lets them compile while other work goes on."""
    return {
        "run_tiles": lasting_kernel(run_tiles, RUN_TILES),
        "gather_rows": lasting_kernel(gather_rows, GATHER_ROWS),
        "load_corners": lasting_kernel(load_corners, LOAD_CORNERS),
        "flush": lasting_kernel(flush, FLUSH),
        "run_batches": lasting_kernel(run_batches, RUN_BATCHES),
    }


class RecordedPass:
    """With multiview, it runs once for each view."""

    def __init__(self, command: RenderPass) -> None:
        self._meter, self._command = Meter(command.label), command
        self._listener = current_listener()
        self._canvas = canvas = canvas_of(command, common_kernels)
        self.planes = canvas.planes
        probes, batch = self._listener.probes if self._listener else None, canvas.largest_batch
        self._draws = DrawList(command.draws, canvas.targets, canvas.area, batch, probes)
        self._has_effects = any(each.has_effects for each in self._draws.programs)
        self._meter.lap("compile")

    @property
    def is_small(self) -> bool:
        """It will most likely be one round, and can be begun again if it is not."""
        canvas, draws = self._canvas, self._draws.fixed
        is_watched = self._meter.is_on or self._listener
        if draws is None or self._has_effects or is_watched or len(canvas.views) > 1:
            return False
        has_pixels = canvas.area.width > 0 and canvas.area.height > 0
        batches = int(draws["first_batch"][-1])
        return has_pixels and canvas.tile_count <= _SMALL_TILES and batches <= _SMALL_BATCHES

    def link(self) -> None:
        """Waits for all the code that a pass of one round needs."""
        self._meter.start()
        for program in set(self._draws.programs):
            program.link()
        self._canvas.frame(self._command, self._canvas.views[0], first=True, last=True)
        _ = [kernel.address for kernel in self._canvas.kernels.values()]
        self._meter.lap("compile")

    def whole_frame(self) -> tuple[NDArray[Any], int, int]:
        """Of a small pass: its frame's bytes, the address of its draws, and their batches."""
        frame = self._canvas.frame(self._command, self._canvas.views[0], first=True, last=True)
        draws = self._draws.fixed
        assert draws is not None
        return frame, draws.ctypes.data, draws["first_batch"][-1]

    def run(self, watch: Watch) -> None:
        canvas, listener = self._canvas, self._listener
        if not canvas.area.width or not canvas.area.height:
            return
        draws = self._draws.records(keeper := Keeper(), watch)
        self._meter.count_draws(len(draws) - 1)
        with borrowed_workspace() as workspace, receiving(listener, self._run) as receiver:
            running = RunningPass(
                command=self._command,
                canvas=canvas,
                draws=draws,
                has_effects=self._has_effects,
                workspace=workspace,
                watch=watch,
                meter=self._meter,
                receiver=receiver,
                pixel=listener.pixel if listener else (0, 0),
            )
            for view in canvas.views:
                running.draw(view)
        del keeper  # only now, since the records point into it

    def _run(self) -> Run:
        return Run(self._command, self._draws.states, self._draws.calls())
