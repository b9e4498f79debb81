"""What `kazanpy inspect` shows: descriptions that JSON can hold, and the same as text."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from kazanpy.spirv.constants import number_of
from kazanpy.spirv.interface import Interface, Slot, stage_name
from kazanpy.spirv.layout import Placed
from kazanpy.spirv.link import Linked
from kazanpy.spirv.module import Module
from kazanpy.spirv.resources import Resource
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import ArrayType, MatrixType, StructType, Type

Description = dict[str, Any]


def describe(module: Module) -> Description:
    """A module's entry points, with their interfaces, resources and block layouts."""
    return {
        "name": module.name,
        "version": f"{module.version[0]}.{module.version[1]}",
        "capabilities": sorted(each.name for each in module.capabilities),
        "extensions": list(module.extensions),
        "specialization_constants": [
            {
                "id": each.spec_id,
                "name": each.name,
                "type": str(each.type),
                "default": _json_number(each.default),
                "value": _json_number(number_of(module.constants[each.id])),
            }
            for each in sorted(module.specialization_constants, key=lambda each: each.spec_id)
        ],
        "entry_points": [
            _stage(Stage(module, entry.name, entry.model)) for entry in module.entry_points
        ],
    }


def describe_link(linked: Linked) -> Description:
    """Which output feeds each input, and which outputs nobody reads."""
    return {
        "stages": [_title(stage) for stage in linked.stages],
        "connections": [
            {
                "producer": _title(each.producer),
                "consumer": _title(each.consumer),
                "feeds": [
                    {"output": _slot(output), "input": _slot(input)}
                    for input, output in each.feeds.items()
                ],
                "dropped": [_slot(slot) for slot in each.dropped],
            }
            for each in linked.connections
        ],
    }


def _json_number(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)


def _title(stage: Stage) -> Description:
    return {"module": stage.name, "entry_point": stage.entry.name, "stage": stage_name(stage.model)}


def _stage(stage: Stage) -> Description:
    push, size = stage.push_constants, stage.workgroup_size
    return {
        "name": stage.entry.name,
        "stage": stage_name(stage.model),
        "modes": {mode.name: list(operands) for mode, operands in stage.entry.modes.items()},
        "workgroup_size": size and list(size),
        "inputs": _interface(stage.inputs),
        "outputs": _interface(stage.outputs),
        "resources": [_resource(resource) for resource in stage.resources],
        "push_constants": push and {"name": push.name, "block": _block(push.type.pointee)},
    }


def _interface(interface: Interface) -> Description:
    return {
        "locations": [_slot(slot) for slot in interface.slots],
        "builtins": {name.name: str(slot.type) for name, slot in interface.builtins.items()},
    }


def _slot(slot: Slot) -> Description:
    return {
        "name": slot.name,
        "type": str(slot.type),
        "location": slot.location,
        "component": slot.component,
        "components": len(slot.components),
        "interpolation": slot.interpolation.name.lower(),
        "centroid": slot.centroid,
        "sample": slot.sample,
        "patch": slot.patch,
        "index": slot.index,
    }


def _resource(resource: Resource) -> Description:
    return {
        "name": resource.name,
        "set": resource.set,
        "binding": resource.binding,
        "kind": resource.kind.name.lower(),
        "count": resource.count,
        "type": str(resource.type),
        "block": _block(resource.type) if isinstance(resource.type, StructType) else None,
    }


def _block(type: Type) -> Description:
    """Members are listed depth first, with offsets from the start of the block. A struct's are
    listed only where it first appears, which keeps the list as short as the module."""
    members = list(_members(Placed(type), "", set()))
    return {"name": str(type), "size": Placed(type).size, "members": members}


def _members(placed: Placed, prefix: str, seen: set[Type]) -> Iterator[Description]:
    struct = placed.type
    if not isinstance(struct, StructType) or struct in seen:
        return
    seen.add(struct)
    for index in range(len(struct.members)):
        core = member = placed.child(index)
        path = name = prefix + struct.member_name(index)
        while isinstance(core.type, ArrayType):
            core, path = core.child(0), f"{path}[0]"
        is_matrix = isinstance(core.type, MatrixType)
        yield {
            "name": name,
            "type": str(member.type),
            "offset": member.offset,
            "size": member.size,
            "array_stride": member.stride if isinstance(member.type, ArrayType) else None,
            "matrix_stride": member.matrix_stride if is_matrix else None,
            "row_major": member.row_major,
        }
        yield from _members(core, f"{path}.", seen)


