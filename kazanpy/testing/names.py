"""File names that are safe everywhere, and stay distinct where case is ignored.

Users keep files under these names, so the rules, which docs/testing.md states, must not change.
"""

import hashlib
import re
from pathlib import Path

_LONGEST = 64
_WORD = re.compile(r"[a-z0-9_][a-z0-9_-]*")
_TEST = re.compile(r"[a-z0-9_]+(\[[a-z0-9_-]+\])?")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9]")


def golden_stem(module: Path, test: str, name: str | None) -> Path:
    """`test` is the part of pytest's node id that follows the file."""
    stem = _safe(test, _TEST) + ("" if name is None else f".{_safe(name, _WORD)}")
    return module.parent / "golden" / _safe(module.stem, _WORD) / stem


def hashed(text: str, identity: str) -> str:
    """What can be kept of `text`, then a digest that tells it from any other `identity`."""
    digest = hashlib.sha256(identity.encode("utf-8", "surrogatepass")).hexdigest()[:10]
    return f"{_readable(text)[:_LONGEST]}~{digest}"


def _safe(text: str, plain: re.Pattern[str]) -> str:
    if plain.fullmatch(text) and len(text) <= _LONGEST and not _WINDOWS_DEVICE.fullmatch(text):
        return text.replace("[", "-").removesuffix("]")
    return hashed(text, text)


def _readable(text: str) -> str:
    return "-".join(re.findall(r"[A-Za-z0-9_]+", text)).lower() or "_"
