"""Draws a workload whenever it is asked to, with the kazanpy and the benchmarks on PYTHONPATH.
Those may be of an older commit, so this uses only what every commit has.

Usage: python -P against_server.py CONTESTANT WORKLOAD WIDTH HEIGHT
"""

import hashlib
import sys

from benchmarks.contestants import KAZANPY, contestant, timed
from benchmarks.workloads import WORKLOADS


def serve(name: str, workload: str, width: str, height: str) -> None:
    with contestant(name) as record:
        recorded = record(WORKLOADS[workload]((int(width), int(height))))
        answers = {
            "frame": timed(recorded.submit) if name == KAZANPY else recorded.record_and_submit,
            "digest": lambda: hashlib.sha256(recorded.pixels().tobytes()).hexdigest(),
        }
        for question in sys.stdin:
            print(answers[question.strip()](), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
