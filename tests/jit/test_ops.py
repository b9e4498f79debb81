"""Operators and conversions: folding agrees with the machine, and emulation with the hardware."""

import itertools
import math
import operator
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from kazanpy.jit.graph.kinds import F32, F64, FLOATS, I8, I32, I64, INTEGERS, PTR
from kazanpy.jit.graph.value import constant
from kazanpy.jit.language import ops
from kazanpy.jit.running.kernel import emit_text
from tests.cpus import assert_same_bits, on_every_cpu
from tests.lanewise import lanewise

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ORDERS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
COMMON = [operator.add, operator.sub, operator.mul, ops.minimum, ops.maximum, *ORDERS]
COMMON += [lambda x, y: -x, lambda x, y: ops.absolute(x), lambda x, y: ops.to_float(x < y)]


def of_first(*functions):
    return [lambda x, y, function=function: function(x) for function in functions]


INTEGER = [
    *COMMON,
    *(operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift),
    *(ops.shift_right_unsigned, ops.below, ops.minimum_unsigned, ops.maximum_unsigned),
    *(partial(f, signed=s) for f in (ops.divide, ops.remainder) for s in (True, False)),
    *of_first(operator.invert, ops.count_ones),
    *of_first(*(partial(ops.resize, kind=k, signed=s) for k in (I8, I64) for s in (True, False))),
    *of_first(*(partial(ops.to_float, signed=s) for s in (True, False))),
]
FLOAT = [
    *COMMON,
    *(operator.truediv, lambda x, y: ops.fma(x, y, y)),
    lambda x, y: ops.copy_sign(x, ops.select(ops.is_nan(y), 1.0, y)),
    *of_first(ops.sqrt, ops.floor, ops.ceil, ops.trunc, ops.round_even, ops.to_int),
    *of_first(partial(ops.to_int, signed=False), lambda x: ops.to_float(x, F32)),
    *of_first(lambda x: ops.half_to_float(ops.float_to_half(ops.to_float(x, F32)))),
    *of_first(lambda x: ops.round_to_int_unchecked(ops.clamp(x, -9.0, 9.0))),
]


@pytest.mark.parametrize("dtype", ["i1", "i4", "i8", "f4", "f8"])
def test_folding_agrees_with_run_time(dtype):
    if dtype[0] == "f":
        numbers = [0.0, -0.0, 1.0, -0.3, 2.5, 4.0, 1e-40, np.finfo(dtype).max, -np.inf, np.nan]
    else:
        numbers = [0, 1, -1, 7, -8, 33, np.iinfo(dtype).min, np.iinfo(dtype).max]
    kinds, functions = (FLOATS, FLOAT) if dtype[0] == "f" else (INTEGERS, INTEGER)
    numbers = np.array(numbers, dtype)
    kind, count = kinds[8 * numbers.itemsize], len(numbers)
    constants = [constant(kind, number) for number in numbers.tolist()]
    x, y = np.array(list(itertools.product(numbers, repeat=2))).T
    for function in functions:

        def shortcuts(value, function=function):
            left = [function(known, value) for known in constants]
            right = [function(value, known) for known in constants]
            return left + right + [function(a, b) for a in constants for b in constants]

        expected = lanewise(function, x, y).reshape(count, count)
        results = np.array(lanewise(shortcuts, numbers, lanes=1))
        assert_same_bits(results[:count], expected)
        assert_same_bits(results[count : 2 * count].T, expected)
        assert_same_bits(results[2 * count :, 0], expected.ravel())


def nearest_single(number):
    guess = np.float32(float(number))
    near = [np.nextafter(guess, np.float32(way)) for way in (-np.inf, np.inf)] + [guess]
    return min(near, key=lambda n: (abs(Fraction(float(n)) - number), n.view(np.int32) & 1))


def test_fma_rounds_once():
    random = np.random.default_rng(0)
    # Odd 13-bit factors often make a product that lies midway between two singles, and there a
    # tiny addend decides, although a double would lose it.
    x, y = (random.integers(2048, 4096, (2, 1000)) * 2 + 1).astype(np.float32)
    z = np.float32(random.normal(size=1000) * 2.0 ** random.integers(-60, 26, 1000))
    exact = [[Fraction(n) for n in row] for row in np.stack([x, y, z], 1).tolist()]
    expected = np.array([nearest_single(a * b + c) for a, b, c in exact])
    assert (expected != np.float32(x.astype(float) * y + z)).any()
    assert_same_bits(on_every_cpu(lambda: lanewise(ops.fma, x, y, z)), expected)

    def fold():
        folded = [ops.fma(*(constant(F32, float(n)) for n in row)).constant for row in exact]
        assert folded == expected.tolist()

    emit_text(fold, [])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_fma_of_any_bits_is_the_same_on_every_cpu(dtype):
    x, y, z = np.frombuffer(np.random.default_rng(1).bytes(480_000), dtype).reshape(3, -1)
    result = on_every_cpu(lambda: lanewise(lambda x, y, z: ops.fma(x, y, z), x, y, z))
    assert np.isnan(result[np.isnan(z)]).all()


def test_half_conversions_are_exact():
    halves = np.arange(2**16, dtype=np.uint16)
    singles = halves.view("f2").astype("f4")
    assert_same_bits(on_every_cpu(lambda: lanewise(ops.half_to_float, halves)), singles)
    ties = (singles[:-1] + singles[1:]) / 2
    near = [np.nextafter(ties, np.float32(way)) for way in (-np.inf, np.inf)]
    x = np.concatenate([singles, ties, *near, np.float32([65519.99, 65520, 1e30, 1e-40])])
    result = on_every_cpu(lambda: lanewise(ops.float_to_half, x))
    assert_same_bits(result.view("f2"), x.astype("f2"))


def test_the_same_things_fold_on_every_cpu():
    def fold():
        found = []
        half = lambda: ops.half_to_float(ops.float_to_half(constant(F32, 0.1)))  # noqa: E731
        emit_text(lambda: found.append(half().constant), [])
        return np.array(found)

    assert on_every_cpu(fold) == float(np.float16(0.1))


def test_equal_expressions_are_shared_and_unused_ones_dropped():
    def body(data):
        x = data.load(F32)
        ops.sqrt(x / 3.0)
        data.store(x * x + x * x)

    text = emit_text(body, [PTR])
    assert (text.count("fmul"), text.count("fdiv")) == (1, 0)


def test_misuse_is_refused():
    with pytest.raises(TypeError, match="do not mix"):
        constant(F32, 1.0) + constant(F64, 1.0)
    with pytest.raises(TypeError, match="is not an i32"):
        constant(I32, 1) * math.pi
    with pytest.raises(TypeError, match="no truth"):
        bool(constant(I32, 1))
