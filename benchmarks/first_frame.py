"""One timing, for a fresh process: from SPIR-V to the first finished frame.

Usage: python -m benchmarks.first_frame CONTESTANT MODULE.spv...
"""

import json
import sys
from pathlib import Path
from time import perf_counter

from benchmarks.contestants import KAZANPY, contestant
from benchmarks.programs import link, small_frame
from kazanpy.device.preload import preload


def measure(name: str, modules: list[bytes]) -> dict[str, float]:
    """Seconds by phase, and in `total`. Importing kazanpy or opening a peer is not counted."""
    preload()
    with contestant(name) as record:
        start = perf_counter()
        pipeline = link(modules)
        linking = perf_counter() - start
        frame = small_frame(pipeline)
        start = perf_counter()
        recorded = record(frame)
        recorded.submit()
        total = linking + perf_counter() - start
        if name != KAZANPY:  # A peer is not charged for the Python of its client.
            return {"total": recorded.phases()["driver"]}
    phases = {"read and link": linking, **recorded.phases()}
    return {**phases, "other": total - sum(phases.values()), "total": total}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], [Path(path).read_bytes() for path in sys.argv[2:]])))
