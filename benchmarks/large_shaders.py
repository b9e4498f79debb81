"""Compile time of shaders that are large in one respect, beside lavapipe's.

Each timing is of a fresh process, from SPIR-V to the end of the first dispatch, with no cache.

Usage: python -m benchmarks.large_shaders [SHADER...]
"""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from benchmarks.contestants import KAZANPY, contestant, in_turn, run_python
from benchmarks.workloads import Frame
from kazanpy.compilers import compile_glsl
from kazanpy.device import Buffer, ComputePipeline, Dispatch
from kazanpy.device.preload import preload
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage

PEER = "lavapipe 26"
LENGTH, CASES = 4000, 5000
_MEASURE = "--measure"


def _shader(declarations: str, body: str, source: str = "float given[];") -> str:
    return f"""#version 450
    layout(local_size_x = 16) in;
    {declarations}
    layout(binding = 0, std430) buffer In {{ {source} }};
    layout(binding = 1, std430) buffer Out {{ float results[]; }};
    void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"""


def _struct_copy() -> str:
    struct = "struct Pose { mat4 joints[256]; };"
    function = "float pick(Pose p, uint i) { return p.joints[i * 15][1][2]; }"
    return _shader(struct + function, "results[i] = pick(pose, i);", "Pose pose;")


def _array_by_value() -> str:
    array = f"float[{LENGTH}]"
    function = f"{array} changed({array} a, uint i) {{ a[i] += 1.0; return a; }}"
    body = f"{array} b = changed(given, i); results[i] = b[i] + b[i * 200];"
    return _shader(function, body, f"{array} given;")


def _switch(selector: str, case: str) -> str:
    cases = "".join(f"case {n}: {case.format(n=n)}" for n in range(CASES))
    body = f"float x = given[i]; switch (int(given[{selector}])) {{ {cases} }} results[i] = x;"
    return _shader("", body)


_SELECTORS = {"uniform": "4000", "divergent": "i * 250"}
_CASES = {
    "constants": "x = {n}.5; break;",
    "sums": "x = x * 0.25 + {n}.0; break;",
    "fall-through": "x = x * 0.25 + {n}.0;",
}
SHADERS: dict[str, Callable[[], str]] = {
    "struct-copy": _struct_copy,
    "array-by-value": _array_by_value,
    **{
        f"switch-{lanes}-{kind}": partial(_switch, selector, case)
        for lanes, selector in _SELECTORS.items()
        for kind, case in _CASES.items()
    },
}


def _first_dispatch(name: str, module: bytes) -> tuple[float, list[float]]:
    """Seconds, and the results. A peer is not charged for the Python of its client."""
    given, results = Buffer(np.arange(4096, dtype=np.float32)), Buffer(64)
    with contestant(name) as record:
        start = perf_counter()
        pipeline = ComputePipeline(Stage(read_module(module, "large")))
        bindings = {(0, 0): [given], (0, 1): [results]}
        dispatch = Dispatch(pipeline=pipeline, groups=(1, 1, 1), bindings=bindings)
        recorded = record(Frame([dispatch], results))
        recorded.submit()
        seconds = perf_counter() - start if name == KAZANPY else recorded.phases()["driver"]
        return seconds, recorded.pixels().ravel().tolist()


def _measure(name: str, warm_up: str, module: str) -> tuple[float, list[float]]:
    """A trivial shader goes first, so that what every shader needs is ready."""
    preload()
    _first_dispatch(name, Path(warm_up).read_bytes())
    return _first_dispatch(name, Path(module).read_bytes())


def _compare(source: str, peer: str, rounds: int) -> dict[str, float]:
    seconds: dict[str, list[float]] = {KAZANPY: [], peer: []}
    results = {}
    with TemporaryDirectory() as folder:
        paths = [str(Path(folder, name)) for name in ("warm_up.spv", "large.spv")]
        for path, text in zip(paths, (_shader("", "results[i] = given[i];"), source), strict=True):
            Path(path).write_bytes(compile_glsl(text, "comp"))
        for number in range(rounds):
            for name in in_turn(list(seconds), number):
                arguments = "-m", "benchmarks.large_shaders", _MEASURE, name, *paths
                printed = run_python(
                    *arguments, KAZANPY_CACHE="off", MESA_SHADER_CACHE_DISABLE="true"
                )
                taken, results[name] = json.loads(printed)
                seconds[name].append(taken)
    np.testing.assert_allclose(results[KAZANPY], results[peer], rtol=1e-6)
    own, other = (median(each) for each in seconds.values())
    return {KAZANPY: own, peer: other, "ratio": own / other}


def run(
    shaders: Sequence[str] = tuple(SHADERS), peer: str = PEER, rounds: int = 1
) -> dict[str, dict[str, float]]:
    """For each shader, the median seconds of kazanpy and of the peer, and their `ratio`."""
    return {name: _compare(SHADERS[name](), peer, rounds) for name in shaders}


def main(arguments: list[str]) -> None:
    if arguments[:1] == [_MEASURE]:
        print(json.dumps(_measure(*arguments[1:])))
        return
    for name in arguments or SHADERS:
        own, other, ratio = run([name])[name].values()
        print(f"{name:30} {KAZANPY} {own:6.2f} s   {PEER} {other:6.2f} s   ratio {ratio:5.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
