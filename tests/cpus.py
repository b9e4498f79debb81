"""Runs the same code as compiled for each level of CPU that this machine can stand in for."""

import numpy as np
import pytest

from kazanpy.errors import UsageError
from kazanpy.jit.graph.target import current_target
from tests.tiers import on_tier


def _runs_here(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KAZANPY_CPU", name)
        try:
            current_target()
        except UsageError:
            return False
    return True


CPUS = [name for name in ("host", "x86-64-v3", "x86-64-v2") if _runs_here(name)]


def assert_same_bits(actual, expected):
    """Tells the two zeros apart, but not one NaN from another."""
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual, expected)
    if actual.dtype.kind == "f":
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


def on_every_cpu(run):
    """What `run` gives, an array or a list of them, which must depend neither on the CPU nor on
    the tier of code."""
    results = []
    for name, tier in [*((cpu, "optimised") for cpu in CPUS), ("host", "quick")]:
        with pytest.MonkeyPatch.context() as patch, on_tier(tier):
            patch.setenv("KAZANPY_CPU", name)
            results.append(run())
    first, *others = ([r] if isinstance(r, np.ndarray) else r for r in results)
    for other in others:
        for actual, expected in zip(other, first, strict=True):
            assert_same_bits(actual, expected)
    return results[0]
