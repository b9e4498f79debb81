"""Draw seeded random cases on two contestants, and print each that differs."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks.contestants import KAZANPY
from benchmarks.differential.run import FAMILIES, Recipe, run
from benchmarks.vulkan import find_driver


def _number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number")
    return int(text)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"`{text}` is not a setting such as samples=4")
    return name, value


def main(arguments: Sequence[str]) -> int:
    """Gives 1 if a case differs."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks differential", description=__doc__)
    add = parser.add_argument
    add("--seed", type=_number, default=0, help="default: 0")
    add("--count", type=_number, default=2400, help="default: 2400")
    add("--only", type=_number, nargs="+", metavar="CASE", help="run the cases of these numbers")
    add("--family", choices=sorted({each.__name__ for each in FAMILIES}), help="skip the others")
    add("--force", type=_setting, nargs="+", default=[], metavar="NAME=VALUE", help="fix a choice")
    add("--subject", default=KAZANPY, metavar="NAME", help="a driver to test (default: kazanpy)")
    add("--reference", default="lavapipe", metavar="NAME", help="default: the newest lavapipe")
    add("--pictures", type=Path, metavar="FOLDER", help="save the outputs that differ here")
    options = parser.parse_args(arguments)
    subject, reference = (
        name if name == KAZANPY else find_driver(name).name
        for name in (options.subject, options.reference)
    )
    recipes = [
        Recipe(options.seed, n, dict(options.force)) for n in options.only or range(options.count)
    ]
    recipes = [each for each in recipes if options.family in (None, each.family.__name__)]
    return int(bool(run(subject, reference, recipes, options.pictures)["differing"]))
