"""Lists the suite's cases, and draws samples of them."""

import fnmatch
import random
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from kazanpy.errors import KazanError

PREFIX = "dEQP-VK."
LEFT_OUT = re.compile(r"fuzz|crash|security|postmortem")
"""Cases that try to break a driver, and not to use it."""


def group_of(case: str) -> str:
    return case.split(".", 2)[1]


def list_cases(program: Path, folder: Path, environment: dict[str, str]) -> Path:
    """A file of names, one on each line. It takes minutes, and so is kept in the folder."""
    path, raw = folder / "cases.txt", folder / "dEQP-VK-cases.txt"
    if not path.exists():
        options = "--deqp-runmode=txt-caselist", f"--deqp-archive-dir={program.parent}"
        done = subprocess.run([program, *options], cwd=folder, env=environment, capture_output=True)
        if done.returncode or not raw.exists():
            said = (done.stdout + done.stderr).decode(errors="replace")[-500:]
            raise KazanError(f"{program} did not list its cases: {said}")
        with raw.open() as lines:
            names = "".join(line[6:] for line in lines if line.startswith("TEST: "))
        raw.write_text(names)
        raw.rename(path)
    return path


def choose(listing: Path, patterns: Sequence[str], sample: int | None, seed: int) -> list[str]:
    """Those that match a pattern, or lie under one. A sample has that many of each top-level group,
    whichever other groups are chosen."""
    globs = [PREFIX + each.removeprefix(PREFIX) + tail for each in patterns for tail in ("", ".*")]
    wanted = re.compile("|".join(map(fnmatch.translate, globs)) or PREFIX)
    groups = defaultdict(list)
    for case in filter(wanted.match, listing.read_text().split()):
        groups[group_of(case)].append(case)
    chosen = []
    for group, cases in groups.items():
        cases = [each for each in cases if not LEFT_OUT.search(each)]
        if sample is not None and len(cases) > sample:
            cases = random.Random(f"{seed} {group}").sample(cases, sample)
        chosen += sorted(cases)
    return chosen
