"""Native threads waiting for each other. All the state is plain memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from kazanpy.jit.graph.kinds import I32, I64
from kazanpy.jit.graph.value import FALSE, Operand, Value, constant
from kazanpy.jit.language.control import Var, loop, when
from kazanpy.jit.language.memory import Pointer, Record, fence
from kazanpy.jit.language.ops import minimum, minimum_unsigned
from kazanpy.jit.language.records import record
from kazanpy.jit.native.system import System, wide

CONDITION = record(changes=np.int32, sleepers=np.int32, padding=(np.int32, 14))
"""Whoever changes what others wait for notifies it. It has a cache line to itself."""

FOREVER = 1 << 62
"""In nanoseconds."""


def add(word: Pointer, amount: int) -> Value:
    """Atomically, and in one order for all threads. Gives the old value."""
    return word.atomic("add", constant(I32, amount))


def notify(system: System, condition: Record) -> None:
    add(condition.at("changes"), 1)
    with when(add(condition.at("sleepers"), 0) != 0):
        system.wake(condition.at("changes"))


def wait_until(
    system: System,
    condition: Record,
    ready: Callable[[], Value],
    timeout: Operand = FOREVER,
    interrupted: Callable[[], None] = lambda: None,
    spin: Value | None = None,
    longest_sleep: Value | None = None,
) -> Value:
    """Gives whether `ready` came true within `timeout` nanoseconds, which is unsigned.
    `interrupted` is emitted where a signal has ended a sleep. `spin` and `longest_sleep` replace
    the system's."""
    result, start = Var(FALSE), Var(constant(I64, -1))
    limit, changes = minimum_unsigned(wide(timeout), FOREVER), condition.at("changes")
    with loop() as looks:
        seen = changes.load_atomic(I32)
        fence()
        result.value = ready()
        looks.leave(result.value)
        now = system.now()
        with when(start.value < 0):
            start.value = now
        waited = now - start.value
        looks.leave(waited >= limit)
        looks.repeat(waited < (system.spin if spin is None else spin))
        add(condition.at("sleepers"), 1)
        nap = minimum(
            limit - waited, system.longest_sleep if longest_sleep is None else longest_sleep
        )
        woken = system.sleep_while(changes, seen, nap)
        add(condition.at("sleepers"), -1)
        with when(~woken & (changes.load_atomic(I32) == seen)), when(system.now() - now < nap):
            interrupted()
    fence()
    return result.value


@contextmanager
def holding(
    system: System, lock: Pointer, kept_out: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """For work so brief that nobody need sleep. The lock is an int32, and the kernel must not
    return while it holds it. `kept_out` is emitted after an attempt that fails."""
    with loop() as attempts:
        attempts.leave(lock.atomic("xchg", constant(I32, 1)) == 0)
        kept_out()
        system.give_way()
    yield
    lock.atomic("xchg", constant(I32, 0))
