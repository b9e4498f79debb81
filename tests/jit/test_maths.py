"""Sweeps against float64, to Vulkan's precision table or better."""

import numpy as np
import pytest

from kazanpy.jit.graph.kinds import F32, PTR
from kazanpy.jit.language import maths
from kazanpy.jit.running.kernel import emit_text
from tests.cpus import assert_same_bits, on_every_cpu
from tests.lanewise import lanewise

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INF, NAN, TINY, HUGE = np.inf, np.nan, 2.0**-126, float(np.finfo(np.float32).max)


def singles(*numbers):
    return np.array(numbers, np.float32)


def sweep(low, high, count=100_000):
    """Even steps through the range, and even steps through the bit patterns within it."""
    anything = np.linspace(0, 2**32 - 1, 2 * count).astype(np.uint32).view(np.float32)
    x = np.concatenate([np.linspace(low, high, count).astype(np.float32), anything])
    return x[(x >= low) & (x <= high)]


def every_single(low, high):
    return np.arange(*singles(low, high).view(np.int32), dtype=np.int32).view(np.float32)


def run(function, *arrays):
    return on_every_cpu(lambda: lanewise(function, *arrays))


def ulp(y):
    return np.spacing(np.abs(y).astype(np.float32)).astype(float)


def exponential_bound(x, y):
    return (3 + 2 * np.abs(x)) * ulp(y)


def logarithm_bound(x, y):
    return np.where((x >= 0.5) & (x <= 2), 2.0**-21, 3 * ulp(y))


def hyperbolic_bound(x, y):
    return np.minimum(3e-5 * np.abs(y), 3e-7 + exponential_bound(x, y))


SWEEPS = [
    ("exp2", -126, 127.99, exponential_bound),
    ("exp2", -1, 1, exponential_bound),
    ("exp", -87, 88.7, exponential_bound),
    ("exp", -0.5, 0.5, exponential_bound),
    ("log2", TINY, HUGE, logarithm_bound),
    ("log2", 0.25, 4, logarithm_bound),
    ("log", TINY, HUGE, logarithm_bound),
    ("log", 0.25, 4, logarithm_bound),
    ("sin", -1e5, 1e5, lambda x, y: 2e-7),
    ("sin", -3, 3, lambda x, y: 3 * ulp(y)),
    ("cos", -1e5, 1e5, lambda x, y: 2.5e-7),
    ("tan", -10, 10, lambda x, y: 4e-7 * (1 + y * y)),
    ("asin", -1, 1, lambda x, y: 64 * ulp(y)),
    ("acos", -1, 1, lambda x, y: 64 * ulp(y)),
    ("atan", -HUGE, HUGE, lambda x, y: 128 * ulp(y)),
    ("atan", -4, 4, lambda x, y: 128 * ulp(y)),
    ("sinh", -88.7, 88.7, hyperbolic_bound),
    ("cosh", -88.7, 88.7, exponential_bound),
    ("tanh", -20, 20, lambda x, y: np.minimum(3e-5 * np.abs(y), 3e-7)),
    ("asinh", -1e38, 1e38, lambda x, y: 3e-7 + 3 * ulp(y)),
    ("acosh", 1, 1e38, lambda x, y: 3e-7 + 3 * ulp(y)),
    ("atanh", -0.9999, 0.9999, lambda x, y: 3e-7 + 3 * ulp(y)),
]


@pytest.mark.parametrize(("name", "low", "high", "bound"), SWEEPS)
def test_precision(name, low, high, bound):
    x = sweep(low, high)
    expected = getattr(np, name)(x.astype(float))
    wrong = ~(np.abs(run(getattr(maths, name), x) - expected) <= bound(x, expected))
    assert not wrong.any(), x[wrong]


EDGES = {
    "exp2": [-INF, -1000, 0, 128, 1000, INF],
    "exp": [-INF, -1000, 0, 89, INF],
    "log2": [-INF, -1, -0.0, 0, 1, INF],
    "log": [-1, 0, 1, INF],
    "sin": [-INF, 0, 1e-40, np.pi / 2, -np.pi / 2, INF],
    "cos": [-INF, 0, np.pi, 2 * np.pi, INF],
    "tan": [0, INF],
    "asin": [-2, -1, -0.0, 0, 1, 1.0001],
    "acos": [-2, -1, 0, 1, 1.0001],
    "atan": [-INF, -0.0, 0, 1e-40, INF],
    "sinh": [-INF, -1000, -0.0, 0, 1000, INF],
    "cosh": [-INF, 0, 1000],
    "tanh": [-INF, -1000, -0.0, 0, 1000, INF],
    "asinh": [-INF, -0.0, 0, INF],
    "acosh": [-INF, -1e10, -2, 0, 1, INF],
    "atanh": [-2, -1, -0.0, 0, 1, 2],
}


