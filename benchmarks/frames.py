"""Frame time: from submitting commands that are already recorded, to their completion."""

from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any

from benchmarks.contestants import Recorded, contestant, in_turn
from benchmarks.report import compare, milliseconds, print_differences, print_table
from benchmarks.workloads import WORKLOADS, Size

FRAMES_A_ROUND = 3


def _time_frames(recorded: dict[str, Recorded], rounds: int) -> dict[str, list[float]]:
    for each in recorded.values():
        each.submit()  # The first frame compiles, and touches memory for the first time.
    seconds: dict[str, list[float]] = {name: [] for name in recorded}
    for number in range(rounds):
        for name in in_turn(list(recorded), number):
            for _ in range(FRAMES_A_ROUND):
                start = perf_counter()
                recorded[name].submit()
                seconds[name].append(perf_counter() - start)
    return seconds


def summarize(seconds: dict[str, dict[str, list[float]]], names: list[str]) -> dict[str, Any]:
    """Medians, and the speed of the first contestant over that of each other one."""
    medians = {
        workload: {name: median(times) for name, times in row.items()}
        for workload, row in seconds.items()
    }
    speed = {
        workload: {name: row[name] / row[names[0]] for name in names[1:]}
        for workload, row in medians.items()
    }
    means = {name: geometric_mean(row[name] for row in speed.values()) for name in names[1:]}
    return {"median_seconds": medians, "speed": speed, "geometric_mean_speed": means}


def run(
    names: list[str], workloads: list[str], size: Size, rounds: int, pictures: Path | None
) -> dict[str, Any]:
    seconds, differences = {}, {}
    for workload in workloads:
        frame = WORKLOADS[workload](size)
        with ExitStack() as stack:
            recorded = {name: stack.enter_context(contestant(name))(frame) for name in names}
            seconds[workload] = _time_frames(recorded, rounds)
            pixels = {name: each.pixels() for name, each in recorded.items()}
        differences[workload] = compare(workload, pixels, pictures)

    summary = summarize(seconds, names)
    print_table(
        f"Frame time at {size[0]}x{size[1]}, in ms: the median of {rounds * FRAMES_A_ROUND} frames",
        ["workload", *names],
        [[w, *map(milliseconds, row.values())] for w, row in summary["median_seconds"].items()],
    )
    if len(names) > 1:
        speeds = summary["speed"] | {"geometric mean": summary["geometric_mean_speed"]}
        print_table(
            f"Speed of {names[0]} over that of each peer: above 1 is faster",
            ["workload", *names[1:]],
            [[label, *(f"{x:.2f}" for x in row.values())] for label, row in speeds.items()],
        )
    print_differences(names, differences)
    return {"size": size, "seconds": seconds, **summary, "differences": differences}
