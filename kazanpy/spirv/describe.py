"""What `kazanpy inspect` shows: descriptions that JSON can hold."""

import math
from collections.abc import Iterator
from typing import Any

from kazanpy.spirv.constants import number_of
from kazanpy.spirv.interface import Interface, Slot
from kazanpy.spirv.layout import Placed
from kazanpy.spirv.link import Linked
from kazanpy.spirv.module import Module
from kazanpy.spirv.resources import Resource
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import stage_name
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
