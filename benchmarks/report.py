"""Results, as Markdown tables and pictures."""

from collections.abc import Sequence
from pathlib import Path

import PIL.Image

from benchmarks.contestants import FLOAT_TOLERANCE, TOLERANCE, Difference, Pixels, difference

Differences = dict[str, dict[str, Difference]]
"""By picture, then by contestant."""


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print(f"\n{title}\n")
    for first, *rest in [header, rule, *rows]:
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print(f"| {' | '.join(cells)} |", flush=True)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.1f}"


def compare(label: str, pictures: dict[str, Pixels], folder: Path | None) -> dict[str, Difference]:
    """How each picture differs from the first. They are all saved if there is a folder."""
    if folder and all(each.ndim == 3 for each in pictures.values()):
        folder.mkdir(parents=True, exist_ok=True)
        for name, pixels in pictures.items():
            path = folder / f"{label}-{name.replace(' ', '-')}.png"
            PIL.Image.fromarray(pixels[..., :3]).save(path)
    first, *others = pictures
    return {name: difference(pictures[first], pictures[name]) for name in others}


def print_differences(names: list[str], differences: Differences) -> None:
    if len(names) > 1:
        rows = [
            [label, *(f"{each['agreement']:.3%} ({each['largest']:.3g})" for each in row.values())]
            for label, row in differences.items()
        ]
        title = (
            f"Pixels within {TOLERANCE}/255 of {names[0]}'s, or forces within {FLOAT_TOLERANCE} "
            "of the strongest (and the largest difference)"
        )
        print_table(title, ["picture", *names[1:]], rows)
