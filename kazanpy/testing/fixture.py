"""The `golden_image` fixture."""

from collections.abc import Generator
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import pytest

from kazanpy.errors import UsageError
from kazanpy.files import write_atomically
from kazanpy.float_modes import methods_in_default_modes
from kazanpy.testing import names, pixels, previews
from kazanpy.testing.comparison import Comparison
from kazanpy.testing.events import Event, Figure
from kazanpy.testing.folder import ReportFolder, shown
from kazanpy.testing.pixels import Pixels

_EVENTS = pytest.StashKey[list[Event]]()
_COURIER = "kazanpy.testing.courier"


class _Courier:
    """Puts a test's events on its reports, which xdist carries to the controller."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        outcome = yield
        if (events := item.stash.get(_EVENTS, None)) is not None and not outcome.excinfo:
            outcome.get_result().kazanpy_events = events.copy()
            events.clear()


@methods_in_default_modes
class Checker:
    """Checks the images of one test."""

    def __init__(self, item: pytest.Item) -> None:
        self._item, self._config = item, item.config
        self._events = item.stash.setdefault(_EVENTS, [])
        self._used: set[str | None] = set()
        self._unnamed = 0
        # Not the node id, which depends on the rootdir and on xdist's groups.
        inner = (node for node in item.listchain() if isinstance(node, pytest.Class | pytest.Item))
        self._test = "::".join(node.name for node in inner)
        if not self._config.pluginmanager.has_plugin(_COURIER):
            self._config.pluginmanager.register(_Courier(), _COURIER)

    def __repr__(self) -> str:
        return "<golden_image: call it with an image>"

    def __call__(
        self, image: object, name: str | None = None, *, tolerance: float = 0, share: float = 0
    ) -> None:
        __tracebackhide__ = True
        tolerance = _number("tolerance", tolerance, "a finite number from 0 up", float("inf"))
        share = _number("share", share, "from 0 to below 1, such as 0.01 for 1% of the pixels", 1)
        actual, name = pixels.pixels_of(image), self._claim(name)
        stem = names.golden_stem(self._item.path, self._test, name)
        target = Path(f"{stem}{pixels.suffix_for(actual)}")
        candidates = [target, *(Path(f"{stem}{suffix}") for suffix in pixels.SUFFIXES)]
        stored = next((path for path in candidates if path.exists()), None)
        problem, expected, comparison = _judge(stored, actual, tolerance, share)

        title = self._item.nodeid + ("" if name is None else f" ({name})")
        event = Event(kind="unchanged", title=title, golden=shown(stored or target, self._config))
        if problem and self._config.getoption("kazanpy_update"):
            write_atomically(target, pixels.encode(actual))
            for superseded in set(candidates) - {target}:
                superseded.unlink(missing_ok=True)
            event["kind"] = "updated" if stored else "created"
            event["golden"] = shown(target, self._config)
        elif problem:
            event["kind"], event["problem"] = "failed", problem
        self._events.append(event)
        if event["kind"] == "failed":
            prefix = names.hashed(stem.name, str(stem))
            raise AssertionError(self._report(event, prefix, expected, actual, comparison))

    def _claim(self, name: str | None) -> str | None:
        """The first image with no name has none, and the later ones are numbered from 2."""
        if name is None:
            self._unnamed += 1
            name = str(self._unnamed) if self._unnamed > 1 else None
        elif not isinstance(name, str):
            raise UsageError(f"a golden image's `name` must be a string, not {type(name).__name__}")
        if name in self._used:
            raise UsageError(
                f"{self._test} has two golden images named {name!r}. Give each its own `name`."
            )
        self._used.add(name)
        return name

    def _report(
        self,
        event: Event,
        prefix: str,
        expected: Pixels | None,
        actual: Pixels,
        comparison: Comparison | None,
    ) -> str:
        """Write the pictures, and return the failure's message."""
        folder = ReportFolder(self._config)
        lines = [event["problem"], f"golden:     {event['golden']}"]
        event["figures"] = figures = []
        alike = [expected, actual] if comparison and expected is not None else []
        try:
            if expected is not None:
                figures.append(_write_figure(folder, prefix, "expected", expected, alike))
            figures.append(_write_figure(folder, prefix, "actual", actual, alike))
            if comparison:
                picture = previews.difference(comparison)
                figures.append(_write_figure(folder, prefix, "difference", picture, []))
                figures[-1]["caption"], event["worst"] = "amplified", list(comparison.worst())
        except UsageError as error:
            lines.append(f"{error}. Give --kazanpy-report another folder.")
        for figure in figures:
            path = shown(folder.path / figure["exact"], self._config)
            lines.append(f"{figure['role'] + ':':12}{path}")
        return "\n".join(
            [*lines, "If the actual image is right, run pytest with --kazanpy-update."]
        )


def _number(what: str, value: object, rule: str, limit: float) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < limit:
        raise UsageError(f"`{what}` must be {rule}, not {value!r}")
    return float(value)


def _judge(
    stored: Path | None, actual: Pixels, tolerance: float, share: float
) -> tuple[str, Pixels | None, Comparison | None]:
    """The problem, or "" if there is none; and whatever there is to show of it."""
    if stored is None:
        return "There is no golden image yet.", None, None
    try:
        expected = pixels.read(stored)
    except UsageError as error:
        return str(error), None, None
    if (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        problem = f"Expected {pixels.describe(expected)}, got {pixels.describe(actual)}."
        return problem, expected, None
    comparison = Comparison(expected, actual, tolerance)
    return comparison.describe(share) if comparison.share > share else "", expected, comparison


def _write_figure(
    folder: ReportFolder,
    prefix: str,
    role: Literal["expected", "actual", "difference"],
    values: Pixels,
    alike: list[Pixels],
) -> Figure:
    """`alike` are the arrays that share this one's scale of brightness."""
    picture = exact = f"{prefix}.{role}{pixels.suffix_for(values)}"
    folder.write(exact, pixels.encode(values))
    caption = pixels.describe(values)
    if not previews.shows_itself(values):
        low, high = previews.shown_range(alike or [values])
        picture, caption = f"{prefix}.{role}-view.png", f"{caption}, from {low:.6g} to {high:.6g}"
        folder.write(picture, pixels.encode(previews.preview(values, low, high)))
    height, width = pixels.sheet(values).shape[:2]
    return Figure(
        role=role, caption=caption, picture=picture, exact=exact, width=width, height=height
    )
