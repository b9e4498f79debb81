"""The layout of a workgroup's shared memory."""

from typing import NamedTuple

from kazanpy.errors import LimitError
from kazanpy.shader.memory.spaces import Packed
from kazanpy.spirv.grammar import StorageClass
from kazanpy.spirv.layout import Placed
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import StructType

MAX_SHARED_BYTES = 1 << 16


class SharedLayout(NamedTuple):
    offsets: dict[int, int]
    """By variable."""
    size: int
    explicit: bool
    """The variables are blocks, which all start at zero and so alias each other."""


def shared_layout(stage: Stage) -> SharedLayout:
    variables = [stage.module.variables[id] for id in sorted(stage.used_variables)]
    types = {
        each.id: each.type.pointee for each in variables if each.storage == StorageClass.Workgroup
    }
    explicit = any(isinstance(type, StructType) and type.block for type in types.values())
    offsets, end = {}, 0
    for id, type in types.items():
        offsets[id] = 0 if explicit else end + -end % 8
        end = max(end, offsets[id] + (Placed(type) if explicit else Packed(type)).size)
    if end > MAX_SHARED_BYTES:
        raise LimitError(
            f"{stage.name} has {end:,} bytes of shared memory; the limit is {MAX_SHARED_BYTES:,}."
        )
    return SharedLayout(offsets, end, explicit)
