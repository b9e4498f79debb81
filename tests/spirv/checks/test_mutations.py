"""A damaged module runs, or gets an error that explains it.

For a longer search, set KAZANPY_MUTATION_SECONDS=600 and run `pytest -s` on this file.
KAZANPY_MUTATION_START chooses the number of the first mutant.
"""

import itertools
import os
import time
from collections import Counter

import pytest

from tests.spirv.checks.mutations import attempt, mutant, seeds

START = int(os.environ.get("KAZANPY_MUTATION_START", "0"))
SECONDS = float(os.environ.get("KAZANPY_MUTATION_SECONDS", "0"))
QUICK_COUNT = 400


@pytest.fixture(scope="module")
def modules():
    return seeds()


def test_the_undamaged_modules_work(modules):
    outcomes = {name: attempt(data, run=True) for name, data in modules.items()}
    assert set(outcomes.values()) == {"ran", "compiled"}, outcomes


def test_mutants(modules):
    end = time.monotonic() + SECONDS
    timed = itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(START))
    outcomes, failures = Counter(), {}
    for number in timed if SECONDS else range(START, START + QUICK_COUNT):
        try:
            outcomes[attempt(mutant(modules, number), run=number % 2 == 0)] += 1
        except Exception as error:
            failures[number] = repr(error)
            print(f"mutant {number}: {error!r}", flush=True)
    print(f"{outcomes.total() + len(failures)} mutants: {dict(outcomes)}")
    assert failures == {}
    assert all(outcomes[each] for each in ("refused by the checks", "compiled", "ran"))
