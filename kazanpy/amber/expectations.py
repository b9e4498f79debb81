"""Checks on what buffers hold."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.amber.datatypes import convert
from kazanpy.amber.images import pixels
from kazanpy.amber.outcome import ExpectationError, ScriptError
from kazanpy.amber.script import Buffer, ExpectAlike, ExpectPixels, ExpectValues, Tolerance
from kazanpy.amber.tokens import Tokens
from kazanpy.texel.encoding.formats import Numeric

Array = NDArray[Any]

FLOAT_TOLERANCE = Tolerance(1e-6, percent=True)
PIXEL_TOLERANCE = Tolerance(0.002)
COMPARISONS: dict[str, Callable[[Array, Array], Array]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def read_tolerances(tokens: Tokens) -> list[Tolerance]:
    tolerances: list[Tolerance] = []
    while not tolerances or (tokens.at_number() and len(tolerances) < 4):
        tolerances.append(Tolerance(tokens.real(), bool(tokens.accept("%"))))
        tokens.accept(",")
    return tolerances


def _near(values: Array, reference: Array, tolerance: Tolerance) -> Array:
    """A percentage is of `reference`. NaN is near NaN, and an infinity only near itself."""
    values, reference = values.astype(np.float64), reference.astype(np.float64)
    limit = tolerance.value / 100 * abs(reference) if tolerance.percent else tolerance.value
    within = (abs(values - reference) <= limit) & np.isfinite(reference)
    near: Array = within | (values == reference) | (np.isnan(values) & np.isnan(reference))
    return near


def _within(tolerances: Sequence[Tolerance]) -> str:
    listed = " ".join(f"{value:g}{'%' * percent}" for value, percent in tolerances)
    return f" within {listed}" if listed else ""


def _holds(expect: ExpectValues, index: int, actual: Array, wanted: Array) -> Array:
    if expect.tolerances:
        # Amber's program gives every component the first tolerance, and its manual gives each its
        # own. Scripts written for either must pass.
        own = expect.tolerances[index % 4 :][:1]
        tolerances = [expect.tolerances[0], *own]
        near: Array = np.any([_near(actual, wanted, each) for each in tolerances], axis=0)
        return near
    if actual.dtype.kind == "f" and expect.comparison in ("==", "!="):
        return _near(actual, wanted, FLOAT_TOLERANCE) ^ (expect.comparison == "!=")
    return COMPARISONS[expect.comparison](actual, wanted)


@np.errstate(all="ignore")
def check_values(expect: ExpectValues) -> None:
    buffer, offset, comparison, values, tolerances = expect
    type = buffer.type
    if offset % type.size:
        raise ScriptError(f"the offset must be a multiple of {type.name}'s {type.size} bytes.")
    if (end := offset + type.extent(len(values))) > buffer.data.size:
        raise ScriptError(
            f"the values reach byte {end}, but `{buffer.name}` has {buffer.data.size} bytes."
        )
    firsts, wrong = [], 0
    for index, actual in enumerate(type.columns(buffer.data[offset:], len(values))):
        dtype = np.dtype("f4") if actual.dtype == "f2" else actual.dtype
        wanted = convert(values[index :: len(type.scalars)], dtype)
        failures = np.flatnonzero(~_holds(expect, index, actual, wanted))
        wrong += failures.size
        for at in failures[:1]:
            byte = offset + at * type.size + type.scalars[index].offset
            firsts.append((byte, str(wanted[at]), str(actual[at])))
    if firsts:
        byte, expected, found = min(firsts)
        relation = "" if comparison == "==" else f"{comparison} "
        raise ExpectationError(
            f"`{buffer.name}` at byte {byte}: expected {relation}{expected}{_within(tolerances)}, "
            f"actual {found} ({wrong} of {len(values)} values wrong)"
        )


@np.errstate(all="ignore")
def check_pixels(expect: ExpectPixels) -> None:
    buffer, (x, y, width, height), color, tolerances = expect
    format, (columns, rows, _) = buffer.type.need_format(), buffer.extent
    if min(x, y, width, height) < 0 or x + width > columns or y + height > rows or not buffer.count:
        size = f"is {columns}x{rows}" if buffer.count else "is empty"
        raise ScriptError(
            f"{width}x{height} pixels at ({x}, {y}) reach outside `{buffer.name}`, which {size}."
        )
    actual = pixels(buffer, np.s_[y : y + height, x : x + width])
    wanted = np.array(color, np.float32)
    each = tolerances if len(tolerances) >= len(color) else [*tolerances, PIXEL_TOLERANCE][:1] * 4
    right = np.ones((height, width), bool)
    for channel in format.components.keys() & range(len(color)):
        right &= _near(wanted[channel], actual[..., channel], each[channel])
    if not right.all():
        row, column = np.unravel_index(right.argmin(), right.shape)
        scale = 255 if format.numeric in (Numeric.UNORM, Numeric.SRGB) else 1
        found = actual[row, column, : len(color)]
        raise ExpectationError(
            f"`{buffer.name}` at pixel ({x + column}, {y + row}): "
            f"expected {_listed(wanted * scale)}{_within(tolerances)}, "
            f"actual {_listed(found * scale)} ({(~right).sum()} of {right.size} pixels wrong)"
        )


def _listed(values: Iterable[float]) -> str:
    return "(" + ", ".join(f"{value:.5g}" for value in values) + ")"


def _columns(buffer: Buffer) -> list[Array]:
    return buffer.type.columns(buffer.data, buffer.count * len(buffer.type.scalars))


def _root_mean_square_error(first: Buffer, second: Buffer) -> float:
    a, b = (np.array(_columns(each), np.float64) for each in (first, second))
    return float(np.sqrt(np.square(np.where(a == b, 0.0, a - b)).mean()))


def _earth_movers_distance(first: Buffer, second: Buffer) -> float:
    """Between the histograms of the channel that differs most: 0 to 1."""
    if [code for _, code in first.type.scalars] != ["u1"] * 4:
        raise ScriptError(f"histograms need four 8-bit channels, which {first.type.name} lacks.")
    a, b = (
        np.array([np.bincount(column, minlength=256) for column in _columns(each)])
        for each in (first, second)
    )
    return float(abs((a - b).cumsum(axis=1)).mean(axis=1).max() / first.count)


MEASURES = {
    "RMSE_BUFFER": ("root mean square error", _root_mean_square_error),
    "EQ_HISTOGRAM_EMD_BUFFER": ("earth mover's distance", _earth_movers_distance),
}


def _described(buffer: Buffer) -> str:
    size = "{}x{}".format(*buffer.extent) if buffer.is_image else buffer.count
    return f"`{buffer.name}` holds {size} of {buffer.type.name}"


@np.errstate(all="ignore")
def check_alike(expect: ExpectAlike) -> None:
    first, second, measure, tolerance = expect
    if (first.type, first.count, first.extent[:2]) != (
        second.type,
        second.count,
        second.extent[:2],
    ):
        raise ScriptError(f"{_described(first)}, but {_described(second)}. Make them alike.")
    if np.array_equal(first.data, second.data):
        return
    if measure in MEASURES:
        what, function = MEASURES[measure]
        if not (distance := function(first, second)) <= np.float32(tolerance):
            raise ExpectationError(
                f"the {what} between `{first.name}` and `{second.name}`: "
                f"expected at most {tolerance:g}, actual {distance:g}"
            )
        return
    differs = (first.data != second.data).reshape(first.count, -1).any(axis=1)
    at = int(differs.argmax())
    row, column = divmod(at, first.extent[0])
    place = f"pixel ({column}, {row})" if first.is_image else f"byte {at * first.type.size}"
    actual, expected = (" ".join(str(c[at]) for c in _columns(each)) for each in (first, second))
    raise ExpectationError(
        f"`{first.name}` at {place}: expected {expected} as in `{second.name}`, actual {actual} "
        f"({differs.sum()} of {first.count} elements differ)"
    )
