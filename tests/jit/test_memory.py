from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kazanpy.jit.graph.kinds import I32, INTEGERS, LANES, PTR
from kazanpy.jit.graph.value import constant
from kazanpy.jit.language.control import counting
from kazanpy.jit.language.lanes import LANE
from kazanpy.jit.language.memory import ADDRESS, Array, Record, stack, table
from kazanpy.jit.language.ops import below
from kazanpy.jit.running.kernel import kernel
from tests.cpus import CPUS


@pytest.fixture(autouse=True, params=CPUS)
def cpu(request, monkeypatch):
    monkeypatch.setenv("KAZANPY_CPU", request.param)


def run(body, *arrays):
    return kernel(body, [PTR] * len(arrays))(*(array.ctypes.data for array in arrays))


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
def test_masked_lanes_touch_nothing_and_read_zero(dtype):
    size = np.dtype(dtype).itemsize
    source = np.zeros(16 * size + 1, np.uint8)[1:].view(dtype)  # misaligned
    source[:] = np.arange(1, 17)
    index = np.int32([3, -(2**27), 15, 2**27, 0, 0, 16, -1] * 2)
    output = np.full((3, 16), 99, dtype)

    def body(source, index, output):
        kind, at = INTEGERS[8 * size], index.load(I32, LANES)
        mask = below(at, 16)
        output.store((source + at * size).load(kind, mask=mask))
        (output + 16 * size).store(source.load(kind, LANES, mask))
        (output + 32 * size).store(source.load(kind, LANES), mask)

    run(body, source, index, output)
    mask = (index >= 0) & (index < 16)
    expected = np.where(mask, [index + 1, source, source], [[0], [0], [99]])
    np.testing.assert_array_equal(output, expected)


def test_the_highest_lane_wins_a_scatter():
    output = np.full(5, -1, np.int32)

    def body(output):
        (output + (LANE >> 2) * 4).store(LANE, LANE < 14)

    run(body, output)
    assert output.tolist() == [3, 7, 11, 13, -1]


def test_a_load_sees_the_store_before_it():
    def body(data):
        before = data.load(I32)
        data.store(before + 1)
        return before * 10 + data.load(I32)

    assert run(body, np.int32([4])) == 45


def test_records():
    inner = np.dtype([("flag", "i1"), ("scale", "f8")])
    dtype = np.dtype([("data", ADDRESS), ("inner", inner, 2), ("grid", "i4", (2, 3))])
    record, data = np.zeros(1, dtype), np.float64([1.5, 0])
    record["data"], record["inner"]["scale"] = data.ctypes.data, [2, 4]

    def body(pointer):
        fields = Record(pointer, dtype)
        numbers = Array(fields.data, "f8")
        numbers[1] = numbers[0] * fields.inner[1].scale
        fields.inner[1].flag = -3
        fields.grid[1][2] = 7
        with pytest.raises(TypeError, match="cannot hold"):
            fields.inner[0].flag = numbers[0]

    run(body, record)
    assert data.tolist() == [1.5, 6]
    assert record["inner"]["flag"].tolist() == [[0, -3]]
    assert record["grid"].tolist() == [[[0, 0, 0], [0, 0, 7]]]


def test_tables_the_stack_and_copies():
    squares, output = np.arange(16, dtype=np.int32) ** 2, np.zeros(20, np.int32)

    def body(output):
        scratch = stack(80)
        scratch.fill(0xFF, 80)
        scratch.store(Array(table(squares.tobytes()), "i4")[15 - LANE])
        output.copy_from(scratch, 80)

    run(body, output)
    assert output.tolist() == [*squares[::-1], -1, -1, -1, -1]


def test_atomics():
    counter = np.zeros(1, np.int32)

    def count(counter):
        with counting(0, 20_000):
            counter.atomic("add", constant(I32, 1))

    def exchange(counter):
        counter.compare_exchange(constant(I32, 5), constant(I32, 6))
        return counter.compare_exchange(counter.load_atomic(I32), constant(I32, -1))

    compiled = kernel(count, [PTR])
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(compiled, [counter.ctypes.data] * 3))
    assert (run(exchange, counter), counter[0]) == (60_000, -1)
