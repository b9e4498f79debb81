import numpy as np
import pytest

from kazanpy.errors import LimitError
from kazanpy.jit.graph import program
from kazanpy.jit.graph.kinds import I32, I64, PTR
from kazanpy.jit.graph.value import FALSE, constant
from kazanpy.jit.language.control import (
    Var,
    block,
    call,
    counting,
    either,
    loop,
    resumable,
    subroutine,
    suspend,
    when,
)
from kazanpy.jit.language.lanes import LANE, any_lane
from kazanpy.jit.language.ops import resize, select
from kazanpy.jit.running.kernel import emit_text, kernel
from tests.cpus import on_every_cpu
from tests.lanewise import lanewise


def results(body, *inputs):
    return list(map(kernel(body, [I32]), inputs))


def test_nested_loops():
    def body(n):
        total = Var(0)
        with counting(0, n) as i, counting(i, n, 2) as j:
            total.value += i * j + n * n
        return total.value

    expected = [sum(i * j + n * n for i in range(n) for j in range(i, n, 2)) for n in (-1, 0, 9)]
    assert results(body, -1, 0, 9) == expected


def test_counting_from_a_wide_start():
    def body(n):
        last = Var(0)
        with counting(resize(n, I64), 100_001) as i:
            last.value = resize(i, I32)
        return last.value

    assert results(body, 5) == [100_000]


def test_variables_swap():
    def body(n):
        a, b = Var(1), Var(2)
        with counting(0, n):
            a.value, b.value = b.value, a.value
        return a.value * 10 + b.value

    assert results(body, 2, 3) == [12, 21]


def test_leave_and_repeat():
    def body(n):
        i, total = Var(0), Var(0)
        with block() as outer:
            with loop() as inner:
                i.value += 1
                outer.leave(i.value > 10)
                inner.leave(i.value > n)
                inner.repeat(i.value & 1 == 0)
                total.value += i.value
            total.value += 100
        return total.value

    assert results(body, 5, 50) == [109, 25]


def test_a_value_from_a_branch_that_did_not_run_is_zero():
    def body(n):
        total = Var(0)
        with counting(1, n) as i:
            with when(i & 1 == 1):
                square = i * i
            total.value += square
        return total.value

    assert results(body, 5) == [1 + 9]


def test_a_branch_does_not_lend_its_expressions_to_later_code():
    def body(n):
        result = Var(0)
        with when(n > 5):
            result.value = n * 3
        with when(FALSE):
            result.value = n * 7
        return result.value + n * 3 + n * 7

    assert results(body, 1, 6) == [10, 78]


def test_either_joins_uniform_and_varying_arms():
    def emit(x):
        return either(any_lane(x < 0), lambda: [x * 2, constant(I32, 7)], lambda: [x, x + 1])

    x = np.arange(-16, 16, dtype=np.int32)
    first, second = lanewise(emit, x)
    np.testing.assert_array_equal([first, second], np.where(x < 0, [x * 2, x * 0 + 7], [x, x + 1]))


def test_masks_are_carried_round_loops():
    def halvings(x):
        rest, count, running = Var(x), Var(0, 16), Var(x > 0)
        with loop() as region:
            region.leave(~any_lane(running.value))
            count.value = select(running.value, count.value + 1, count.value)
            rest.value >>= 1
            running.value &= rest.value > 0
        return count.value

    x = np.arange(100, dtype=np.int32)
    assert on_every_cpu(lambda: lanewise(halvings, x)).tolist() == [
        *map(int.bit_length, range(100))
    ]


def test_uniform_work_leaves_loops():
    def body(data, n):
        with counting(0, n) as i:
            (data + i).store(n * 12345)

    text = emit_text(body, [PTR, I32])
    assert text.index("12345") < text.index("br label")


def test_subroutines_are_emitted_once():
    def shared(x, y):
        return [x * 12345 + y, x - y]

    def body(n):
        first = subroutine(shared, n, n + 1)
        return first[0] + subroutine(shared, *first)[1]

    assert emit_text(body, [I32]).count("12345") == 1
    assert results(body, 2) == [2 * 24693 + 1]


def test_kernels_call_kernels():
    callee = kernel(lambda n: n * n, [I32])
    caller = kernel(lambda address: call(address, 9, returns=I32), [PTR])
    assert caller(callee.address) == 81


def test_a_varying_branch_is_refused():
    def body():
        with when(LANE > 3):
            pass

    with pytest.raises(TypeError, match="uniform boolean"):
        emit_text(body, [])


def test_the_size_of_a_function_is_limited(monkeypatch):
    monkeypatch.setattr(program, "MAX_INSTRUCTIONS", 50)
    with pytest.raises(LimitError, match="over 50 instructions"):
        emit_text(lambda n: sum(n * k for k in range(50)), [I32])


def test_a_value_from_a_branch_that_can_never_run_is_zero():
    def body(n):
        with when(FALSE):
            inside = n + 1
        return inside + 7

    assert results(body, 2) == [7]


def test_a_subroutine_that_leaves_a_loop_keeps_its_results_over_suspensions():
    def spread(n):
        return [LANE * n, LANE + n]

    def body(frame, out):
        resumable(frame)
        n = out.load(I32)
        with counting(0, 2):
            suspend()
            product, total = subroutine(spread, n)
            out.store(product + total)

    run, memory, out = kernel(body, [PTR, PTR]), np.zeros(1024, "u1"), np.full(16, 3, "i4")
    size = run(0, 0)
    assert [run(memory.ctypes.data, out.ctypes.data) for _ in range(3)] == [1, 1, 0]
    assert out.tolist() == [4 * lane + 3 for lane in range(16)]
    assert not memory[size:].any()
