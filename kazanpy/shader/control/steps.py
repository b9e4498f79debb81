"""Recursion that does not use Python's stack, which is too small for SPIR-V's deepest nesting.

A recursive function is written as a generator, and `result = yield callee()` is a call.
"""

from collections.abc import Generator
from typing import Any, TypeVar

T = TypeVar("T")
Steps = Generator[Any, Any, T]


def complete(steps: Steps[T]) -> T:
    stack: list[Steps[Any]] = [steps]
    result: Any = None
    try:
        while stack:
            try:
                stack.append(stack[-1].send(result))
                result = None
            except StopIteration as returned:
                stack.pop()
                result = returned.value
    finally:
        while stack:  # after an error, the innermost `with` must end first
            stack.pop().close()
    return result  # type: ignore[no-any-return]
