"""Write benchmarks/vulkan/registry.json, the declarations of core Vulkan, from Khronos's vk.xml.

Usage: python tools/generate_vulkan_client.py PATH/TO/vk.xml
"""

import json
import re
import sys
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, parse

OUTPUT = Path(__file__).parent.parent / "benchmarks" / "vulkan" / "registry.json"
NEWEST_VERSION = "1.3"
EXTENSIONS = (
    "VK_EXT_debug_utils",
    "VK_EXT_index_type_uint8",
    "VK_EXT_primitive_topology_list_restart",
    "VK_EXT_vertex_attribute_divisor",
)
SCALARS = {"VkFlags": "uint32_t", "VkFlags64": "uint64_t"}


def for_vulkan(elements: list[Element]) -> list[Element]:
    """Leave out what only Vulkan SC has."""
    return [each for each in elements if "vulkan" in each.get("api", "vulkan").split(",")]


def enum_value(enum: Element, extension: str | None) -> int | None:
    if "bitpos" in enum.attrib:
        return 1 << int(enum.attrib["bitpos"])
    if "offset" in enum.attrib:
        block = int(enum.get("extnumber") or extension or 0) - 1
        value = 1_000_000_000 + 1000 * block + int(enum.attrib["offset"])
        return -value if enum.get("dir") == "-" else value
    text = enum.get("value", "")
    if inverted := re.fullmatch(r"\(~(\d+)U(LL)?\)", text):
        return (1 << (64 if inverted[2] else 32)) - 1 - int(inverted[1])
    return int(text, 0) if re.fullmatch(r"-?\d+|0x[\dA-Fa-f]+", text) else None


class Registry:
    def __init__(self, root: Element) -> None:
        self.types = {
            each.get("name") or each.findtext(".//name"): each
            for each in for_vulkan(root.findall("types/type"))
        }
        self.commands = {
            each.findtext("proto/name"): each
            for each in for_vulkan(root.findall("commands/command"))
        }
        features = for_vulkan(root.findall("feature"))
        features = [each for each in features if each.attrib["number"] <= NEWEST_VERSION]
        features += [e for e in root.findall("extensions/extension") if e.get("name") in EXTENSIONS]
        self.required = {
            each.attrib["name"] for feature in features for each in feature.findall("require/*")
            if "name" in each.attrib
        }  # fmt: skip
        # What an extension names may since have become an alias of a newer name.
        aliased = [each for each in root.iter() if each.get("name") in self.required]
        self.required |= {each.attrib["alias"] for each in aliased if "alias" in each.attrib}
        enums: list[tuple[Element, str | None]] = [
            (enum, None)
            for group in root.findall("enums")
            if group.get("name") in self.required or group.get("type") == "constants"
            for enum in group.findall("enum")
        ]
        enums += [
            (enum, owner.get("number"))
            for owner in [*root.findall("feature"), *root.findall("extensions/extension")]
            for enum in owner.findall("require/enum")
            if enum.get("name") in self.required
        ]
        values = [(enum.attrib["name"], enum_value(enum, number)) for enum, number in enums]
        self.constants = {name: value for name, value in values if value is not None}

    def base(self, name: str) -> str:
        """A C type or a struct."""
        type = self.types[name]
        if alias := type.get("alias"):
            return self.base(alias)
        match type.get("category"):
            case "handle":
                return "uint64_t" if "NON_DISPATCHABLE" in type.findtext("type", "") else "address"
            case "enum":
                return "int32_t"
            case "funcpointer":
                return "address"
            case "bitmask" | "basetype":
                inner = type.findtext("type", "")
                return SCALARS.get(inner, inner)
        return name

    def declaration(self, member: Element) -> str:
        """Such as `VkRect2D*` or `float[4]`."""
        text = "".join(
            (part.text or "" if part.tag == "enum" else "") + (part.tail or "") for part in member
        )
        sizes = [self.constants.get(size, size) for size in re.findall(r"\[(\w+)\]", text)]
        base = self.base(member.findtext("type", ""))
        return base + "*" * text.count("*") + "".join(f"[{size}]" for size in sizes)

    def struct(self, type: Element) -> dict[str, Any]:
        members = {m.findtext("name"): m for m in for_vulkan(type.findall("member"))}
        entry: dict[str, Any] = {"fields": {n: self.declaration(m) for n, m in members.items()}}
        if "pNext" in members:
            entry["fields"]["pNext"] = "void*"  # two structs point to their own type
        lengths = {name: member.get("len", "").split(",")[0] for name, member in members.items()}
        if counts := {name: count for name, count in lengths.items() if count in members}:
            entry["counts"] = counts
        if "sType" in members and (tag := members["sType"].get("values")):
            entry["sType"] = self.constants[tag]
        if type.get("category") == "union":
            entry["union"] = True
        return entry

    def tables(self) -> dict[str, dict[str, Any]]:
        return {
            "constants": self.constants,
            "structs": {
                name: self.struct(type)
                for name, type in self.types.items()
                if name in self.required and type.find("member") is not None
            },
            "commands": {
                name: [
                    command.findtext("proto/type")
                    if command.findtext("proto/type") == "VkResult"
                    else self.declaration(command.findall("proto")[0]),
                    *map(self.declaration, for_vulkan(command.findall("param"))),
                ]
                for name, command in self.commands.items()
                if name in self.required
            },
        }


def main(path: str) -> None:
    parts = ['"note": "Generated by tools/generate_vulkan_client.py"']
    for title, table in Registry(parse(path).getroot()).tables().items():
        rows = ",\n".join(f'"{name}": {json.dumps(row)}' for name, row in sorted(table.items()))
        parts.append(f'"{title}": {{\n{rows}\n}}')
    OUTPUT.write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
