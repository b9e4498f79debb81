"""The report of `kazanpy render --stats`."""

import re
from collections.abc import Iterator, Sequence

from kazanpy.device.instruments.statistics import PHASES, PassStatistics

_COUNTS = {
    "draws": "draws",
    "primitives": "primitives in",
    "vertices": "vertices shaded",
    "clipped": "triangles clipped",
    "culled": "triangles culled",
    "binned": "triangles binned",
    "fragments": "fragments shaded",
}


def report(passes: Sequence[PassStatistics]) -> str:
    lines = []
    for number, statistics in enumerate(passes):
        # As in `explain`, a scene's compute passes and transfers take up numbers too.
        in_scene = re.fullmatch(r"passes\[(\d+)\]", statistics.label)
        lines.append(f"render pass {in_scene[1] if in_scene else number}")
        lines += [f"  {label:<18}{value:>14}" for label, value in _rows(statistics)]
    return "\n".join(lines) or "no render passes"


def _rows(statistics: PassStatistics) -> Iterator[tuple[str, str]]:
    for phase in ("compile", *PHASES):
        yield phase, _milliseconds(statistics.seconds[phase])
        for activity in PHASES.get(phase, ()):
            label = activity.name.lower().replace("_", "/")
            yield f"  {label}", _milliseconds(statistics.share(phase, activity))
    counts = statistics.counts
    for name, label in _COUNTS.items():
        yield label, f"{counts[name]:,}"
    if counts["lanes"]:
        yield "lane occupancy", f"{counts['fragments'] / counts['lanes']:.1%}"


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.2f} ms"
