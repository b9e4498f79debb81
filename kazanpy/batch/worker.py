"""What runs on a worker, which may be another process on another machine."""

import os
import pickle
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

from kazanpy.float_modes import in_default_modes
from kazanpy.jit.running.cache import source_version
from kazanpy.jit.running.workers import thread_count, using_threads

KEPT_JOBS = 4
"""A pool's workers are not told when a batch ends, so they drop the assets used longest ago."""

Keywords = Mapping[str, Any]


class Subject(Protocol):
    """A scene or a model."""

    @property
    def render(self) -> Callable[..., Any]: ...


@dataclass(frozen=True)
class Job:
    """All that a batch's frames have in common."""

    subject: Subject
    common: Keywords
    finish: Callable[[Any], Any] | None = None

    def render(self, keywords: Keywords) -> Any:
        result = self.subject.render(**{**self.common, **keywords})
        return self.finish(result) if self.finish else result

    def render_among(self, workers: int | None, keywords: Keywords) -> Any:
        """Render on this worker's share of the cores. If it is not known how many share them, that
        is one, unless the worker was told otherwise."""
        if workers is None:
            workers = 1 if os.environ.get("KAZANPY_THREADS", "").strip() else thread_count()
        with using_threads(max(thread_count() // workers, 1)):
            result = self.render(keywords)
            getattr(result, "depth", None)  # A model draws it when first asked: make that here.
            return result


@dataclass(frozen=True)
class Missing:
    """The answer of a worker that does not have the job."""

    address: str = ""


class _Kept:
    """A job that is unpickled once, by the first frame to need it."""

    def __init__(self, packed: bytes) -> None:
        self._job: bytes | Job = packed
        self._lock = threading.Lock()

    def job(self) -> Job:
        with self._lock:
            job: Job = pickle.loads(self._job) if isinstance(self._job, bytes) else self._job
            self._job = job
            return job


_kept: dict[str, _Kept] = {}
_keeping = threading.Lock()


def build() -> str:
    """Equal where kazanpy gives equal bytes. A checkout's version alone does not say so."""
    return f"{import_module('kazanpy').__version__} (build {source_version()[:8]})"


def keep(key: str, packed: bytes) -> None:
    with _keeping:
        _kept.setdefault(key, _Kept(packed))
        while len(_kept) > KEPT_JOBS:
            del _kept[next(iter(_kept))]


def forget(key: str) -> None:
    with _keeping:
        _kept.pop(key, None)


@in_default_modes
def render(key: str, packed: bytes | None, workers: int | None, keywords: Keywords) -> Any:
    if packed is not None:
        keep(key, packed)
    with _keeping:
        if key not in _kept:
            return Missing()
        kept = _kept[key] = _kept.pop(key)
    return kept.job().render_among(workers, keywords)


def render_on_dask(key: str, keywords: bytes) -> Any:
    from distributed import get_worker

    result = render(key, None, None, pickle.loads(keywords))
    return Missing(get_worker().address) if isinstance(result, Missing) else result
