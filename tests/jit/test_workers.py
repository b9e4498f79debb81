import os
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest

from kazanpy.errors import UsageError
from kazanpy.jit.running.workers import in_background, start_team, thread_count


def run_script(text):
    """In a process of its own, for what would disturb the test runner."""
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(text)]
    root = Path(__file__).parents[2]
    return subprocess.check_output(command, cwd=root, text=True, timeout=120).split()


def test_thread_count(monkeypatch):
    monkeypatch.setenv("KAZANPY_THREADS", " 5 ")
    assert thread_count() == 5
    monkeypatch.delenv("KAZANPY_THREADS")
    assert 1 <= thread_count() <= os.cpu_count()


@pytest.mark.parametrize("setting", ["0", "-1", "two", "1.5", "257"])
def test_a_bad_thread_count_is_explained(monkeypatch, setting):
    monkeypatch.setenv("KAZANPY_THREADS", setting)
    with pytest.raises(UsageError, match="from 1 to 256"):
        thread_count()


def run_team(work, count):
    for thread in start_team(work, count):
        thread.join()


def test_a_team_runs_at_once():
    barrier, seen = threading.Barrier(5), []
    run_team(lambda index: (barrier.wait(60), seen.append(index)), 5)
    assert sorted(seen) == [0, 1, 2, 3, 4]


def test_errors_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_background(divmod, 1, 0)()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_compilation_can_compile_and_run():
    assert run_script("""
        import os, signal, threading, time
        from llvmlite.binding import ffi
        from kazanpy.jit.running.kernel import kernel
        from kazanpy.jit.graph.kinds import I32
        from kazanpy.jit.running.workers import in_background
        def run(factor):
            compiled = kernel(lambda n: n * factor, [I32])
            print(compiled(7), flush=True)
        def compile_slowly():
            with ffi.lib._lock:
                started.set()
                time.sleep(0.2)
        run(2)
        started = threading.Event()
        in_background(compile_slowly)
        started.wait()
        if os.fork() == 0:
            signal.alarm(30)
            run(3)
            os._exit(0)
        os.wait()
        run(4)
    """) == ["14", "21", "28"]


@pytest.mark.skipif(sys.platform != "linux", reason="knows Linux's rounding modes")
def test_workers_round_to_nearest_whatever_their_creator_does():
    assert run_script("""
        import ctypes
        from kazanpy.jit.running.workers import start_thread
        one, tiny, process = 1.0, 2.0**-60, ctypes.CDLL(None)
        assert 0 in map(process.fesetround, (0x800, 0x400000))  # upward on x86, then on Arm
        print(one + tiny > one)
        start_thread(lambda: print(one + tiny > one)).join()
    """) == ["True", "False"]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="no CPU affinity here")
def test_threads_are_pinned_only_while_they_need_every_cpu():
    usable = os.sched_getaffinity(0)

    def places(count):
        found = []
        run_team(lambda _: found.append(sorted(os.sched_getaffinity(0))), count)
        return sorted(found)

    assert places(len(usable)) == [[cpu] for cpu in sorted(usable)]
    assert places(len(usable) + 1) == [sorted(usable)] * (len(usable) + 1)
    assert os.sched_getaffinity(0) == usable
