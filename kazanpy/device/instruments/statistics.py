"""Where a render pass spends its time, and how much it draws."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.raster.state.records import BATCH_COUNTS, TILE_COUNTS, Activity

PHASES = {
    "geometry": (Activity.VERTEX, Activity.SETUP),
    "tiles": (Activity.COVERAGE, Activity.FRAGMENT, Activity.LOAD_STORE),
}


class PassStatistics:
    """The totals of all the runs of one pass."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.counts: Counter[str] = Counter()
        """Of "draws", and the fields of BATCH_COUNTS and TILE_COUNTS."""
        self.seconds: defaultdict[str, float] = defaultdict(float)
        """By the clock on the wall: "compile", and each of PHASES."""
        self.ticks = np.zeros(len(Activity), np.int64)

    def share(self, phase: str, activity: Activity) -> float:
        """The seconds of a phase, divided as the time of its threads was."""
        total = sum(int(self.ticks[each]) for each in PHASES[phase])
        return self.seconds[phase] * int(self.ticks[activity]) / max(total, 1)


class _Collector(threading.local):
    passes: list[PassStatistics] | None = None


_collector = _Collector()


@contextmanager
def pass_statistics() -> Iterator[list[PassStatistics]]:
    """Measures each render pass that this thread records meanwhile, whenever it runs."""
    outer = _collector.passes
    passes: list[PassStatistics] = []
    _collector.passes = passes
    try:
        yield passes
    finally:
        _collector.passes = outer


class Meter:
    """Measures one pass. `compiling` is the seconds that its queue has spent on kernels so far."""

    def __init__(self, totals: PassStatistics) -> None:
        self._totals, self._batches = totals, np.zeros(0, BATCH_COUNTS)

    def start(self, compiling: float) -> None:
        self._since, self._compiling = time.perf_counter(), compiling

    def lap(self, phase: str, compiling: float) -> None:
        """Charges the time since the start, or the last lap, to a phase and to compiling."""
        since, waited = self._since, compiling - self._compiling
        self.start(compiling)
        self._totals.seconds["compile"] += waited
        self._totals.seconds[phase] += self._since - since - waited

    def count_draws(self, count: int) -> None:
        self._totals.counts["draws"] += count

    def begin_round(self, workers: NDArray[Any], batches: int) -> int:
        """Gives a FRAME's `batch_counts`."""
        workers["tile_counts"], workers["ticks"] = 0, 0
        self._batches = np.zeros(batches + 1, BATCH_COUNTS)
        return int(self._batches.ctypes.data)

    def end_round(self, workers: NDArray[Any], binned: int) -> None:
        """Batches from `binned` on are left for the next round, which will count them."""
        self._totals.ticks += workers["ticks"].sum(axis=0)
        tables = {BATCH_COUNTS: self._batches[:binned], TILE_COUNTS: workers["tile_counts"]}
        for record, table in tables.items():
            for name in record.names or ():
                self._totals.counts[name] += int(table[name].sum())


def new_meter(label: str) -> Meter | None:
    """For a pass that is being recorded, if anyone has asked for that."""
    if _collector.passes is None:
        return None
    _collector.passes.append(totals := PassStatistics(label))
    return Meter(totals)
