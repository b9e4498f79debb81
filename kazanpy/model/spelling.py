"""How the text formats spell numbers and names."""

import re
from collections.abc import Iterator

_WINDOWS_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:1\.#(?:(INF|IO|J)|IND|[QS]NAN|[QS]NB|[QS]O|[RT])\d*(?:e[-+]\d+)?"
    r"|nan\(\w*\))(?![\w.])",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"\s#(?:\s+[^\d\s]|\s*$)")


def with_standard_numbers(text: str) -> str:
    """Microsoft's C library prints `-1.#IND00`, `1.#INF` or `-nan(ind)`, which no parser takes."""
    if not any(mark in text for mark in (".#", "nan(", "NAN(")):
        return text
    return _WINDOWS_NUMBER.sub(lambda match: "Infinity" if match[1] else "NaN", text)


def readings(text: str) -> Iterator[str]:
    """A `#` may be part of a name or start a comment. These are all the ways, the longest first."""
    ends = [match.start() for match in re.finditer(r"\s#", text)][:8]
    return (text[:end].strip('" \t') for end in (len(text), *reversed(ends)))


def without_comment(name: str) -> str:
    """`part #1` and `part # 1` are names, but `part # the lid` has a comment."""
    return _COMMENT.split(name)[0].strip()
