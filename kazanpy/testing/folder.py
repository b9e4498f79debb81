"""The report's folder. It may hold the user's files too, which are never touched."""

import contextlib
import re
from collections.abc import Collection
from pathlib import Path

import pytest

from kazanpy.errors import UsageError
from kazanpy.files import write_atomically

SIGNATURE = "<!doctype html><!-- kazanpy's report on golden images -->"
_IGNORE_ALL = b"# Written by kazanpy's pytest plugin.\n*\n"
_OURS = re.compile(
    r"[a-z0-9_-]+~[0-9a-f]{10}\.((expected|actual)(\.npy|(-view)?\.png)|difference\.png)"
)


class ReportFolder:
    def __init__(self, config: pytest.Config) -> None:
        given = config.getoption("kazanpy_report")
        self.path: Path = (
            config.invocation_params.dir / Path(given).expanduser()
            if given
            else config.rootpath / "kazanpy-report"
        )
        self.page = self.path / "index.html"
        self._ignore = self.path / ".gitignore"

    def write(self, name: str, data: bytes) -> None:
        with contextlib.suppress(OSError):  # Only a folder of our own making is hidden from git.
            self.path.mkdir(parents=True)
            self._ignore.write_bytes(_IGNORE_ALL)
        write_atomically(self.path / name, data)

    def write_page(self, text: str) -> None:
        if self.page.exists() and not self._has_our_page():
            raise UsageError(
                f"{self.page} is not kazanpy's, and was left alone. "
                "Give --kazanpy-report another folder."
            )
        self.write(self.page.name, text.encode("utf-8", "backslashreplace"))

    def sweep(self, keep: Collection[str]) -> None:
        """Remove our page and our pictures, except `keep`; then the folder, if it is ours."""
        if not self.path.is_dir():
            return
        if self._has_our_page():
            self.page.unlink(missing_ok=True)
        for path in list(self.path.iterdir()):
            if _OURS.fullmatch(path.name) and path.name not in keep:
                path.unlink(missing_ok=True)
        if list(self.path.iterdir()) == [self._ignore] and self._ignore.read_bytes() == _IGNORE_ALL:
            self._ignore.unlink()
            self.path.rmdir()

    def _has_our_page(self) -> bool:
        return self.page.is_file() and self.page.read_bytes().startswith(SIGNATURE.encode())


def shown(path: Path, config: pytest.Config) -> str:
    """Relative to where pytest was started, if it lies below."""
    start = config.invocation_params.dir
    return str(path.relative_to(start) if path.is_relative_to(start) else path)
