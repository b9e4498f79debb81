"""New values for uniforms that are already bound."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

from kazanpy.api.arguments import about
from kazanpy.api.binding import Bound
from kazanpy.api.blocks import Block, checked_size, gather, holds_elements, is_address, without
from kazanpy.api.memory import holds_array
from kazanpy.api.uniforms import member_names
from kazanpy.device.resources import Buffer
from kazanpy.errors import UsageError
from kazanpy.spirv.layout import Placed
from kazanpy.spirv.packing import pack

_IN_PLACE = "it comes from the array that was recorded. Change that in place, or record again."
_FIXED = "it cannot change between runs. Change its image or array in place, or record again."


class Change(NamedTuple):
    """It has been checked, and has yet to be made."""

    values: dict[str, Any]
    parts: list[tuple[int, bytes]]
    """The new bytes, by offset."""

    def write_to(self, block: Block) -> None:
        for offset, data in self.parts:
            block.buffer.data.data[offset : offset + len(data)] = data
        if block.arrays:
            block.values.update(deepcopy(self.values))


def with_live_push_constants(bound: Bound) -> Bound:
    """The device reads a bytearray again at each submission."""
    live = bytearray(bound.push_constants)
    pushed = [block._replace(buffer=Buffer(live), is_shared=False) for block in bound.pushed]
    return replace(bound, push_constants=live or b"", pushed=pushed)


def with_own_blocks(bound: Bound) -> Bound:
    """So that changes do not reach the draw that it came from."""
    copies = {id(b.buffer): Buffer(b.buffer.data.copy()) for b in bound.blocks if not b.is_shared}
    return replace(
        bound,
        bindings={
            place: [copies.get(id(each), each) for each in descriptors]
            for place, descriptors in bound.bindings.items()
        },
        blocks=[b._replace(buffer=copies.get(id(b.buffer), b.buffer)) for b in bound.blocks],
    )


def changes(bounds: list[Bound], uniforms: Mapping[str, Any]) -> Iterator[tuple[Change, Block]]:
    """Values are packed once for all the blocks of one declaration."""
    known: dict[object, Change | None] = {}
    for bound in bounds:
        for name in bound.fixed.intersection(uniforms):
            raise UsageError(f"uniform `{name}`: {_FIXED}")
        for block in *bound.blocks, *bound.pushed:
            key = id(block.type), block.keys, block.buffer.size, block.is_shared, block.arrays
            if key not in known:
                known[key] = _change(block, uniforms)
            if change := known[key]:
                yield change, block


def _change(block: Block, uniforms: Mapping[str, Any]) -> Change | None:
    given = gather(list(block.keys), member_names(block.type), [uniforms], block.storage)
    if holds_elements(block.type, given):
        given = {block.type.member_name(0): given}
    if isinstance(given, dict) and not given:
        return None
    with about(f"block `{block.keys[0]}`"):
        if block.is_shared or (block.arrays and not isinstance(given, dict)):
            raise UsageError(_IN_PLACE)
        if not isinstance(given, dict):
            data = checked_size(block.type, given, Buffer(given)).data.tobytes()
            if all(Placed(block.type).child(i).size for i in range(len(block.type.members))):
                return Change({}, [(0, data[: block.buffer.size])])
            _check_length(block, len(data))
            return Change({}, [(0, data)])
    for name, member in zip(member_names(block.type), block.type.members, strict=True):
        with about(f"uniform `{name}` ({member.type})"):
            if name in given and name in block.arrays:
                raise UsageError(_IN_PLACE)
            if name in given and given[name] is None:
                raise UsageError("it has no value. Give it one, or leave it out.")
            if is_address(member.type) and holds_array(given.get(name)):
                raise UsageError(_FIXED)
    return Change(given, _packed(block, given))


def _packed(block: Block, values: dict[str, Any]) -> list[tuple[int, bytes]]:
    type = without(block.type, frozenset(range(len(block.type.members))), values)
    data, parts = pack(type, values, block.keys[0]), []
    for member in map(Placed(type).child, range(len(values))):
        if not member.size:  # a runtime array
            with about(f"block `{block.keys[0]}`"):
                _check_length(block, len(data))
        end = member.offset + member.size if member.size else None
        parts.append((member.offset, data[member.offset : end]))
    return parts


def _check_length(block: Block, size: int) -> None:
    if size != block.buffer.size:
        raise UsageError(
            f"it was recorded with {block.buffer.size} bytes, and would now have {size}. "
            "Keep its length, or record again."
        )


def has_copies(bound: Bound) -> bool:
    """Whether a dispatch works on a copy of some array."""
    return bool(bound.inputs or bound.results) or any(block.arrays for block in bound.blocks)


def copy_in(bound: Bound) -> None:
    for array, stand_in in bound.inputs:
        stand_in[...] = array
    for block in bound.blocks:
        if block.arrays:
            Change({}, _packed(block, block.values)).write_to(block)


def copy_out(bound: Bound) -> None:
    for array, stand_in in bound.results:
        array[...] = stand_in
