"""The pytest plugin. `GoldenImage` is public; the submodules are internal.

Every pytest run on a machine that has kazanpy loads this file, so it imports nothing that pytest
has not, and the rest of the package is imported by the first test that needs it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

import pytest

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

__all__ = ["GoldenImage"]


class GoldenImage(Protocol):
    """The type of the `golden_image` fixture."""

    def __call__(
        self, image: ArrayLike, name: str | None = None, *, tolerance: float = 0, share: float = 0
    ) -> None:
        """Fail if more than `share` of the pixels are over `tolerance` from the stored image's."""


@pytest.fixture
def golden_image(request: pytest.FixtureRequest) -> GoldenImage:
    """Compare an image with the one stored for this test: `golden_image(image, name=None, *,
    tolerance=0, share=0)`. --kazanpy-update stores it."""
    from kazanpy.testing.fixture import Checker

    return Checker(request.node)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    group = parser.getgroup("kazanpy", "golden images and Amber scripts (kazanpy)")
    group.addoption(
        "--kazanpy-update",
        action="store_true",
        help="write the golden images that are missing or do not match",
    )
    group.addoption(
        "--kazanpy-report",
        metavar="FOLDER",
        help="where golden images that fail are shown (default: kazanpy-report in the rootdir)",
    )
    group.addoption(
        "--kazanpy-amber", action="store_true", help="collect .amber and .vkscript files as tests"
    )
    group.addoption(
        "--kazanpy-timeout",
        type=float,
        default=60.0,
        metavar="SECONDS",
        help="the time limit of each script (default: 60)",
    )
    # pytest rewrites the assertions of a plugin's whole distribution, which would compile all of
    # kazanpy anew for any test that imports it. It has no public way to decline.
    rewriter = getattr(pluginmanager, "rewrite_hook", None)
    getattr(rewriter, "_must_rewrite", set()).discard("kazanpy")


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):  # Under xdist, only the controller sums up.
        config.pluginmanager.register(_Listener(config))
    if config.getoption("kazanpy_amber"):
        from kazanpy.testing.scripts import Scripts

        config.pluginmanager.register(Scripts(config))


class _Listener:
    """Starts the summary when a test first reports a golden image, from whichever process."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._summary: Any = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (events := getattr(report, "kazanpy_events", None)) is None:
            return
        if self._summary is None:
            from kazanpy.testing.summary import Summary

            self._summary = Summary(self._config)
            self._config.pluginmanager.register(self._summary)
        self._summary.add(events, report.failed)
