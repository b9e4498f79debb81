"""The end of a run that used golden images: the page, and a few lines in the terminal."""

from collections import Counter

import pytest

from kazanpy.errors import UsageError
from kazanpy.testing.events import Event
from kazanpy.testing.folder import ReportFolder
from kazanpy.testing.page import page


class Summary:
    def __init__(self, config: pytest.Config) -> None:
        self._folder = ReportFolder(config)
        self._is_updating = config.getoption("kazanpy_update")
        self._events: list[Event] = []
        self._lines: list[str] = []

    def add(self, events: list[Event], test_failed: bool) -> None:
        """A mismatch that the test expected, by `xfail` or by catching it, is no failure."""
        self._events += (event for event in events if test_failed or event["kind"] != "failed")

    def pytest_sessionfinish(self) -> None:
        events = sorted(self._events, key=lambda event: event["title"])
        if self._is_updating:
            written = (event for event in events if event["kind"] in ("created", "updated"))
            self._lines += (f"{event['kind']} {event['golden']}" for event in written)
            counts = Counter[str](event["kind"] for event in events)
            kinds = ("created", "updated", "unchanged")
            self._lines.append(", ".join(f"{counts[kind]} {kind}" for kind in kinds))
        failures = [event for event in events if event["kind"] == "failed"]
        figures = [figure for event in failures for figure in event.get("figures", [])]
        try:
            self._folder.sweep(
                {name for each in figures for name in (each["picture"], each["exact"])}
            )
            if failures:
                self._folder.write_page(page(failures, len(events)))
                self._lines.append(f"{len(failures)} failed: {self._folder.page.as_uri()}")
        except (OSError, UsageError) as error:
            self._lines.append(f"The report is not up to date: {error}")

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            terminalreporter.section("golden images")
            for line in self._lines:
                terminalreporter.line(line)
