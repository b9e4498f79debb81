"""Numbers the states that routines are specialised on, so that native code can compare them."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

State = TypeVar("State")


class Words(Generic[State]):
    """A 32-bit word for each choice of a state's fields. It is the same in every process, since
    cached code holds it, and it is never 0."""

    def __init__(self, make: Callable[..., State], **choices: Iterable[Any]) -> None:
        self._make, self._choices = make, {name: list(each) for name, each in choices.items()}
        self._digits = {
            name: {choice: digit for digit, choice in enumerate(each)}
            for name, each in self._choices.items()
        }
        assert math.prod(map(len, self._choices.values())) < 1 << 32

    def word(self, state: State) -> int:
        number = 0
        for name, digits in self._digits.items():
            number = number * len(digits) + digits[getattr(state, name)]
        return number + 1

    def state(self, word: int) -> State:
        number, fields = word - 1, {}
        for name, choices in reversed(self._choices.items()):
            number, digit = divmod(number, len(choices))
            fields[name] = choices[digit]
        return self._make(**fields)


EITHER = (False, True)
