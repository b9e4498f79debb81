"""Checks the numbers that describe a resource."""

import operator

from kazanpy.errors import UsageError


def checked(
    what: str, value: int, low: int, high: int, too_high: type[Exception] = UsageError
) -> int:
    try:
        value = operator.index(value)
    except TypeError:
        raise UsageError(f"{what} must be a whole number, not {value!r}.") from None
    if not low <= value <= high:
        error = UsageError if value < low else too_high
        raise error(f"{what} is {value}, but must be from {low} to {high}.")
    return value
