"""The formats of `debugPrintfEXT`."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from kazanpy.debug.values import show

_SPECIFIER = re.compile(
    r"%(?:%|(?P<style>[-+ #0]*\d{0,3}(?:\.\d{0,3})?)(?:v[234])?(?:hh|h|ll|l)?"
    r"(?P<letter>ul|[diouxXaAeEfFgGpcs]))"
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
    if is_float and not np.isfinite(value):  # C pads these with spaces
        style = re.sub(r"^([-+ #]*)0+", r"\1", style)
    if letter in "aA":
        width, point, digits = style.partition(".")
        text = f"%{width}s" % _hexadecimal(float(value), int(digits or 0) if point else None)
        return text.upper() if letter == "A" else text
    if is_float or letter in "eEfFgG":
        return f"%{style}{letter if letter in 'eEfFgG' else 'g'}" % float(value)
    number = int(value) if letter in "dis" else int(value) % (1 << 8 * value.itemsize)
    if letter == "ul" and value.itemsize < 8:  # a plain %u, and a word that starts with l
        return f"%{style}ul" % number
    if letter == "c":
        return f"%{style}c" % (number & 255)
    return (f"%{style}{ {'ul': 'x', 'p': 'x'}.get(letter, letter) }" % number).replace("0o", "0")


def _hexadecimal(value: float, digits: int | None) -> str:
    if digits is None or not math.isfinite(value):
        return re.sub(r"\.?0*p", "p", value.hex())
    fraction, exponent = math.frexp(value)
    scale = 2 * 16 ** min(digits, 13)
    rounded = math.copysign(round(fraction * scale) / scale, value)
    return (
        re.sub(
            r"\.(\w*)p.*",
            lambda match: f"{'.' * (digits > 0)}{match[1].ljust(digits, '0')[:digits]}p",
            rounded.hex(),
        )
        + f"{exponent - 1 + (abs(rounded) == 1) if value else 0:+}"
    )
