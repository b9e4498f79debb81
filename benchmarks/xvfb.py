"""An X server with no screen, for programs that need a window."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from kazanpy.errors import KazanError


@contextmanager
def display(width: int, height: int, depth: int = 24, *options: str) -> Iterator[str]:
    """Gives its name, for DISPLAY."""
    reader, writer = os.pipe()
    usual = f"-screen 0 {width}x{height}x{depth} -nolisten tcp -nocursor -noreset -br".split()
    command = ["Xvfb", "-displayfd", str(writer), *usual, *options]
    with subprocess.Popen(command, pass_fds=[writer], stderr=subprocess.DEVNULL) as server:
        try:
            os.close(writer)
            with open(reader) as announcement:
                number = announcement.readline().strip()
            if not number:
                raise KazanError("Xvfb did not start.")
            yield f":{number}"
        finally:
            server.terminate()
