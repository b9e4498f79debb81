"""Checked mode for Vulkan programs and Amber scripts. KAZANPY_CHECK turns it on."""

import os
import sys
from typing import TYPE_CHECKING, Any

from kazanpy.terminal import say

if TYPE_CHECKING:
    from kazanpy.amber.outcome import Outcome
    from kazanpy.device.instruments.listening import Listener


def _is_wanted() -> bool:
    return os.environ.get("KAZANPY_CHECK", "").strip().lower() not in ("", "0", "off", "false")


def driver_checker() -> "Listener | None":
    """For one device."""
    if not _is_wanted():
        return None
    from kazanpy.debug.checks import Checker

    return Checker(lambda news: say("\n".join(f"kazanpy: {e}" for e in news.entries()), sys.stderr))


def run_script(*job: Any) -> "Outcome":
    """Runs an Amber `Job`. A fault does not fail it, since many scripts test what faults give."""
    from kazanpy.amber import runner

    if not _is_wanted():
        return runner.run_script(*job)
    from kazanpy.debug.checks import check

    report = check(lambda: runner.run_script(*job))
    outcome: Outcome = report.result
    return outcome._replace(checked=tuple(report.entries()))
