import os
from pathlib import Path

# pytester forgets the modules that an inner run imports, and these cannot be imported twice.
import numpy  # noqa: F401
import PIL.Image
import pytest

import kazanpy.testing.fixture
import kazanpy.testing.scripts
import kazanpy.testing.summary

PIL.Image.preinit()


@pytest.fixture
def run(pytester, monkeypatch):
    """Runs pytest with this plugin and no other."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONPATH", str(Path(kazanpy.__file__).parents[1]), prepend=os.pathsep)

    def run(*arguments, apart=False):
        runner = pytester.runpytest_subprocess if apart else pytester.runpytest_inprocess
        return runner("-p", "kazanpy.testing", "-p", "no:cacheprovider", "-W", "error", *arguments)

    return run
