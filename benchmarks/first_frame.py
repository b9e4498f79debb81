"""One timing, for a fresh process: from SPIR-V to the first finished frame.

Usage: python -m benchmarks.first_frame CONTESTANT MODULE.spv...
"""

import json
import sys
from pathlib import Path
from time import perf_counter

from benchmarks.contestants import KAZANPY, contestant
from benchmarks.programs import link, small_frame


def measure(name: str, modules: list[bytes]) -> dict[str, float]:
    """Seconds by phase, and in `total`. Importing kazanpy or opening a peer is not counted."""
    with contestant(name) as record:
        start = perf_counter()
        pipeline = link(modules)
        # A peer reads the SPIR-V itself, and is not charged for this client's reflection.
        phases = {"read and link": perf_counter() - start} if name == KAZANPY else {}
        frame = small_frame(pipeline)
        start = perf_counter()
        recorded = record(frame)
        recorded.submit()
        total = perf_counter() - start + sum(phases.values())
        phases |= recorded.compile_seconds()
    return {**phases, "other": total - sum(phases.values()), "total": total}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], [Path(path).read_bytes() for path in sys.argv[2:]])))
