import ctypes
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from kazanpy.jit import backend, kernel, tiers
from kazanpy.jit.control import loop
from kazanpy.jit.kinds import I32, PTR

PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int32)


def scale(factor, n):
    return n * factor


def spin(flag):
    with loop() as region:
        region.leave(flag.load_atomic(I32) != 0)
    return flag.load(I32)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KAZANPY_CACHE", str(tmp_path))
    kernel._in_use.clear()
    yield tmp_path
    tiers.finish()


@pytest.fixture
def held(monkeypatch):
    """Nothing is improved until somebody asks."""
    monkeypatch.setattr(tiers, "_improve", lambda improvements: None)


def quickly(body, signature, *settings):
    with tiers.quick_tier(lambda: True):
        made = kernel.cached_kernel(body, signature, *settings)
        return made, made.address


def test_the_cache_gets_only_good_code(folder, held):
    made, _ = quickly(scale, [I32], 3)
    assert made(7) == 21
    assert not list(folder.iterdir())
    tiers.finish()
    (entry,) = folder.iterdir()
    improved = entry.read_bytes()
    entry.unlink()
    kernel._in_use.clear()
    assert kernel.cached_kernel(scale, [I32], 3)(7) == 21
    assert entry.read_bytes() == improved


def test_an_address_that_was_handed_out_leads_to_the_good_code(held, monkeypatch):
    _made, address = quickly(scale, [I32], 3)
    assert PROTOTYPE(address)(7) == 21
    prepare, marked = backend.prepare, kernel.emit_text(scale, [I32], 5)
    monkeypatch.setattr(backend, "prepare", lambda text, target: prepare(marked, target))
    tiers.finish()
    assert PROTOTYPE(address)(7) == 35


def test_without_haste_an_address_is_that_of_good_code(folder, held):
    made, quick = quickly(scale, [I32], 3)
    assert quickly(scale, [I32], 3) == (made, quick)
    with tiers.quick_tier(lambda: False):
        assert made.address != quick
    assert len(list(folder.iterdir())) == 1


def test_quick_code_may_be_running_when_it_is_replaced(held):
    made, _ = quickly(spin, [PTR])
    flag, results = np.zeros(1, np.int32), []
    thread = threading.Thread(target=lambda: results.append(made(flag.ctypes.data)))
    thread.start()
    tiers.finish()
    flag[0] = 9
    thread.join()
    assert results == [9]


def test_a_failed_improvement_leaves_the_quick_code(held, monkeypatch):
    made, _ = quickly(scale, [I32], 3)
    monkeypatch.setattr(backend, "prepare", lambda text, target: bytes(1 << 62))
    assert PROTOTYPE(made.address)(7) == 21


SCRIPT = """
import os
from kazanpy.jit import kernel, tiers
from kazanpy.jit.kinds import I32

def scale(factor, n):
    return n * factor

with tiers.quick_tier(lambda: True):
    kernels = [kernel.cached_kernel(scale, [I32], factor) for factor in range(9)]
    assert [each(2) for each in kernels] == list(range(0, 18, 2))
"""
FORK = """
if not os.fork():
    assert len(os.listdir(os.environ["KAZANPY_CACHE"])) == 9
    assert kernels[3].address and kernel.cached_kernel(scale, [I32], 10)(2) == 20
else:
    assert os.wait()[1] == 0
"""
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork()")


@pytest.mark.parametrize(
    ("ending", "status", "entries"),
    [("", 0, 9), ("raise SystemExit(3)", 3, 9), pytest.param(FORK, 0, 10, marks=forks)],
    ids=["return", "exit", "fork"],
)
def test_a_short_process_fills_the_cache(folder, ending, status, entries):
    command = [sys.executable, "-W", "ignore", "-c", SCRIPT + ending]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (status, "")
    assert len(list(folder.glob("*.kernel"))) == entries
