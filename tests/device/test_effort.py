import numpy as np
import pytest

from benchmarks.contestants import KAZANPY, render
from benchmarks.workloads import WORKLOADS
from kazanpy.device import effort
from kazanpy.jit import kernel, tiers


@pytest.mark.parametrize(
    ("workload", "size", "light"),
    [
        ("blend", (64, 64), True),
        ("blend", (1920, 1080), False),
        ("mesh", (64, 64), False),
        ("compute", (64, 64), False),
    ],
)
def test_many_pixels_or_vertices_are_not_light(workload, size, light):
    assert effort.is_light(WORKLOADS[workload](size).commands) == light


@pytest.mark.parametrize("workload", ["blend", "texture", "march", "msaa"])
def test_quick_code_and_good_code_give_the_same_bytes(workload, monkeypatch):
    monkeypatch.setenv("KAZANPY_CACHE", "off")
    monkeypatch.setattr(effort, "LIGHT_WORK", 1 << 40)
    monkeypatch.setattr(tiers, "_improve", lambda improvements: None)
    monkeypatch.setattr(kernel, "_in_use", {})
    frame = WORKLOADS[workload]((96, 64))
    quick = render(KAZANPY, frame)
    assert tiers._unfinished
    tiers.finish()
    assert np.array_equal(render(KAZANPY, frame), quick)
