"""The two ends of a channel take turns. This is native code for either."""

from collections.abc import Callable

from kazanpy.jit.graph.kinds import I32
from kazanpy.jit.graph.value import FALSE, Operand, Value, as_value
from kazanpy.jit.language.memory import Record
from kazanpy.jit.language.ops import select
from kazanpy.jit.native.system import System
from kazanpy.jit.native.waiting import FOREVER, notify, wait_until

CLIENT, SERVER = 0, 1
_PATIENCE = 6
"""Times the usual spin. Nearly every command that makes an object ends within it."""


def hand_over(system: System, channel: Record, side: int) -> None:
    channel.cores[side] = system.core()
    channel.at("turn").atomic("xchg", as_value(1 - side))
    notify(system, channel.changed)


def is_turn_of(channel: Record, side: int) -> Value:
    result: Value = channel.at("turn").load_atomic(I32) == side
    return result


def await_turn(
    system: System,
    channel: Record,
    side: int,
    timeout: Operand = FOREVER,
    gives_up: Callable[[], Value] = lambda: FALSE,
) -> Value:
    """Gives whether it came. On a busy machine both ends may be on one core, and then spinning
    would only keep the other end from its work."""
    spin = select(channel.cores[1 - side] == system.core(), 0, system.spin * _PATIENCE)
    wait_until(
        system, channel.changed, lambda: is_turn_of(channel, side) | gives_up(), timeout, spin=spin
    )
    return is_turn_of(channel, side)
