"""Kernels: native functions that are emitted, compiled, cached and loaded on demand."""

import ctypes
import hashlib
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
from kazanpy.jit.graph.kinds import F32, I32, I64, PTR, Kind
from kazanpy.jit.graph.target import Target, current_target
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import kernel_graph
from kazanpy.jit.llvm import backend
from kazanpy.jit.llvm.printer import print_kernel
from kazanpy.jit.running import cache, perf, tiers, workers

Body = Callable[..., Value | None]
"""Emits a kernel. It gets a Pointer for each PTR parameter, and may return a uniform I32."""

_C_TYPES = {PTR: ctypes.c_void_p, I32: ctypes.c_int32, I64: ctypes.c_int64, F32: ctypes.c_float}
_SYMBOL = "kernel"
_QUICK = "-quick"
"""Ends the key of quick code."""
_LONGEST_QUICK = 4_000_000
"""Characters of IR. Quick code gives every value a place on the stack, which has to fit."""


_MOST_BRANCHES = 5000
"""In one function. Past this, the time that good code takes grows with the square of its size."""


def _is_too_branchy(text: str) -> bool:
    """Whether it has to stay quick code. Its variables will be in registers, so more of it fits."""
    branches = max(function.count("\nbr i1") for function in text.split("\ndefine"))
    return branches > _MOST_BRANCHES and len(text) < 4 * _LONGEST_QUICK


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


class Kernel:
    """Its machine code is made on a worker thread, so that several kernels compile at once.
    The code stays in memory for as long as this object does."""

    @in_default_modes  # again, since a compiler or reader that was just loaded may have set its own
    @delaying_forks()
    def __init__(
        self,
        body: Body,
        signature: Sequence[Kind],
        settings: Sequence[object],
        key: str = "",
        code: bytes | None = None,
    ) -> None:
        """Unless it is given its code, it compiles that, and caches it under any key."""
        self._prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *(_C_TYPES[k] for k in signature))
        self._function: Callable[..., int] | None = None
        self._address, self._lock = 0, threading.Lock()
        self._name = perf.name_of(body, settings)
        self._code: Callable[[], bytes]
        self._again: Callable[[], bytes] | None = None
        """Until the code is loaded, in case there was no memory for the first attempt."""
        if code is not None:
            self._code = lambda: code
            return
        with _timed("emit"):
            text = emit_text(body, signature, *settings)
        target, runs_rarely = current_target(), body in _rarely_run or _is_too_branchy(text)
        is_quick = key.endswith(_QUICK) and len(text) < _LONGEST_QUICK
        self._again = partial(_compile_text, text, target, runs_rarely, key)
        with _timed("llvm"):
            # Not in the background, where each of its many short calls would wait for the GIL.
            module = (backend.parse if is_quick else backend.prepare)(text, target)
            self._code = workers.in_background(
                _compile, module, target, is_quick or runs_rarely, key
            )

    @property
    def address(self) -> int:
        """This waits for the code."""
        if not self._address:
            with delaying_forks():
                # Not under the lock, which a compiling thread may be waiting for.
                with _timed("llvm"):
                    code = self._first_code()
                with self._lock, _timed("load"):
                    if not self._address:
                        self._load(code)
        return self._address

    def _first_code(self) -> bytes:
        if again := self._again:
            with suppress(LimitError, MemoryError):
                return self._code()
            self._code = workers.in_background(again)
        return self._code()

    def _load(self, code: bytes) -> None:
        self._loaded, self._again = backend.Loaded(code), None
        address = self._loaded.address(_SYMBOL)
        perf.announce(self._name, code, self._loaded, address)
        self._address = address

    def __call__(self, *arguments: int) -> int:
        """Runs on this thread, without the GIL."""
        self._function = function = self._function or self._prototype(self.address)
        return int(function(*arguments))


def _compile_text(text: str, target: Target, quick: bool, key: str) -> bytes:
    return _compile(backend.prepare(text, target), target, quick, key)


def _compile(module: backend.Module, target: Target, quick: bool, key: str) -> bytes:
    code = backend.object_code(module, target, quick)
    if key:
        cache.write(key, code)
    return code


def kernel(body: Body, signature: Sequence[Kind]) -> Kernel:
    """A kernel that is compiled afresh."""
    return Kernel(body, signature, ())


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
    make = partial(Kernel, body, signature, settings)
    found = _at_hand(key, make)
    if found is None and body not in _rarely_run:
        if not tiers.may_compile():
            raise tiers.NotCached
        if tiers.in_quick_tier():
            found = _at_hand(key := key + _QUICK, make)
    return found or _keep(key, make(key))


def _at_hand(key: str, make: Callable[..., Kernel]) -> Kernel | None:
    if found := _in_use.get(key):
        return found
    with _timed("cache"):
        code = cache.read(key)
    return None if code is None else _keep(key, make(key, code))


def _keep(key: str, made: Kernel) -> Kernel:
    _recent.append(found := _in_use.setdefault(key, made))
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
