"""The memory of uniform, storage and push constant blocks."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.api import memory
from kazanpy.api.arguments import about, suggest
from kazanpy.api.members import unused_members
from kazanpy.api.spelling import as_written
from kazanpy.api.uniforms import Uniforms, member_names
from kazanpy.api.writes import writes_of
from kazanpy.device.resources import Buffer
from kazanpy.errors import UsageError
from kazanpy.spirv.grammar import Decoration
from kazanpy.spirv.layout import Placed
from kazanpy.spirv.packing import pack
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import (
    ArrayType,
    IntType,
    MatrixType,
    PointerType,
    StructType,
    Type,
    VectorType,
    innermost,
)


class Block(NamedTuple):
    keys: tuple[str, ...]
    """What it answers to. The first is its name."""
    type: StructType
    storage: bool
    buffer: Buffer
    spans: list[slice] | None = None
    """The bytes of each member; None if the user gave the memory of the whole."""
    is_shared: bool = False
    """Whether the buffer stands for memory that the user may change."""
    arrays: frozenset[str] = frozenset()
    """The members of a dispatch's storage block that are copies of arrays."""
    values: Any = None
    """With `arrays`, the value of every member."""


class Filler:
    """Fills the blocks of one stage. With `in_place`, every array that it writes gets the results,
    or is refused."""

    def __init__(self, stage: Stage, uniforms: Uniforms, in_place: bool) -> None:
        self._stage, self._uniforms, self._in_place = stage, uniforms, in_place
        self.results: list[memory.Result] = []
        self.inputs: list[memory.Result] = []
        self.addressed: list[Buffer] = []

    def fill(
        self, variable: int, keys: list[str], layers: list[Any], storage: bool, written: bool
    ) -> Block:
        """One block of a variable, which may be an array of them."""
        module = self._stage.module
        type = as_written(module, innermost(module.variables[variable].type.pointee))
        assert isinstance(type, StructType)
        name, given = keys[0], gather(keys, member_names(type), layers, storage)
        block = partial(Block, tuple(keys), type, storage)
        if (self._in_place or not written) and holds_elements(type, given):
            given = {type.member_name(0): given}
        if not isinstance(given, dict):
            with about(f"block `{name}`"):
                written = written and (self._in_place or isinstance(given, np.ndarray))
                buffer = self._memory(type, given, written)
                return block(buffer, is_shared=not isinstance(given, bytes))
        values, whole = {}, type
        type = without(type, unused_members(self._stage)[variable], given)
        for key, member in zip(member_names(type), type.members, strict=True):
            label = name if key.startswith("__") else key  # Slang's structured buffers
            with about(f"uniform `{label}` ({member.type})"):
                value = self._uniforms.resolve(key, member.type, given.get(key))
                if value is None:
                    raise UsageError(f"it has no value. {self._uniforms.cure(label, member.type)}")
                in_place = written and self._in_place
                if written and Decoration.NonWritable not in member.decorations:
                    memory.refuse_read_only(value)
                may_share = self._in_place or written
                if may_share and storage and _fits(whole, value, in_place):
                    return block(memory.buffer_of(value, self.inputs), is_shared=True)
                values[key] = self._addresses(member.type, value)
        buffer = Buffer(bytearray(pack(type, values, name).ljust(Placed(whole).size, b"\0")))
        if written and self._in_place:
            with about(f"block `{name}`"):
                self._bring_back(type, values, buffer)
        members = map(Placed(type).child, range(len(values)))
        spans = [slice(m.offset, m.offset + m.size if m.size else buffer.size) for m in members]
        if not (storage and self._in_place):
            return block(buffer, spans)
        arrays = frozenset(key for key, value in values.items() if memory.holds_array(value))
        return block(buffer, spans, arrays=arrays, values=values)

    def _bring_back(self, type: StructType, values: Mapping[str, Any], buffer: Buffer) -> None:
        results: list[memory.Result] = []
        for index, (member, value) in enumerate(zip(type.members, values.values(), strict=True)):
            if Decoration.NonWritable not in member.decorations:
                results += memory.results_in(Placed(type).child(index), value, buffer)
        if not results and not any(isinstance(each, np.ndarray) for each in values.values()):
            raise UsageError(
                "the shader writes to it, so give it a numpy array to hold the results"
            )
        self.results += results

    def _memory(self, type: Type, value: Any, written: bool) -> Buffer:
        """The user's own bytes, as the whole of a block."""
        if written:
            memory.check_writable(value if isinstance(value, np.ndarray) else _view(value))
        if isinstance(value, np.ndarray) and self._in_place:
            raw = value.dtype == np.uint8 and not written
            if fault := None if raw else memory.misfit(Placed(type), value):
                raise UsageError(fault)
            return checked_size(type, value, memory.buffer_of(value, self.inputs))
        return checked_size(type, value, Buffer(value))

    def _addresses(self, type: Type, value: Any) -> Any:
        """The value, with the address of each array that was given for a pointer."""
        if isinstance(value, np.ndarray) and value.ndim and is_address(type):
            written = writes_of(self._stage).addresses and not _is_read_only(type)
            if isinstance(type, PointerType):
                pointee = as_written(self._stage.module, type.pointee)
                if not isinstance(pointee, StructType) or type.stride:
                    pointee = ArrayType(pointee, None, type.stride or Placed(pointee).size)
                buffer = self._memory(pointee, value, written)
            else:
                if written:
                    memory.check_writable(value)
                buffer = memory.buffer_of(value, self.inputs)
            self.addressed.append(buffer)
            return np.uint64(buffer.device_address)
        if isinstance(type, StructType) and isinstance(value, Mapping):
            types = dict(zip(member_names(type), (m.type for m in type.members), strict=True))
            return {
                key: self._addresses(types[key], item) if key in types else item
                for key, item in value.items()
            }
        inner = innermost(type)
        may_point = is_address(inner) or isinstance(inner, StructType)
        if isinstance(type, ArrayType) and isinstance(value, list | tuple) and may_point:
            return [self._addresses(type.element, item) for item in value]
        return value


