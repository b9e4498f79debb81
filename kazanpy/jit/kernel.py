"""Kernels: native functions that are emitted, compiled, cached and loaded on demand."""

import ctypes
import hashlib
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from kazanpy.jit import backend, cache, perf, workers
from kazanpy.jit.control import parameters
from kazanpy.jit.kinds import I32, I64, PTR, Kind
from kazanpy.jit.memory import Pointer
from kazanpy.jit.printer import ATTRIBUTES, print_function
from kazanpy.jit.program import Unit, building
from kazanpy.jit.target import Target, current_target
from kazanpy.jit.value import Value, as_value, effect

Body = Callable[..., Value | None]
"""Emits a kernel. It gets a Pointer for each PTR parameter, and may return a uniform I32."""

_C_TYPES = {PTR: ctypes.c_void_p, I32: ctypes.c_int32, I64: ctypes.c_int64}
_SYMBOL = "kernel"


_seldom: set[Body] = set()
B = TypeVar("B", bound=Body)


def seldom(body: B) -> B:
    """Marks a kernel that runs too little to be worth compiling well."""
    _seldom.add(body)
    return body


def emit_text(body: Body, signature: Sequence[Kind], *settings: object) -> str:
    """The LLVM IR of `body(*settings, *parameters)`."""
    unit = Unit(current_target())
    with building(unit) as function:
        inputs = parameters([(kind, 1) for kind in signature])
        result = body(*settings, *(Pointer(p) if p.kind is PTR else p for p in inputs))
        effect("ret i32 {0}", [as_value(0) if result is None else result])
    main = print_function(function, f"i32 @{_SYMBOL}", inputs)
    return "\n".join([main, *unit.globals.values(), ATTRIBUTES, ""])


class Kernel:
    """Its machine code is made on a worker thread, so that several kernels compile at once.
    The code stays in memory for as long as this object does."""

    def __init__(self, body: Body, signature: Sequence[Kind], settings: Sequence[object], key: str):
        self._prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *(_C_TYPES[k] for k in signature))
        self._loaded: tuple[Any, int] | None = None
        self._lock = threading.Lock()
        self._name = perf.name_of(body, settings)
        with _timed("cache"):
            code = cache.read(key) if key else None
        self._code: Callable[[], bytes]
        if code is not None:
            self._code = lambda: code
        else:
            with _timed("emit"):
                text = emit_text(body, signature, *settings)
            target = current_target()
            with _timed("llvm"):
                # Not in the background, where each of its many short calls would wait for the GIL.
                module = backend.prepare(text, target)
            self._code = workers.in_background(_compile, module, target, body in _seldom, key)

    @property
    def address(self) -> int:
        with self._lock:
            if self._loaded is None:
                with _timed("llvm"):
                    code = self._code()
                with _timed("load"):
                    self._loaded = backend.load(code, _SYMBOL)
                perf.announce(self._name, code, *self._loaded)
            return self._loaded[1]

    def __call__(self, *arguments: int) -> int:
        """Runs on this thread, without the GIL."""
        return int(self._prototype(self.address)(*arguments))


def _compile(module: Any, target: Target, hasty: bool, key: str) -> bytes:
    code = backend.object_code(module, target, hasty)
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
        found = _in_use[key] = Kernel(body, signature, settings, key)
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
