"""Kernels: native functions that are emitted, compiled, cached and loaded on demand."""

import ctypes
import hashlib
import re
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from kazanpy.errors import LimitError
from kazanpy.float_modes import in_default_modes
from kazanpy.forks import delaying_forks
from kazanpy.free_memory import PLENTY, has_free_memory
from kazanpy.jit import backend, cache, perf, tiers, workers
from kazanpy.jit.control import kernel_graph
from kazanpy.jit.kinds import F32, I32, I64, PTR, Kind
from kazanpy.jit.printer import print_kernel
from kazanpy.jit.target import Target, current_target
from kazanpy.jit.value import Value

Body = Callable[..., Value | None]
"""Emits a kernel. It gets a Pointer for each PTR parameter, and may return a uniform I32."""

_C_TYPES = {PTR: ctypes.c_void_p, I32: ctypes.c_int32, I64: ctypes.c_int64, F32: ctypes.c_float}
_SYMBOL, _BETTER = "kernel", "better"
_OPENING = re.compile(r"define [^(]*\((?P<parameters>.*)\).*\n(.* = alloca .*\n)*")

_LONGEST_QUICK = 4_000_000
"""Characters of IR. Quick code gives every value a place on the stack, which has to fit."""


_rarely_run: set[Body] = set()
B = TypeVar("B", bound=Body)


def rarely_run(body: B) -> B:
    """Marks a kernel that runs too little to be worth compiling well."""
    _rarely_run.add(body)
    return body


def emit_text(body: Body, signature: Sequence[Kind], *settings: object) -> str:
    """The LLVM IR of `body(*settings, *parameters)`."""
    graph = kernel_graph(_SYMBOL, partial(body, *settings), signature, current_target())
    return print_kernel(graph)


def _forwarding(text: str) -> str:
    """Makes a kernel hand its calls on once a pointer is set, so good code can take over at any
    time. A function of its own for this would take half a millisecond longer to compile."""
    opening = _OPENING.match(text)
    assert opening
    return f"""{opening[0]}%better = load volatile ptr, ptr @{_BETTER}, align 8
%replaced = icmp ne ptr %better, null
br i1 %replaced, label %forward, label %own
forward:
%forwarded = call i32 %better({opening["parameters"]})
ret i32 %forwarded
own:
{text[opening.end() :]}
@{_BETTER} = dso_local global ptr null, align 8"""


class Kernel:
    """Its machine code is made on a worker thread, so that several kernels compile at once.
    The code stays in memory for as long as this object does."""

    @in_default_modes  # again, since a compiler or reader that was just loaded may have set its own
    @delaying_forks()
    def __init__(self, body: Body, signature: Sequence[Kind], settings: Sequence[object], key: str):
        self._prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *(_C_TYPES[k] for k in signature))
        self._loaded: list[backend.Loaded] = []
        """The last is the best. Records may still hold the address of an earlier one."""
        self._is_quick = False
        self._lock = threading.Lock()
        self._name = perf.name_of(body, settings)
        with _timed("cache"):
            code = cache.read(key) if key else None
        self._code: Callable[[], bytes]
        self._again: Callable[[], bytes] | None = None
        """Until the code is loaded, in case there was no memory for the first attempt."""
        if code is not None:
            self._code = lambda: code
            return
        with _timed("emit"):
            text = emit_text(body, signature, *settings)
        target, runs_rarely = current_target(), body in _rarely_run
        # An improvement runs while the caller allocates, so it could find its room gone.
        self._is_quick = (
            len(text) < _LONGEST_QUICK and tiers.in_quick_tier() and has_free_memory(PLENTY)
        )
        self._again = partial(_compile_text, text, target, runs_rarely, key)
        with _timed("llvm"):
            # Not in the background, where each of its many short calls would wait for the GIL.
            if self._is_quick:
                module = backend.parse(_forwarding(text), target)
                self._code = workers.in_background(_compile, module, target, True, "")
                tiers.Improvement(partial(self._improve, self._again))
            else:
                module = backend.prepare(text, target)
                self._code = workers.in_background(_compile, module, target, runs_rarely, key)

    @property
    def address(self) -> int:
        """Outside `quick_tier`, this waits for good code."""
        if self._is_quick and not tiers.in_quick_tier():
            with _timed("llvm"):
                tiers.finish()
        return self._entrance()

    def _entrance(self) -> int:
        if not self._loaded:
            with delaying_forks():
                # Not under the lock, which a compiling thread may be waiting for.
                with _timed("llvm"):
                    code = self._first_code()
                with self._lock, _timed("load"):
                    if not self._loaded:
                        self._load(code)
        return self._loaded[-1].address(_SYMBOL)

    def _first_code(self) -> bytes:
        if again := self._again:
            with suppress(LimitError, MemoryError):
                return self._code()
            self._code = workers.in_background(again)
        return self._code()

    def _load(self, code: bytes) -> None:
        loaded = backend.Loaded(code)
        perf.announce(self._name, code, loaded, loaded.address(_SYMBOL))
        self._loaded.append(loaded)
        self._again = None

    def _improve(self, compile_well: Callable[[], bytes]) -> None:
        code = compile_well()
        with self._lock:
            self._load(code)
            self._is_quick = False
            *quick, good = self._loaded
            for each in quick:
                if better := each.address(_BETTER):  # a second attempt's code is good already
                    ctypes.c_void_p.from_address(better).value = good.address(_SYMBOL)

    def __call__(self, *arguments: int) -> int:
        """Runs on this thread, without the GIL."""
        return int(self._prototype(self._entrance())(*arguments))


def _compile_text(text: str, target: Target, quick: bool, key: str) -> bytes:
    return _compile(backend.prepare(text, target), target, quick, key)


def _compile(module: backend.Module, target: Target, quick: bool, key: str) -> bytes:
    code = backend.object_code(module, target, quick)
    if key:
        cache.write(key, code)
    return code


def kernel(body: Body, signature: Sequence[Kind]) -> Kernel:
    """A kernel that is compiled afresh."""
    return Kernel(body, signature, (), "")


_in_use: weakref.WeakValueDictionary[str, Kernel] = weakref.WeakValueDictionary()
_recent: deque[Kernel] = deque(maxlen=256)


def cached_kernel(body: Body, signature: Sequence[Kind], *settings: object) -> Kernel:
    """The kernel `body(*settings, *parameters)`, from memory or disk if it is there.

    `body` is a function at the top of a module. The `repr` of the settings must say all that the
    code depends on, and be the same in every process.
    """
    target = current_target()
    identity = (cache.source_version(), backend.VERSION, target.cpu, target.flags)
    text = repr((identity, body.__module__, body.__qualname__, signature, settings))
    key = hashlib.sha256(text.encode()).hexdigest()[:40]
    found = _in_use.get(key)
    if found is None:
        found = _in_use.setdefault(key, Kernel(body, signature, settings, key))
        _recent.append(found)
    return found


class _Clock(threading.local):
    seconds: dict[str, float] | None = None


_clock = _Clock()


@contextmanager
def compile_times() -> Iterator[dict[str, float]]:
    """Collects the seconds that this thread spends on kernels, by phase. "llvm" is the wait for
    the code generator, which starts while later kernels are still being emitted."""
    outer = _clock.seconds
    _clock.seconds = seconds = dict.fromkeys(("cache", "emit", "llvm", "load"), 0.0)
    try:
        yield seconds
    finally:
        _clock.seconds = outer


@contextmanager
def _timed(phase: str) -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        if _clock.seconds is not None:
            _clock.seconds[phase] += time.perf_counter() - start
