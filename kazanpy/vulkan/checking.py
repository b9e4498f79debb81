"""Checked mode for programs that use the driver. KAZANPY_CHECK turns it on."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from kazanpy.device.listening import Listener, listening
from kazanpy.terminal import say


@cache
def _checker() -> Listener:
    from kazanpy.debug.checks import Checker

    return Checker(lambda news: say("\n".join(f"kazanpy: {e}" for e in news.entries()), sys.stderr))


def checking() -> AbstractContextManager[None]:
    """Record commands inside it."""
    wanted = os.environ.get("KAZANPY_CHECK", "").strip().lower() not in ("", "0", "off", "false")
    return listening(_checker()) if wanted else nullcontext()
