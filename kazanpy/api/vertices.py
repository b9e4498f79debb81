"""From arrays, by a vertex shader's input names or locations, to vertex and index buffers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import array, suggest
from kazanpy.api.spelling import aliases, has_rows_first, is_wrapper
from kazanpy.device.commands import IndexBuffer, VertexBuffer
from kazanpy.device.resources import Buffer
from kazanpy.errors import UsageError
from kazanpy.raster.state import VertexAttribute
from kazanpy.spirv.interface import Slot
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import (
    ArrayType,
    FloatType,
    MatrixType,
    StructType,
    Type,
    VectorType,
    innermost,
)
from kazanpy.texel.formats import FORMATS


class Input(NamedTuple):
    """What takes one array: a variable, or one member of a struct."""

    name: str
    type: Type
    slots: list[Slot]
    used: bool

    @property
    def keys(self) -> tuple[str, ...]:
        return self.name, str(self.slots[0].location), *aliases(self.name)[1:]

    def __str__(self) -> str:
        return f"`{self.name}` ({self.slots[0].place}, {self.type})"


class Vertices(NamedTuple):
    attributes: tuple[VertexAttribute, ...]
    buffers: dict[int, VertexBuffer]
    vertex_count: int | None
    instance_count: int | None


def inputs_of(stage: Stage) -> list[Input]:
    inputs: dict[object, Input] = {}
    for slot in stage.inputs.slots:
        key: object = slot.variable
        name, type = stage.module.name_of(slot.variable), _variable_type(stage, slot)
        if isinstance(type, StructType) and is_wrapper(type):
            slot, type = replace(slot, path=slot.path[1:]), _unwrapped(type)
        elif isinstance(type, MatrixType) and has_rows_first(stage.module):
            type = ArrayType(type.element, type.count)
        if isinstance(innermost(type), StructType):
            key, name, type = (slot.variable, slot.path), slot.name, slot.type
        used = slot.variable in stage.used_variables
        inputs.setdefault(key, Input(name, type, [], used)).slots.append(slot)
    return list(inputs.values())


def _unwrapped(wrapper: StructType) -> Type:
    """Slang's matrices take a row at each location, just as an array of vectors does."""
    type = wrapper.members[0].type
    if "ColMajor" in wrapper.name and isinstance(type, ArrayType):
        return (
            MatrixType(type.element, type.count or 0)
            if isinstance(type.element, VectorType)
            else type
        )
    return type


def _variable_type(stage: Stage, slot: Slot) -> Type:
    return stage.module.variables[slot.variable].type.pointee


def bind_vertices(
    stage: Stage, per_vertex: Mapping[Any, Any], per_instance: Mapping[Any, Any]
) -> Vertices:
    inputs = inputs_of(stage)
    given = [
        (str(key), instanced, array(str(key), values))
        for instanced, arrays in ((False, per_vertex), (True, per_instance))
        for key, values in arrays.items()
    ]
    for key, _, _ in given:
        if not any(key in each.keys for each in inputs):
            names = [each.name for each in inputs]
            raise UsageError(f"{stage.name} has no input `{key}`. {suggest(key, names)}")
    counts = [_length({k: v for k, i, v in given if i == rate}) for rate in (False, True)]
    locations: dict[int, list[tuple[Slot, bool, NDArray[Any]]]] = defaultdict(list)
    for each in inputs:
        found = [(instanced, values) for key, instanced, values in given if key in each.keys]
        if len(found) > 1:
            raise UsageError(f"input {each} of {stage.name} is given twice; keep one")
        if each.used and not found:
            raise UsageError(f"input {each} of {stage.name} has no values; add it to `attributes`")
        if each.used:
            for slot, values in _split(each, found[0][1]):
                locations[slot.location].append((slot, found[0][0], values))
    attributes, buffers = [], {}
    for binding, (location, parts) in enumerate(sorted(locations.items())):
        values = np.ascontiguousarray(_interleave(parts))
        channels = "".join(f"{letter}{values.itemsize * 8}" for letter in "RGBA"[: values.shape[1]])
        numeric = {"f": "SFLOAT", "i": "SINT", "u": "UINT"}[values.dtype.kind]
        if numeric == "UINT" and isinstance(parts[0][0].scalar, FloatType):
            numeric = "UNORM"
        format = FORMATS[f"{channels}_{numeric}"]
        attributes.append(
            VertexAttribute(
                location=location, binding=binding, format=format, per_instance=parts[0][1]
            )
        )
        buffers[binding] = VertexBuffer(Buffer(values), format.size)
    return Vertices(tuple(attributes), buffers, counts[0], counts[1])


