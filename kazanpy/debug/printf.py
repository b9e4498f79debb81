"""The formats of `debugPrintfEXT`."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from kazanpy.debug.values import show

_SPECIFIER = re.compile(
    r"%(?:%|(?P<style>[-+ #0]*\d{0,3}(?:\.\d{0,3})?)(?:v[234])?(?:hh|h|ll|l)?"
    r"(?P<letter>ul|[diouxXaAeEfFgGp]))"
)


def format_message(template: str, arguments: Iterable[Any]) -> str:
    """Arguments keep their own types, so a specifier that does not match still shows the value. A
    vector's components are set apart by commas. A specifier with no argument stays as it is."""
    left = list(arguments)

    def replace(match: re.Match[str]) -> str:
        if not match["letter"] or not left:
            return match[0] if match["letter"] else "%"
        value = left.pop(0)
        if not isinstance(value, np.ndarray | np.generic):
            return show(value)
        return ", ".join(_number(match["style"], match["letter"], v) for v in np.ravel(value.T))

    return _SPECIFIER.sub(replace, template)


def _number(style: str, letter: str, value: Any) -> str:
    is_float = value.dtype.kind == "f"
    if letter in "aA":
        text = re.sub(r"\.?0*p", "p", float(value).hex())
        return text.upper() if letter == "A" else text
    if is_float or letter in "eEfFgG":
        return f"%{style}{letter if letter in 'eEfFgG' else 'g'}" % float(value)
    number = int(value) if letter in "di" else int(value) % (1 << 8 * value.itemsize)
    return f"%{style}{ {'ul': 'x', 'p': 'x'}.get(letter, letter) }" % number
