"""Every half through each elementary function, and the wider cases that need their own inputs."""

from fractions import Fraction

import numpy as np
import pytest

from kazanpy.jit.language import ops
from kazanpy.spirv.grammar import GLSL
from kazanpy.spirv.types import FloatType
from tests.cpus import assert_same_bits, on_every_cpu
from tests.lanewise import lanewise
from tests.shader.test_operations import apply

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

HALVES = np.arange(2**16, dtype=np.uint16).view("f2")
NAMES = """Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Exp Exp2 Log Log2 Sqrt"""
UNARY = {GLSL[name]: getattr(np, name.lower()) for name in NAMES.split()}
UNARY[GLSL.InverseSqrt] = lambda x: 1 / np.sqrt(x)
# Vulkan has these two multiply by a factor that is itself rounded to a half.
UNARY[GLSL.Radians] = lambda x: x * float(np.float16(np.pi / 180))
UNARY[GLSL.Degrees] = lambda x: x * float(np.float16(180 / np.pi))
BINARY = {GLSL.Atan2: np.arctan2, GLSL.Pow: np.power}


def assert_within_an_ulp(op, ideal, *halves):
    """Vulkan allows halves at least this much, and mostly far more."""
    singles = [each.astype("f4") for each in halves]
    actual = lanewise(lambda *xs: apply(op, *xs, result=FloatType(16)), *singles).astype("f2")
    nearest = ideal.astype("f2")
    close = np.abs(actual - ideal) <= np.abs(np.spacing(nearest))
    wrong = ~(close | (actual == nearest) | np.isnan(actual) & np.isnan(nearest))
    assert not wrong.any(), [each[wrong] for each in (*halves, actual, ideal)]


@pytest.mark.parametrize("op", UNARY, ids=lambda op: op.name)
def test_every_half(op):
    # Vulkan bounds the error of the circular functions only within one turn.
    x = HALVES[np.abs(HALVES) <= np.pi] if op in (GLSL.Sin, GLSL.Cos, GLSL.Tan) else HALVES
    assert_within_an_ulp(op, UNARY[op](x.astype("f8")), x)


@pytest.mark.parametrize("op", BINARY, ids=lambda op: op.name)
def test_pairs_of_halves(op):
    x, y = np.random.default_rng(0).choice(HALVES[np.isfinite(HALVES)], (2, 100_000))
    x = np.abs(x) if op == GLSL.Pow else x
    assert_within_an_ulp(op, BINARY[op](x.astype("f8"), y.astype("f8")), x, y)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_inverse_square_roots_are_within_two_ulps(dtype):
    x = np.abs(np.frombuffer(np.random.default_rng(1).bytes(400_000), dtype))
    x = x[np.isfinite(x)]
    ideal = 1 / np.sqrt(x.astype(np.longdouble))
    actual = lanewise(lambda x: apply(GLSL.InverseSqrt, x, result=FloatType(8 * x.kind.size)), x)
    assert (np.abs(actual - ideal) <= 2 * np.spacing(actual)).all()


@pytest.mark.parametrize("lanes", [1, 16])
def test_fma_of_doubles_rounds_once_on_every_cpu(lanes):
    x, y = np.random.default_rng(2).normal(size=(2, 512))
    z = -(x * y)  # so that only the product's rounding error is left
    rows = zip(x, y, z, strict=True)
    expected = np.array([float(Fraction(a) * Fraction(b) + Fraction(c)) for a, b, c in rows])
    assert expected.any()
    assert_same_bits(on_every_cpu(lambda: lanewise(ops.fma, x, y, z, lanes=lanes)), expected)
