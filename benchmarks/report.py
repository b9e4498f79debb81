"""Results, as Markdown tables and pictures."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import PIL.Image

from benchmarks.contestants import Difference, Pixels, difference


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        widths = [max(3, *map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
        lines = [self.title, ""]
        for first, *rest in [self.header, rule, *self.rows]:
            cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
            lines.append(f"| {' | '.join(cells)} |")
        return "\n".join(lines)


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n{Table(title, header, rows)}", flush=True)


def milliseconds(seconds: float | None, digits: int = 1) -> str:
    if seconds is None:
        return "-"
    return "stopped" if math.isinf(seconds) else f"{seconds * 1000:.{digits}f}"


def compare(label: str, pictures: dict[str, Pixels], folder: Path | None) -> dict[str, Difference]:
    """How each picture differs from the first. They are all saved if there is a folder."""
    if folder and all(each.ndim == 3 for each in pictures.values()):
        folder.mkdir(parents=True, exist_ok=True)
        for name, pixels in pictures.items():
            path = folder / f"{label}-{name.replace(' ', '-')}.png"
            PIL.Image.fromarray(pixels[..., :3]).save(path)
    first, *others = pictures
    return {name: difference(pictures[first], pictures[name]) for name in others}