def format_description(description: Description) -> str:
    """The result of `describe`, as text."""
    lines = [f"{description['name']}: SPIR-V {description['version']}"]
    for title in ("capabilities", "extensions"):
        if description[title]:
            lines.append(f"  {title}: {', '.join(description[title])}")
    constants = [
        (f"id {each['id']}", each["type"], each["name"], f"= {each['value']}")
        for each in description["specialization_constants"]
    ]
    lines += _section("specialization constants", constants)
    for entry in description["entry_points"]:
        lines += ["", f"{entry['stage']} entry point `{entry['name']}`", *_format_entry(entry)]
    return "\n".join(lines)


def format_link(description: Description) -> str:
    """The result of `describe_link`, as text."""
    stages = [f"{each['module']} ({each['stage']})" for each in description["stages"]]
    lines = [f"linked: {' -> '.join(stages)}"]
    for each in description["connections"]:
        rows = [
            (_place(feed["input"]), _declared(feed["output"]), "->", _declared(feed["input"]))
            for feed in each["feeds"]
        ]
        rows += [(_place(slot), _declared(slot), "->", "(not read)") for slot in each["dropped"]]
        title = f"{each['producer']['stage']} to {each['consumer']['stage']}"
        lines += _section(title, rows or [("no locations",)])
    return "\n".join(lines)


def _format_entry(entry: Description) -> Iterator[str]:
    if modes := [mode for mode in entry["modes"] if not mode.startswith("LocalSize")]:
        spelled = (" ".join([mode, *map(str, entry["modes"][mode])]) for mode in modes)
        yield f"  modes: {', '.join(spelled)}"
    if entry["workgroup_size"]:
        yield f"  workgroup size: {' x '.join(map(str, entry['workgroup_size']))}"
    for title in ("inputs", "outputs"):
        rows = [
            (_place(slot), slot["type"], slot["name"], _qualifiers(slot))
            for slot in entry[title]["locations"]
        ]
        rows += [("built-in", type, name, "") for name, type in entry[title]["builtins"].items()]
        yield from _section(title, rows)
    for each in entry["resources"]:
        length = "" if each["count"] == 1 else f"[{each['count'] or ''}]"
        title = f"set {each['set']}, binding {each['binding']}: {each['kind'].replace('_', ' ')}"
        yield from _format_resource(f"{title}, {_declared(each)}{length}", each["block"])
    if push := entry["push_constants"]:
        title = f"push constants: {push['block']['name']} {push['name']}".rstrip()
        yield from _format_resource(title, push["block"])


def _format_resource(title: str, block: Description | None) -> list[str]:
    if block is None:
        return [f"  {title}"]
    rows = [
        (f"offset {each['offset']}", each["type"], each["name"], _strides(each))
        for each in block["members"]
    ]
    more = " and a runtime array" if any("[]" in row[1] for row in rows) else ""
    return _section(f"{title} ({block['size']} bytes{more})", rows or [("no members", "", "", "")])


def _declared(thing: Description) -> str:
    return f"{thing['type']} {thing['name']}".rstrip()


def _place(slot: Description) -> str:
    """Such as `location 1.zw`."""
    return f"location {slot['location']}.{'xyzw'[slot['component'] :][: slot['components']]}"


def _qualifiers(slot: Description) -> str:
    words = [flag for flag in ("patch", "centroid", "sample") if slot[flag]]
    if slot["interpolation"] != "perspective":
        words.append(slot["interpolation"].replace("_", ""))
    if slot["index"]:
        words.append(f"index {slot['index']}")
    return ", ".join(words)


def _strides(member: Description) -> str:
    words = [
        f"{kind} stride {member[f'{kind}_stride']}"
        for kind in ("array", "matrix")
        if member[f"{kind}_stride"] is not None
    ]
    return ", ".join(words + ["row-major"] * member["row_major"])


def _section(title: str, rows: Sequence[Sequence[str]]) -> list[str]:
    """A title over aligned columns; nothing if there are no rows."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["    " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return [f"  {title}", *lines] if rows else []
