"""Runs cases in `deqp-vk`, which is started again after a crash or a hang."""

import os
import re
import select
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import IO, NamedTuple

from benchmarks.conformance.cases import group_of
from kazanpy.errors import KazanError

PASSES = ("Pass", "QualityWarning", "CompatibilityWarning", "Waiver")
NOT_SUPPORTED, CRASH, TIMEOUT = "NotSupported", "Crash", "Timeout"

_START = re.compile(r"Test case '(.+)'\.\.")
_END = re.compile(
    rf"  ({'|'.join(PASSES)}|{NOT_SUPPORTED}|Fail|\w+Error|Crash|Timeout|DeviceLost) \((.*)"
)
_OPTIONS = "log-images log-shader-sources log-flush shadercache"
_BATCH = 1000
_LOADING = 600
"""Seconds. The suite builds a group's whole tree of cases before it runs the first."""


class Result(NamedTuple):
    case: str
    status: str
    seconds: float
    detail: str

    @property
    def has_failed(self) -> bool:
        return self.status not in (*PASSES, NOT_SUPPORTED)


class Journal(dict[str, Result]):
    """Results by case. Each goes to a file at once, so a run that is stopped loses none."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        text = path.read_text(encoding="utf-8") if path.exists() else ""
        *whole, cut_short = text.split("\n")
        for case, status, seconds, detail in (line.split("\t") for line in whole):
            self[case] = Result(case, status, float(seconds), detail)
        if cut_short:
            path.write_text(text.removesuffix(cut_short), encoding="utf-8")

    def add(self, result: Result) -> None:
        case, status, seconds, detail = result
        with self._lock, self._path.open("a", encoding="utf-8") as file:
            self[case] = result
            print(case, status, f"{seconds:.3f}", " ".join(detail.split()), sep="\t", file=file)


class _Lines:
    """Of a pipe. Iteration ends with the pipe, or at the deadline."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self.deadline = pipe, monotonic() + _LOADING

    def __iter__(self) -> Iterator[str]:
        rest = b""
        while select.select([self._pipe], [], [], max(self.deadline - monotonic(), 0))[0]:
            if not (more := os.read(self._pipe.fileno(), 1 << 16)) or monotonic() > self.deadline:
                return
            *lines, rest = (rest + more).split(b"\n")
            yield from (line.decode(errors="replace") for line in lines)


class Suite(NamedTuple):
    program: Path
    environment: dict[str, str]
    timeout: float

    def _one_process(self, cases: Sequence[str], folder: Path) -> Iterator[Result]:
        (folder / "cases.txt").write_text("\n".join(cases) + "\n")
        command = [str(self.program), "--deqp-caselist-file=cases.txt"]
        command += [f"--deqp-archive-dir={self.program.parent}"]
        command += [f"--deqp-{each}=disable" for each in _OPTIONS.split()]
        pipe, merged = subprocess.PIPE, subprocess.STDOUT
        with subprocess.Popen(
            command, cwd=folder, env=self.environment, stdout=pipe, stderr=merged
        ) as process:
            assert process.stdout
            lines, case, start, said = _Lines(process.stdout), "", 0.0, list[str]()
            try:
                for line in lines:
                    if found := _START.fullmatch(line):
                        case, start, said = found[1], monotonic(), []
                        lines.deadline = start + self.timeout
                    elif case and (found := _END.fullmatch(line)):
                        detail = " ".join([found[2].removesuffix(")"), *said[:2]])
                        yield Result(case, found[1], monotonic() - start, detail[:600])
                        case, lines.deadline = "", monotonic() + _LOADING
                        if found[1] == "Fail":  # which may have left the device lost
                            break
                    elif line.strip():
                        said.append(line)
                is_late = monotonic() >= lines.deadline
            finally:
                process.kill()
        if case:
            reason = signal.strsignal(-process.returncode) if process.returncode < 0 else "exited"
            detail = " ".join(["" if is_late else f"{reason}.", *said[-2:]])
            yield Result(case, TIMEOUT if is_late else CRASH, monotonic() - start, detail[:600])
        elif not start:
            raise KazanError(f"{self.program} did not run {cases[0]}: {' '.join(said)[-500:]}")

    def _batch(self, cases: list[str], journal: Journal) -> None:
        with TemporaryDirectory() as folder:
            while cases:
                done = set()
                for result in self._one_process(cases, Path(folder)):
                    journal.add(result)
                    done.add(result.case)
                cases = [each for each in cases if each not in done]

    def run(self, cases: Sequence[str], journal: Journal, jobs: int) -> None:
        groups = [list(own) for _, own in groupby(cases, group_of)]
        batches = [own[at : at + _BATCH] for own in groups for at in range(0, len(own), _BATCH)]
        pool = ThreadPoolExecutor(jobs)
        try:
            list(pool.map(lambda batch: self._batch(batch, journal), batches))
        finally:
            pool.shutdown(cancel_futures=True)
