"""Reading TOML tables strictly."""

import inspect
import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from kazanpy.api.arguments import brief, suggest
from kazanpy.errors import SceneError
from kazanpy.files import locate, read_file
from kazanpy.text import decode_text

T = TypeVar("T")
Table: TypeAlias = dict[str, Any]

MAX_FILE_BYTES = 64 << 20


def read_text(path: Path) -> str:
    try:
        data = read_file(path, MAX_FILE_BYTES, "a scene; move its meshes to files")
        return decode_text(data)
    except OSError as error:
        raise SceneError(f"cannot read the scene: {error.strerror}") from None


def parse_toml(text: str) -> Table:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise SceneError("its lists or tables are nested too deeply") from None
    except ValueError as error:
        hint = " Put a path with backslashes in 'single quotes'." if _is_escape(error) else ""
        raise SceneError(f"not valid TOML: {error}.{hint}") from None


def _is_escape(error: ValueError) -> bool:
    return "Unescaped" in str(error) or "hex value" in str(error)


def table(value: object, keys: Collection[str] | None = None, *required: str) -> Table:
    """A table that has only these keys, if any are given, and has the required ones."""
    if not isinstance(value, dict):
        raise SceneError(f"expected a table, not {brief(value)}")
    for key in value:
        if keys is not None and key not in keys:
            raise SceneError(f"unknown key `{key}`. {suggest(key, keys)}")
    for key in required:
        if key not in value:
            raise SceneError(f"`{key}` is missing")
    return value


def listed(what: str, value: object) -> list[Any]:
    if not isinstance(value, list):
        cure = f"; write [[{what}]] with double brackets" if isinstance(value, dict) else ""
        raise SceneError(f"`{what}` must be a list, not {brief(value)}{cure}")
    return value


def one_of(value: Table, *keys: str) -> str | None:
    """Which of some keys that exclude each other is there."""
    present = [key for key in keys if key in value]
    if len(present) > 1:
        raise SceneError(f"give `{present[0]}` or `{present[1]}`, not both")
    return present[0] if present else None


def named(kind: str, name: object, things: Mapping[str, T]) -> T:
    if not isinstance(name, str) or name not in things:
        raise SceneError(f"there is no {kind} named {brief(name)}. {suggest(name, things)}")
    return things[name]


def keywords(function: Callable[..., object]) -> tuple[str, ...]:
    """The options of a Python function, which are the keys of its table in a scene."""
    return tuple(
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY or parameter.default is not parameter.empty
    )


def pick(value: Table, keys: Collection[str]) -> Table:
    return {key: item for key, item in value.items() if key in keys}


def path_in(folder: Path, value: object) -> Path:
    # In "double quotes", the \t of "maps\tile.png" has become a tab.
    if not isinstance(value, str) or not value or min(value) < " ":
        raise SceneError(f"{brief(value)} is not a path. Put one with \\ in 'single quotes'.")
    return locate(folder, value)
