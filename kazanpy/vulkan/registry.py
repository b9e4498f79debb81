"""Vulkan's declarations, from the generated table beside this file."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

_TABLES: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_suffix(".json").read_bytes())

STRUCTS = _TABLES["structs"]
COMMANDS = _TABLES["commands"]
"""A command's result and parameters, or the name of the command that it is an alias of."""
VERSIONS = _TABLES["versions"]
"""The commands that each version of Vulkan adds."""
EXTENSIONS = _TABLES["extensions"]
CONSTANTS: dict[str, int] = _TABLES["constants"]


class _Constants:
    """`vk.SUCCESS` is VK_SUCCESS."""

    def __getattr__(self, name: str) -> int:
        if "VK_" + name not in CONSTANTS:
            raise AttributeError(f"Vulkan has no VK_{name}")
        setattr(self, name, CONSTANTS["VK_" + name])
        return CONSTANTS["VK_" + name]


vk = _Constants()


@cache
def snake_case(name: str) -> str:
    """`pColorAttachments` is `color_attachments`, and `CmdCopyBuffer2` is `cmd_copy_buffer2`."""
    bare = re.sub(r"^p+(?=[A-Z])", "", name)
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]|KHR|EXT)", "_", bare).lower()


class Declaration(NamedTuple):
    """Of a member, a parameter or a result."""

    name: str
    base: str
    pointers: int
    sizes: tuple[int, ...]
    const: bool
    length: str
    """What counts a pointer's elements, if anything does."""

    @staticmethod
    def parse(text: str) -> "Declaration":
        type, name, *length = text.removeprefix("const ").split()
        sizes = tuple(map(int, re.findall(r"\[(\d+)\]", type)))
        base = re.split(r"[*\[]", type)[0]
        return Declaration(
            name, base, type.count("*"), sizes, text.startswith("const "), "".join(length)
        )


def declared_name(command: str) -> str:
    """The command that it is another name for, if it is."""
    while isinstance(COMMANDS[command], str):
        command = COMMANDS[command]
    return command


def first_parameter(command: str) -> str:
    """Its name."""
    return str(COMMANDS[declared_name(command)][1].split()[-1])


def is_of_device(command: str) -> bool:
    """Whether it is called on a device, a queue or a command buffer."""
    return first_parameter(command) in ("device", "queue", "commandBuffer")
