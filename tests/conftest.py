"""Load plugins, and keep the tests' machine code out of the user's own cache."""

import importlib
import os
import tempfile

import pytest

# The second is already loaded if kazanpy is installed.
pytest_plugins = ["pytester", "kazanpy.testing", "tests.skips"]


def pytest_configure(config: pytest.Config) -> None:
    folder = tempfile.TemporaryDirectory(prefix="kazanpy-tests-")
    config.add_cleanup(folder.cleanup)
    os.environ["KAZANPY_CACHE"] = folder.name
    # Most tests draw little, and would otherwise never run the code that real frames do.
    importlib.import_module("kazanpy.device.effort").LIGHT_WORK = -1