@pytest.mark.parametrize("name", EDGES)
def test_edges_are_exact(name):
    x = singles(*EDGES[name], NAN)
    expected = getattr(np, name)(x.astype(float)).astype(np.float32)
    assert_same_bits(run(getattr(maths, name), x), expected)
    assert_same_bits(lanewise(getattr(maths, name), x, lanes=1), expected)


def test_any_bits_give_the_same_results_on_every_cpu():
    x, y = np.random.default_rng(0).integers(0, 2**32, (2, 20_000), np.uint32).view(np.float32)

    def everything(x, y):
        return [maths.power(x, y), maths.atan2(x, y), *(getattr(maths, name)(x) for name in EDGES)]

    for result in run(everything, x, y)[2:]:
        assert np.isnan(result[np.isnan(x)]).all()


def test_powers_of_two_are_exact():
    whole = np.arange(-126, 128, dtype=np.float32)
    powers = (2.0 ** whole.astype(float)).astype(np.float32)
    assert_same_bits(run(maths.exp2, whole), powers)
    assert_same_bits(run(maths.log2, powers), whole)


def test_hyperbolic_functions_overflow_where_the_exponential_does():
    assert run(maths.cosh, singles(88.8, -89.4)).tolist() == [INF, INF]
    assert run(maths.sinh, singles(88.8, -89.4)).tolist() == [INF, -INF]


def test_denormals_count_as_zero():
    assert run(maths.log2, singles(1e-40)) == -INF
    assert run(maths.exp2, singles(-140)) == 0


def test_sine_and_cosine_never_pass_one():
    x = np.concatenate([every_single(1.55, 1.6), sweep(-HUGE, HUGE)])
    assert np.abs(run(lambda x: [maths.sin(x), maths.cos(x)], x)).max() == 1


def test_power():
    random = np.random.default_rng(1)
    x, y = np.float32(2 ** random.uniform(-8, 8, 50_000)), np.float32(random.uniform(-9, 9, 50_000))
    expected, logarithm = x.astype(float) ** y, np.log2(x.astype(float))
    inherited = np.abs(y) * logarithm_bound(x, logarithm) * expected
    inherited += exponential_bound(y * logarithm, expected)
    assert (np.abs(run(maths.power, x, y) - expected) <= inherited).all()


def test_power_at_the_edges():
    cases = [(0, 0), (0, 1e-3), (0, 2), (0, -1), (1, INF), (1, 7.5), (INF, 0), (NAN, 0), (-3, 0)]
    cases += [(INF, 0.01), (INF, -1), (0.5, INF), (2, 10), (4, 0.5), (-2, 0.5), (NAN, 1), (2, NAN)]
    x, y = np.array(cases, np.float32).T
    assert_same_bits(run(maths.power, x, y), x**y)


@pytest.mark.parametrize("count", [-3, 0, 1, 2, 5, 32, 255])
def test_constant_whole_powers_multiply(count):
    x = np.linspace(0.8, 1.2, 100, dtype=np.float32) * np.resize(singles(1, -1), 100)
    result = run(lambda x: maths.power(x, float(count)), x)
    np.testing.assert_allclose(result, x.astype(float) ** count, rtol=abs(count) * 1.2e-7)
    assert "call" not in emit_text(lambda p: p.store(maths.power(p.load(F32), count)), [PTR])


def test_atan2():
    y, x = np.random.default_rng(2).normal(size=(2, 50_000)).astype(np.float32) ** 5
    edges = singles(-INF, -1, -0.0, 0, 1e-42, 1, INF, NAN)
    y, x = np.append(y, edges.repeat(8)), np.append(x, np.tile(edges, 8))
    result, expected = run(maths.atan2, y, x), np.arctan2(y, x)
    np.testing.assert_allclose(result, expected, rtol=1e-5)
    assert_same_bits(result[expected == 0], expected[expected == 0])


@pytest.mark.parametrize(("dtype", "reach"), [(np.float32, 300), (np.float64, 2200)])
def test_ldexp_and_frexp_are_exact(dtype, reach):
    random = np.random.default_rng(3)
    x = np.frombuffer(random.bytes(400_000), dtype).copy()
    x[:6] = 0, -0.0, INF, NAN, np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    exponent = random.integers(-reach, reach, len(x), np.int32)
    exponent[:6] = 2**31 - 1, 5, -(2**31), 0, 2**31 - 1, -(2**31)
    assert_same_bits(run(maths.ldexp, x, exponent), np.ldexp(x, exponent))
    significand, power = run(maths.frexp, x)
    assert_same_bits(significand, np.frexp(x)[0])
    assert_same_bits(power, np.where(np.isfinite(x), np.frexp(x)[1], 0))
