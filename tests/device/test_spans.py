"""Restarts are found in pieces, by several threads, for many draws at once."""

import numpy as np
import pytest

from kazanpy.device.calls import DRAW_CALL
from kazanpy.device.spans import restart_runs
from kazanpy.jit.workers import Watch


def strips(indices, count):
    """The first triangle and the start of each strip, and then the number of triangles."""
    values = indices[:count].tolist() + [0] * (count - len(indices))
    ends = [at for at, value in enumerate(values) if value == np.iinfo(indices.dtype).max]
    runs, total = [], 0
    for start, end in zip([0, *(at + 1 for at in ends)], [*ends, count], strict=True):
        if end - start > 2:
            runs.append((total, start))
            total += end - start - 2
    return runs, total


@pytest.mark.parametrize("size", [1, 2, 4])
def test_runs_match_a_plain_scan(monkeypatch, size):
    monkeypatch.setenv("KAZANPY_THREADS", "3")
    indices = np.random.default_rng(size).integers(-1, 9, 600_000).astype(f"u{size}")
    spans = [(0, 600_000), (5, 0), (17, 40), (599_990, 25), (700_000, 4), (65_000, 70_000)]
    calls = np.zeros(len(spans), DRAW_CALL)
    calls["indices"], calls["index_limit"] = indices.ctypes.data, len(indices)
    calls["numbers"][:, [2, 0]] = spans
    runs, last = restart_runs(calls, np.array([(3, 1, size)] * len(spans)), Watch())
    for (first, count), found in zip(spans, np.split(runs, last[:-1] + 1), strict=True):
        assert (found[:-1].tolist(), found[-1]["first_primitive"]) == strips(indices[first:], count)
