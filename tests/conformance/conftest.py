"""Collects each script in this folder as a test, which must pass: a skip falls short."""

import pytest

from kazanpy.amber.outcome import Status
from kazanpy.amber.runner import run_script
from kazanpy.amber.suite import SUFFIXES


def pytest_collect_file(parent, file_path):
    return ScriptFile.from_parent(parent, path=file_path) if file_path.suffix in SUFFIXES else None


class ScriptFile(pytest.File):
    def collect(self):
        yield ScriptItem.from_parent(self, name=self.path.stem)


class ScriptItem(pytest.Item):
    def runtest(self):
        outcome = run_script(self.path, timeout=300)
        if outcome.status is not Status.PASS:
            pytest.fail(f"{outcome.status} {self.path} {outcome.reason}", pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.path.name
