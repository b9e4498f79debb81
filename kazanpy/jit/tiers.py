"""Quick code first, and good code soon after.

LLVM makes quick code in a third of the time. Inside `quick_tier`, a kernel that is not in the cache
starts as quick code, and leaves an `Improvement` that compiles it properly in the background.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from kazanpy import forks
from kazanpy.jit import cache, workers

HEAD_START = 0.02
"""Seconds for which the work that was in a hurry has the cores to itself."""


class Improvement:
    """Work that happens once, on a compiling thread, when somebody first asks for it."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work: Callable[[], None] | None = work
        self._result: Callable[[], None] = lambda: None
        self._starting = threading.Lock()
        _unfinished[self] = None
        _haste.left.append(self)

    def start(self, *, wanted: bool = True) -> None:
        with forks.delaying_forks(), self._starting:
            work, self._work = self._work, None
            if work and wanted:
                self._result = workers.in_background(work)

    def wait(self) -> None:
        """A failure leaves the quick code in place, which gives the same results."""
        with suppress(Exception):
            self._result()
        _unfinished.pop(self, None)


_unfinished: dict[Improvement, None] = {}


class _Haste(threading.local):
    applies: Callable[[], bool] | None = None
    left: list[Improvement]


_haste = _Haste()


@contextmanager
def quick_tier(applies: Callable[[], bool] | None) -> Iterator[None]:
    """`applies` says whether quick code will do. It is asked only if that matters."""
    outer, left = dict(_haste.__dict__), list[Improvement]()
    _haste.applies, _haste.left = applies, left
    try:
        yield
    finally:
        _haste.applies, _haste.left = outer.get("applies"), outer.get("left", [])
        if left:
            # Not a daemon: Python waits for it, so even a short process fills the cache.
            thread = threading.Thread(target=_improve, args=[left], name="kazanpy", daemon=False)
            try:
                thread.start()
            except RuntimeError:  # the system has no more threads
                _improve(left)


def in_quick_tier() -> bool:
    # Once the main thread has ended, Python would not wait for an improvement.
    return _haste.applies is not None and threading.main_thread().is_alive() and _haste.applies()


def _improve(improvements: Sequence[Improvement]) -> None:
    """Starts only a few at a time, so that code which is needed now does not queue behind all."""
    time.sleep(HEAD_START)
    running: deque[Improvement] = deque()
    for each in improvements:
        if len(running) == workers.thread_count():
            running.popleft().wait()
        each.start(wanted=threading.main_thread().is_alive() or cache.location() is not None)
        running.append(each)
    for each in running:
        each.wait()


def finish(*, wanted: bool = True) -> None:
    """Waits for every improvement. Unless they are wanted, those not yet started are dropped."""
    improvements = list(_unfinished)
    for each in improvements:
        each.start(wanted=wanted)
    for each in improvements:
        each.wait()


forks.waits.append(finish)  # a child would be left with quick code for good
