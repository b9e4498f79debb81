"""A time-out covers each phase of compiling."""

import sys
import threading

import pytest

import kazanpy as kz
from kazanpy.compilers.programs import run_compiler
from kazanpy.deadline import time_limit
from kazanpy.errors import TimeLimitError
from kazanpy.jit.running import workers


def test_emitting_stops():
    source = "#version 450\nshared float x; void main() {" + "x = tan(x);" * 5000 + "}"
    shader = kz.Shader.from_glsl(source, "comp")
    with pytest.raises(TimeLimitError, match="still compiling"):
        kz.dispatch(shader, timeout=0.3)


def test_the_wait_for_llvm_stops_and_later_code_does_not_queue_behind_it():
    release = threading.Event()
    with workers.using_threads(1):
        try:
            result = workers.in_background(release.wait)
            with time_limit(0.01), pytest.raises(TimeLimitError, match="still compiling"):
                result()
            with time_limit(60):
                assert workers.in_background(abs, -3)() == 3
        finally:
            release.set()
    assert result() is True


def test_a_compiler_program_stops(tmp_path):
    command = [sys.executable, "-c", "import time; time.sleep(100)"]
    with time_limit(0.05), pytest.raises(TimeLimitError, match="still compiling"):
        run_compiler(lambda _: command, tmp_path, "slow", str.splitlines)
