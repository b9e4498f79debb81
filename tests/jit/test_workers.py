import os
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest

from kazanpy.errors import TimeLimitError, UsageError
from kazanpy.jit.control import loop
from kazanpy.jit.kernel import kernel
from kazanpy.jit.kinds import I32, PTR
from kazanpy.jit.workers import Watch, in_background, run_parallel, thread_count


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


def test_all_jobs_run_at_once():
    barrier, seen = threading.Barrier(5), []
    run_parallel(lambda index: (barrier.wait(60), seen.append(index)), 5, Watch())
    assert sorted(seen) == [0, 1, 2, 3, 4]


def test_errors_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_parallel(lambda index: 1 / index, 2, Watch())
    with pytest.raises(ZeroDivisionError):
        in_background(divmod, 1, 0)()


def test_a_time_out_stops_an_endless_loop():
    def spin(flag):
        with loop() as region:
            region.leave(flag.load_atomic(I32) != 0)

    endless, watch, stopped = kernel(spin, [PTR]), Watch(0.02), []
    with pytest.raises(TimeLimitError, match="endless loop"):
        run_parallel(lambda _: stopped.append(endless(watch.address)), 2, watch)
    assert len(stopped) == 2
    run_parallel(stopped.append, 2, Watch())
    assert len(stopped) == 4


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_raises_the_flag_and_waits():
    assert run_script("""
        import ctypes, signal, threading, time
        from kazanpy.jit.workers import Watch, run_parallel
        signal.signal(signal.SIGINT, signal.default_int_handler)
        watch = Watch()
        def work(index):
            while not ctypes.c_int32.from_address(watch.address).value:
                time.sleep(0.2)
                if not sent:
                    sent.append(signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))
            print("stopped")
        sent = []
        try:
            run_parallel(work, 1, watch)
        except KeyboardInterrupt:
            print("interrupted")
    """) == ["stopped", "interrupted"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_compilation_can_compile_and_run():
    assert run_script("""
        import os, signal, threading, time
        from llvmlite.binding import ffi
        from kazanpy.jit.kernel import kernel
        from kazanpy.jit.kinds import I32
        from kazanpy.jit.workers import Watch, in_background, run_parallel
        def run(factor):
            compiled = kernel(lambda n: n * factor, [I32])
            run_parallel(lambda _: print(compiled(7), flush=True), 1, Watch())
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
        from kazanpy.jit.workers import Watch, run_parallel
        one, tiny, process = 1.0, 2.0**-60, ctypes.CDLL(None)
        assert 0 in map(process.fesetround, (0x800, 0x400000))  # upward on x86, then on Arm
        print(one + tiny > one)
        run_parallel(lambda _: print(one + tiny > one), 1, Watch())
    """) == ["True", "False"]


def test_a_caller_does_not_wait_behind_the_work_of_another():
    started, release = threading.Barrier(3), threading.Event()
    stuck = threading.Thread(
        target=run_parallel, args=(lambda _: (started.wait(60), release.wait(60)), 2, Watch())
    )
    stuck.start()
    started.wait(60)
    seen = []
    run_parallel(lambda _: seen.append(release.is_set()), 2, Watch())
    release.set()
    stuck.join()
    assert seen == [False, False]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="no CPU affinity here")
def test_threads_are_pinned_only_while_they_need_every_cpu():
    usable = os.sched_getaffinity(0)

    def places(count):
        found = []
        run_parallel(lambda _: found.append(sorted(os.sched_getaffinity(0))), count, Watch())
        return sorted(found)

    assert places(len(usable)) == [[cpu] for cpu in sorted(usable)]
    assert places(len(usable) + 1) == [sorted(usable)] * (len(usable) + 1)
    assert os.sched_getaffinity(0) == usable