def checked_size(type: Type, value: Any, buffer: Buffer) -> Buffer:
    """`buffer` has the bytes of a value that was given for a whole block."""
    is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "fiu"
    if is_numbers and value.itemsize == 8 and not _has_wide_scalar(type):
        raise UsageError(f"it has no 64-bit members; convert the {value.dtype} array")
    if buffer.size < (size := Placed(type).size):
        raise UsageError(f"it takes {size} bytes, and was given {buffer.size}")
    return buffer


def without(type: StructType, unused: frozenset[int], given: Mapping[str, Any]) -> StructType:
    """The block, less the unused members that were given nothing. The rest stay where they are."""
    names = member_names(type)
    kept = [i for i, name in enumerate(names) if i not in unused or given.get(name) is not None]
    if len(kept) == len(names):
        return type
    return replace(type, members=tuple(replace(type.members[i], name=names[i]) for i in kept))


def _view(value: Any) -> NDArray[Any]:
    return np.asarray(memoryview(value))


def is_address(type: Type) -> bool:
    unsigned = isinstance(type, IntType) and type.width == 64 and not type.signed
    return unsigned or isinstance(type, PointerType)


def _is_read_only(type: Type) -> bool:
    target = type.pointee if isinstance(type, PointerType) else None
    return isinstance(target, StructType) and all(
        Decoration.NonWritable in member.decorations for member in target.members
    )


def gather(keys: list[str], names: list[str], layers: list[Any], storage: bool) -> Any:
    """A dict by member, or else the memory that was given for the whole block."""
    given: dict[str, Any] = {}
    for layer in reversed(layers):
        given |= {name: layer[name] for name in names if name in layer and name not in keys}
        whole = next((layer[key] for key in keys if key in layer), None)
        if _is_memory(whole, storage):
            return whole
        if isinstance(whole, Mapping) and (len(names) > 1 or names[0] not in keys):
            for name in whole:
                if name not in names:
                    raise UsageError(f"`{keys[0]}` has no member `{name}`. {suggest(name, names)}")
            given |= whole
        elif whole is not None and len(names) == 1:
            given[names[0]] = whole
        elif whole is not None:
            raise UsageError(f"block `{keys[0]}` takes its members by name: {', '.join(names)}")
    return given


def _is_memory(value: object, storage: bool) -> bool:
    if isinstance(value, np.ndarray):
        return storage or value.dtype.names is not None or value.dtype == np.uint8
    return isinstance(value, bytes | bytearray | memoryview)


def holds_elements(type: StructType, value: object) -> bool:
    """A structured buffer's member has no name to go by, so its own name stands for the member
    when an array has exactly the shape or the fields of its elements."""
    if not isinstance(value, np.ndarray) or member_names(type) != ["__member0"]:
        return False
    match innermost(type.members[0].type):
        case StructType() as element:
            return sorted(value.dtype.names or ()) == sorted(member_names(element))
        case MatrixType(element=column, count=count):
            return tuple(value.shape[1:]) == (column.count, count)
        case VectorType(count=count):
            return tuple(value.shape[1:]) == (count,)
    return False


def _fits(type: StructType, value: object, written: bool) -> bool:
    """Whether an array is the block's only member, and needs no rearranging."""
    member = Placed(type).child(0)
    if len(type.members) > 1 or member.offset or not isinstance(value, np.ndarray):
        return False
    if written:
        memory.check_writable(value)
    if not value.flags.c_contiguous or not memory.is_laid_out(member, value):
        return False
    return member.size in (0, value.nbytes)


def _has_wide_scalar(type: Type) -> bool:
    if isinstance(type, StructType):
        return any(_has_wide_scalar(member.type) for member in type.members)
    element = getattr(type, "element", None)
    return _has_wide_scalar(element) if element else getattr(type, "width", 64) == 64


def merge(blocks: list[Block]) -> Buffer:
    """Stages may each declare their own part of one block."""
    for block in blocks:
        if block.spans is None or len(blocks) == 1:
            return block.buffer
    merged = Buffer(max(block.buffer.size for block in blocks))
    written = np.zeros(merged.size, bool)
    for block in blocks:
        for span in block.spans or ():
            data = block.buffer.data[span]
            if (merged.data[span] != data)[written[span]].any():
                raise UsageError(
                    f"blocks `{blocks[0].keys[0]}` and `{block.keys[0]}` of two stages share "
                    f"memory, but differ at offset {span.start}. Declare them alike, or move one."
                )
            merged.data[span], written[span] = data, True
    return merged
