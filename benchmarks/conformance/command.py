"""Run Khronos's conformance suite on kazanpy, and compare it with the known failures and a peer.

The exit status is 1 if a case fails that is not known to. Run the same command again to resume.
"""

import argparse
import os
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.conformance.cases import choose, group_of, list_cases
from benchmarks.conformance.running import PASSES, Journal, Result, Suite
from benchmarks.report import Table
from benchmarks.vulkan import find_driver
from benchmarks.vulkan.drivers import KAZANPY_DRIVER, Driver
from kazanpy.errors import UsageError
from kazanpy.vulkan.loading import variables

KNOWN = Path(__file__).with_name("known_failures.toml")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks conformance", description=__doc__)
    add = parser.add_argument
    add("program", type=Path, metavar="DEQP_VK", help="any build of `deqp-vk`")
    add("results", type=Path, metavar="FOLDER", help="for a file of results from each driver")
    add("patterns", nargs="*", metavar="PATTERN", help="such as `api.smoke` or `draw.*.simple*`")
    add("--sample", type=int, metavar="N", help="this many from each top-level group")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--peer", metavar="NAME", help="such as 'lavapipe 26'")
    add("--cases", type=Path, metavar="FILE", help="names to choose from (default: all)")
    add("--retry", action="store_true", help="run again what kazanpy has not passed")
    add("--jobs", type=int, default=os.cpu_count(), help="default: %(default)s")
    add("--timeout", type=float, default=120, help="seconds for a case (default: %(default)s)")
    return parser


def known_cause(case: str) -> str | None:
    known = tomllib.loads(KNOWN.read_text(encoding="utf-8"))
    return next((cause for pattern, cause in known.items() if fnmatchcase(case, pattern)), None)


def table(cases: Sequence[str], journals: Mapping[str, Mapping[str, Result]]) -> Table:
    groups = defaultdict(list)
    for case in cases:
        groups[group_of(case)].append(case)
    rows = []
    for group, own in [*sorted(groups.items()), ("all", cases)]:
        counts = [len(own)]
        for journal in journals.values():
            counts.append(sum(journal[case].status in PASSES for case in own))
            counts.append(sum(journal[case].has_failed for case in own))
        rows.append([group, *(f"{count:,}" for count in counts)])
    header = ["group", "cases", *(f"{name}: {s}" for name in journals for s in ("pass", "fail"))]
    return Table("The rest of the cases are not supported. A crash or a hang fails:", header, rows)


def _environment(driver: Driver) -> dict[str, str]:
    if not driver.manifest:
        raise UsageError("the suite needs the Vulkan loader. Install it.")
    return os.environ | variables(driver.manifest)


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    program, folder = options.program.resolve(), options.results.resolve()
    drivers = {"kazanpy": find_driver(KAZANPY_DRIVER)}
    if options.peer:
        drivers[find_driver(options.peer).name] = find_driver(options.peer)
    folder.mkdir(parents=True, exist_ok=True)
    listing = options.cases or list_cases(program, folder, _environment(drivers["kazanpy"]))
    if not (cases := choose(listing, options.patterns, options.sample, options.seed)):
        raise UsageError(f"no case in {listing} matches {' or '.join(options.patterns)}.")
    journals = {name: Journal(folder / f"{name.replace(' ', '-')}.tsv") for name in drivers}
    for name, journal in journals.items():
        retries = options.retry and name == "kazanpy"
        left = [
            c for c in cases if c not in journal or (retries and journal[c].status not in PASSES)
        ]
        Suite(program, _environment(drivers[name]), options.timeout).run(
            left, journal, options.jobs
        )
    own, *others = journals.values()
    failures = [own[case] for case in cases if own[case].has_failed]
    new = [each for each in failures if not known_cause(each.case)]
    for each in new:
        also = "".join(f" (the peer: {other[each.case].status})" for other in others)
        print(f"{each.status}{also}: {each.case}: {each.detail}")
    for case in cases:
        if own[case].status in PASSES and known_cause(case):
            print(f"Passes, though it is among the known failures: {case}")
    print(
        f"\n{table(cases, journals)}\n\n{len(new)} new failures, {len(failures) - len(new)} known."
    )
    return int(bool(new))
