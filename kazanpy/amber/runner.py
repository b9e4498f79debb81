"""Runs one script in this process."""

import time
import traceback
from pathlib import Path

from kazanpy.amber import amberscript, images, vkscript
from kazanpy.amber.executor import Executor
from kazanpy.amber.outcome import Outcome, Place, Status
from kazanpy.amber.script import Script
from kazanpy.amber.sources import read_text
from kazanpy.deadline import time_limit
from kazanpy.errors import KazanError, MissingCompilerError, TimeLimitError, UnsupportedError
from kazanpy.files import Inputs


def parse(path: Path, place: Place) -> Script:
    text = read_text(path)
    if text.startswith("#!amber"):
        return amberscript.parse(text, path.parent, place)
    return vkscript.parse(text, place)


def run_script(path: Path, timeout: float, with_images: bool = False) -> Outcome:
    """Stops at the first failure. Images are given as they then stand."""
    start, place, script = time.monotonic(), Place(), Script()
    inputs, files = Inputs(), list[tuple[str, bytes]]()
    try:
        with inputs.recording(), time_limit(timeout):
            script = parse(path, place)
            Executor(script, path.parent, place, start + timeout).run()
        outcome = Outcome(Status.PASS)
    except Exception as error:
        outcome = _outcome(error, place.line, timeout)
    if with_images and outcome.status is not Status.SKIP:
        try:
            for buffer in script.buffers.values():
                if buffer.is_image and buffer.type.format and buffer.count:
                    files += images.files(buffer)
        except KazanError as error:
            reason = f"{outcome.reason}\n{error}".strip()
            outcome = Outcome(Status.FAIL, reason, outcome.error or type(error).__name__)
    seconds = time.monotonic() - start
    return outcome._replace(seconds=seconds, inputs=frozenset(inputs.paths), images=tuple(files))


def _outcome(error: Exception, line: int, timeout: float) -> Outcome:
    if isinstance(error, TimeLimitError):
        reason = f"timed out after {timeout:g} s. If it needs longer, raise --timeout."
    elif isinstance(error, MemoryError):
        reason = "out of memory. Use smaller buffers."
    elif isinstance(error, KazanError):
        reason = str(error)
    else:
        trace = "".join(traceback.format_exception(error, limit=-6)).rstrip()
        reason = f"a fault in kazanpy: {error!r}\n{trace}"
    lacking = isinstance(error, UnsupportedError | MissingCompilerError)
    status = Status.SKIP if lacking else Status.FAIL
    return Outcome(status, f"line {line}: {reason}" if line else reason, type(error).__name__)
