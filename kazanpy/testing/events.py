"""What became of each golden image, as plain data that can pass between pytest's processes."""

from typing import Literal, NotRequired, TypedDict


class Figure(TypedDict):
    role: Literal["expected", "actual", "difference"]
    caption: str
    picture: str
    """The name of a PNG in the report's folder."""
    exact: str
    """The name of the file that has the exact values, which may be the picture."""
    width: int
    height: int


class Event(TypedDict):
    kind: Literal["created", "updated", "unchanged", "failed"]
    title: str
    golden: str
    problem: NotRequired[str]
    figures: NotRequired[list[Figure]]
    worst: NotRequired[list[int]]
    """The column and the row of the largest difference."""
