"""Printing. Names from users' files must reach the terminal as text, never as control codes."""

import re
import sys
from typing import TextIO

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def say(text: object, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    safe = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))
    print(safe.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def complain(error: object) -> None:
    say("\n".join([f"error: {error}", *getattr(error, "__notes__", ())]), sys.stderr)
