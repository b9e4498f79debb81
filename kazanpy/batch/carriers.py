"""How frames and their assets reach the workers of each kind of executor."""

import os
import pickle
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from typing import Any

from kazanpy.batch import worker
from kazanpy.batch.worker import Job, Keywords, Missing
from kazanpy.jit.running.workers import thread_count


class Carrier:
    """For threads, which share the assets."""

    losses: tuple[type[BaseException], ...] = (BrokenExecutor, CancelledError)
    """What a frame raises if its worker, or the executor, has gone."""

    def __init__(self, executor: Executor, job: Job) -> None:
        self._executor, self._job = executor, job
        # Executors have no public size. This is the name in the standard library and in loky.
        self._workers: int | None = getattr(executor, "_max_workers", None)

    def slots(self) -> int:
        """How many frames can run at once."""
        return self._workers or thread_count()

    def submit(self, keywords: Keywords) -> Future[Any]:
        return self._executor.submit(self._job.render_among, self._workers, keywords)

    def resubmit(self, missed: list[tuple[Future[Any], Keywords]]) -> list[Future[Any]]:
        """Try frames again, whose futures hold `Missing`."""
        return [self.submit(keywords) for _, keywords in missed]

    def close(self) -> None:
        """Free what the workers hold, where they can be reached."""


class PicklingCarrier(Carrier):
    """For workers that cannot be addressed. The assets are pickled once. They ride with one frame
    for each worker, and after that only with frames that found a worker without them."""

    def __init__(self, executor: Executor, job: Job) -> None:
        super().__init__(executor, job)
        self._key, self._packed = os.urandom(16).hex(), pickle.dumps(job)
        self._submitted = 0

    def submit(self, keywords: Keywords) -> Future[Any]:
        self._submitted += 1
        return self._send(keywords, self._packed if self._submitted <= self.slots() else None)

    def resubmit(self, missed: list[tuple[Future[Any], Keywords]]) -> list[Future[Any]]:
        return [self._send(keywords, self._packed) for _, keywords in missed]

    def _send(self, keywords: Keywords, packed: bytes | None) -> Future[Any]:
        return self._executor.submit(worker.render, self._key, packed, self._workers, keywords)


def has_missed(future: Future[Any]) -> bool:
    is_answered = future.done() and not future.cancelled() and future.exception() is None
    return is_answered and isinstance(future.result(), Missing)
