import operator

import numpy as np
import pytest

from kazanpy.jit.language import lanes
from kazanpy.jit.language.control import Var
from kazanpy.jit.language.memory import spill
from kazanpy.jit.language.ops import count_ones, maximum, select
from tests.cpus import on_every_cpu
from tests.lanewise import lanewise

X, Y = np.random.default_rng(0).integers(-1000, 1000, (2, 8, 16), np.int32)


def run(function, *arrays):
    result = on_every_cpu(lambda: lanewise(function, *(array.ravel() for array in arrays)))
    return np.reshape(result, (-1, 8, 16)).squeeze()


def test_shuffle_and_join():
    def emit(x, y):
        halves = [lanes.shuffle(y, range(8, 16)), lanes.shuffle(x, range(8))]
        return [lanes.shuffle(x, range(31, 0, -2), y), lanes.join(halves)]

    expected = [np.hstack([X, Y])[:, ::-2], np.hstack([Y[:, 8:], X[:, :8]])]
    np.testing.assert_array_equal(run(emit, X, Y), expected)


@pytest.mark.parametrize("dtype", ["i4", "f4", "i8", "i1"])
def test_permute_wraps(dtype):
    x = X.astype(dtype)
    np.testing.assert_array_equal(run(lanes.permute, x, Y), np.take_along_axis(x, Y % 16, 1))


def test_extract_and_insert_wrap():
    def emit(x, y):
        lane = lanes.extract(y, 16)
        return lanes.insert(x, lane + 1, lanes.extract(x, lane))

    expected, rows = X.copy(), np.arange(8)
    expected[rows, (Y[:, 0] + 1) % 16] = X[rows, Y[:, 0] % 16]
    np.testing.assert_array_equal(run(emit, X, Y), expected)


def test_a_lane_of_a_ramp():
    def emit(x):
        base = lanes.extract(x, 0)
        return lanes.extract(((lanes.LANE + base) * 3 << 1) - lanes.LANE, 5)

    np.testing.assert_array_equal(run(emit, X)[:, 0], (X[:, 0] + 5) * 6 - 5)


def test_masks_and_their_bits():
    def emit(x):
        bits = lanes.mask_bits(x > 0)
        return [bits, lanes.any_lane(x > 900), lanes.all_lanes(x < 900)]

    bits, some, every = run(emit, X)
    np.testing.assert_array_equal(bits[:, 0], (X > 0) @ (1 << np.arange(16)))
    np.testing.assert_array_equal(some[:, 0], (X > 900).any(1))
    np.testing.assert_array_equal(every[:, 0], (X < 900).all(1))


def test_reduce():
    result = run(lambda x: [lanes.reduce(x, operator.add), lanes.reduce(x, maximum)], X)
    np.testing.assert_array_equal(result[:, :, 0], [X.sum(1), X.max(1)])


def test_transpose():
    rows = np.array([X, Y, X + Y, X * Y])
    expected = rows.reshape(4, -1, 4).transpose(2, 1, 0).reshape(rows.shape)
    np.testing.assert_array_equal(run(lambda *rows: lanes.transpose(rows), *rows), expected)


def test_compress():
    def emit(x, y):
        kept = count_ones(lanes.mask_bits(y > 0))
        return select(kept > lanes.LANE, lanes.compress(x, y > 0), 0)

    expected = [np.pad(x[y > 0], (0, (y <= 0).sum())) for x, y in zip(X, Y, strict=True)]
    np.testing.assert_array_equal(run(emit, X, Y), expected)


def test_a_loop_over_the_lanes_of_a_mask():
    def emit(x):
        total, spilled = Var(0), spill(x)
        with lanes.each_bit(lanes.mask_bits(x > 800)) as lane:
            total.value += spilled[lane]
        return total.value

    np.testing.assert_array_equal(run(emit, X)[:, 0], (X * (X > 800)).sum(1))
