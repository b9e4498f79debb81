"""Runs steps one after another on every thread, with no return to Python between them.

Threads share a step through its own counters, so one that comes late finds nothing left to do. So
none waits for a thread that is yet to come, only for those that are in the step.
"""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kazanpy.device.kernels import lasting_kernel
from kazanpy.jit.control import Var, call, counting, loop, when
from kazanpy.jit.kernel import Kernel, rarely_run
from kazanpy.jit.kinds import I32, PTR
from kazanpy.jit.memory import ADDRESS, Array, Pointer, fence
from kazanpy.jit.value import Value, constant
from kazanpy.jit.workers import Watch, run_parallel

STEP_KERNEL = (PTR, PTR, PTR)
"""The step's data, and two addresses of the thread's own. Any result but 0 ends the series, and
must be the same on every thread."""

_STEP = np.dtype(
    [("kernel", ADDRESS), ("data", ADDRESS), ("busy", np.int32), ("refused", np.int32), ("", "V40")]
)
"""`busy` counts the threads that are in the step. The padding makes it a cache line long."""

_PATIENCE = 1 << 16
"""How often a thread looks whether the others have left a step, before it takes a nap."""
_NAP = 1e-4


@rarely_run
def _take_steps(steps: Pointer, start: Value, end: Value, *own: Pointer) -> Value:
    """Gives the step to go on from."""
    reached = Var(start)
    with loop() as series:
        series.leave(reached.value == end)
        step = Array(steps, _STEP)[reached.value]
        step.at("busy").atomic("add", constant(I32, 1))
        result = call(step.kernel, step.data, *own, returns=I32)
        step.at("busy").atomic("add", constant(I32, -1))
        with when(result != 0):
            step.refused, reached.value = 1, end
            series.leave()
        with counting(0, _PATIENCE), when(step.at("busy").load_atomic(I32) == 0):
            fence()
            reached.value += 1
            series.repeat()
        series.leave()
    return reached.value


def series_kernel() -> Kernel:
    return lasting_kernel(_take_steps, (PTR, I32, I32, PTR, PTR))


def run_series(
    kernels: ArrayLike, data: NDArray[Any], own: Sequence[tuple[int, int]], watch: Watch
) -> int:
    """With a thread for each of `own`. Gives how many steps were done."""
    take_steps, steps = series_kernel(), np.zeros(len(data), _STEP)
    steps["kernel"], steps["data"] = kernels, data

    def work(thread: int) -> None:
        reached, end = 0, len(steps)
        while (reached := take_steps(steps.ctypes.data, reached, end, *own[thread])) < end:
            time.sleep(_NAP)

    run_parallel(work, len(own), watch)
    return int(min(steps["refused"].nonzero()[0], default=len(steps)))
