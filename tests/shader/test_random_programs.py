"""Random control flow against an interpreter. KAZANPY_TEST_SEEDS=300 gives a longer run."""

import os

import numpy as np
import pytest

from kazanpy.shader.control import inlining, switches
from tests.shader.programs import Program
from tests.shader.running import UNTOUCHED, glsl, needs_optimizer, optimized, shade

SEEDS = range(int(os.environ.get("KAZANPY_TEST_SEEDS", "6")))
WIDTH, HEIGHT = 7, 5
PASSES = {"ssa": ["--ssa-rewrite"], "optimized": ["-O"]}


def check(seed, form, generator=0):
    program = Program(seed)
    module = glsl(program.text)
    module = optimized(module, *PASSES[form]) if form in PASSES else module
    module = module[:8] + bytes([module[8] ^ generator]) + module[9:]  # so that no cache has it
    for given in np.random.default_rng(seed).integers(0, 8, (2, 4), np.int32):
        journal = np.zeros((HEIGHT, 16), np.int32)
        image = shade(module, "ivec4", size=(WIDTH, HEIGHT), bound=[journal], push=given)
        for y, x in np.ndindex(HEIGHT, WIDTH):
            result, entry = program.evaluate(x, y, given.tolist())
            expected = (result or [UNTOUCHED] * 4, entry)
            assert (image[y, x].tolist(), journal[y, x]) == expected, (x, y, given)


@pytest.mark.parametrize("seed", SEEDS)
def test_as_compiled(seed):
    check(seed, "plain")


@needs_optimizer
@pytest.mark.parametrize("form", PASSES)
@pytest.mark.parametrize("seed", SEEDS)
def test_with_phis(seed, form):
    check(seed, form)


@pytest.mark.parametrize("form", ["plain", pytest.param("ssa", marks=needs_optimizer)])
@pytest.mark.parametrize("seed", SEEDS)
def test_as_if_every_function_and_switch_were_large(seed, form, monkeypatch):
    monkeypatch.setattr(inlining, "LEAST_SIZE", 0)
    monkeypatch.setattr(inlining, "LEAST_SAVING", 0)
    monkeypatch.setattr(switches, "MOST_TESTED", 0)
    check(seed, form, generator=1)
