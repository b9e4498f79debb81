"""Environment variables, which a program may have changed since the server started."""

import os
import re

from kazanpy.errors import UsageError
from kazanpy.vulkan.link.caller import caller

_VARIABLES = ("CACHE", "CHECK", "CONFORMANCE_VERSION", "CPU", "PERF", "THREADS", "TIMEOUT")


def follow_program() -> None:
    for name in (f"KAZANPY_{each}" for each in _VARIABLES):
        os.environ[name] = os.fsdecode(caller().variable(name) or b"")


def conformance_version() -> dict[str, int]:
    """The members of VkConformanceVersion. There are none unless the user states one, since
    Khronos has certified nothing."""
    setting = os.environ.get("KAZANPY_CONFORMANCE_VERSION", "").strip()
    numbers = setting.split(".") if setting else []
    if len(numbers) > 4 or not all(re.fullmatch("[0-9]{1,3}", n) and int(n) < 256 for n in numbers):
        raise UsageError(
            f"KAZANPY_CONFORMANCE_VERSION={setting!r} must be up to four numbers below 256, such "
            "as 1.3.0.0."
        )
    members = zip(("major", "minor", "subminor", "patch"), map(int, numbers), strict=False)
    return {name: number for name, number in members if number}
