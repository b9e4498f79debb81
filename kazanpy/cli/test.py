"""`kazanpy test`."""

import argparse
import contextlib
import os
from collections import Counter
from pathlib import Path

from kazanpy.amber import junit
from kazanpy.amber.outcome import Outcome, Status
from kazanpy.amber.suite import SUFFIXES, Job, find_scripts, run_all
from kazanpy.cli.status import BAD_INPUT, FAILED
from kazanpy.files import write_atomically
from kazanpy.terminal import complain, say


def run(options: argparse.Namespace) -> int:
    jobs, complete = _jobs(options)
    outcomes: dict[Path, Outcome] = {}
    with contextlib.closing(run_all(jobs, options.jobs or os.cpu_count() or 1)) as results:
        for job, outcome in zip(jobs, results, strict=True):
            outcomes[job.path] = outcome
            # Only a script's own line may start in the first column.
            name = str(job.path).replace("\n", "\\n")
            reason = outcome.reason.replace("\n", "\n    ")
            say(f"{outcome.status} {name} {reason}" if reason else f"{outcome.status} {name}")
    counts = Counter(outcome.status for outcome in outcomes.values())
    passed, failed, skipped = (counts[status] for status in Status)
    say(f"{passed} passed, {failed} failed, {skipped} skipped")
    if options.junit:
        write_atomically(options.junit, junit.report(outcomes))
    if counts[Status.FAIL]:
        return FAILED
    return 0 if complete else BAD_INPUT


def _jobs(options: argparse.Namespace) -> tuple[list[Job], bool]:
    """One for each script, and whether every path gave some."""
    jobs: dict[Path, Job] = {}
    stems: Counter[str] = Counter()
    complete = True
    for given in options.paths:
        is_folder = os.path.isdir(given)
        scripts = find_scripts(given) if is_folder else [given] * os.path.lexists(given)
        if not scripts:
            lack = f"has no {' or '.join(SUFFIXES)} files" if is_folder else "does not exist"
            complain(f"{given} {lack}")
            complete = False
        for path in (each for each in scripts if each not in jobs):
            stem = str((path.relative_to(given) if is_folder else Path(path.name)).with_suffix(""))
            stems[stem] += 1
            stem += f"~{stems[stem]}" if stems[stem] > 1 else ""
            jobs[path] = Job(path, options.timeout, options.images and options.images / stem)
    return list(jobs.values()), complete