def bind_indices(indices: object, vertex_count: int | None) -> IndexBuffer:
    values = array("indices", indices).ravel()
    if values.size and values.dtype.kind not in "iu":
        raise UsageError(f"`indices` must be whole numbers, not {values.dtype}")
    end = 2**32 if vertex_count is None else vertex_count
    for index in (values.min(), values.max()) if values.size else ():
        if not 0 <= int(index) < end:
            raise UsageError(f"`indices` has {index}, but the vertices run from 0 to {end - 1}")
    values = np.ascontiguousarray(values, np.uint16 if values.dtype == np.uint16 else np.uint32)
    return IndexBuffer(Buffer(values), values.itemsize)


def _length(arrays: Mapping[str, NDArray[Any]]) -> int | None:
    for key, values in arrays.items():
        if not values.ndim:
            raise UsageError(f"`{key}` must have a value for each vertex or instance")
    lengths = {len(values) for values in arrays.values()}
    if len(lengths) > 1:
        listing = ", ".join(f"`{key}` has {len(values)}" for key, values in arrays.items())
        raise UsageError(f"attributes must be equally long, but {listing}")
    return next(iter(lengths), None)


def _split(each: Input, values: NDArray[Any]) -> Iterator[tuple[Slot, NDArray[Any]]]:
    """The (count, 1 to 4) values of each slot."""
    shape: list[int | None] = []
    type = each.type
    while isinstance(type, ArrayType):
        shape, type = [*shape, type.count], type.element
    if isinstance(type, MatrixType):
        shape += [type.element.count, type.count]
    if not len(values):
        values = np.zeros((0, *(length or 0 for length in shape)), np.int32)
    if isinstance(type, MatrixType):
        fits = list(values.shape[1:]) == shape
        columns = values.swapaxes(-1, -2) if fits else values
    else:
        columns = values[..., None] if values.ndim == len(shape) + 1 else values
        fits = list(columns.shape[1:-1]) == shape and 1 <= columns.shape[-1] <= 4
        shape.append(type.scalars)
    if not fits:
        wanted = ", ".join(map(str, ["count", *shape]))
        raise UsageError(f"input {each} takes an array of shape ({wanted}), not {values.shape}")
    for slot in each.slots:
        part = columns
        for index in slot.path[: columns.ndim - 2]:
            part = part[:, index]
        yield slot, _convert(each, slot, part[:, slot.first :])


def _convert(each: Input, slot: Slot, values: NDArray[Any]) -> NDArray[Any]:
    size = max(slot.scalar.width // 8, 4)
    if size == 8:
        values = values[:, :2]
    if isinstance(slot.scalar, FloatType):
        normalized = values.dtype in (np.uint8, np.uint16) and size == 4
        with np.errstate(over="ignore"):
            return values if normalized else values.astype(f"f{size}", copy=False)
    if values.dtype.kind == "f":
        raise UsageError(f"input {each} takes whole numbers, not {values.dtype}")
    converted = values.astype(f"{'i' if slot.scalar.signed else 'u'}{size}", copy=False)
    if converted is not values and (converted != values).any():
        raise UsageError(f"input {each} cannot hold {values[converted != values][0]}")
    return converted


def _interleave(parts: list[tuple[Slot, bool, NDArray[Any]]]) -> NDArray[Any]:
    """Inputs that share a location, by their Component, share one attribute."""
    first, instanced, values = parts[0]
    if len(parts) == 1 and not first.component:
        return values
    if any(rate != instanced for _, rate, _ in parts):
        raise UsageError(f"inputs at location {first.location} must all be per vertex or instance")
    result = np.zeros((len(values), 4), np.float32 if values.itemsize < 4 else values.dtype)
    for slot, _, part in parts:
        if part.itemsize < 4:
            part = part / np.iinfo(part.dtype).max
        start = slot.component * 4 // result.itemsize
        result[:, start : start + min(slot.count, part.shape[1])] = part[:, : slot.count]
    return result
