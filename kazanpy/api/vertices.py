"""From arrays, by a vertex shader's input names or locations, to vertex buffers."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import buffer_array, integer, suggest, whole
from kazanpy.api.spelling import aliases, has_rows_first, is_wrapper
from kazanpy.device.commands import VertexBuffer
from kazanpy.device.physical.format_features import FormatFeature, format_features
from kazanpy.device.resources import Buffer
from kazanpy.errors import UsageError
from kazanpy.raster.state.pipeline import VertexAttribute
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
from kazanpy.texel.encoding import host
from kazanpy.texel.encoding.formats import FORMATS, Format, find_format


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


class _Feed(NamedTuple):
    """How one input gets its values."""

    values: NDArray[Any]
    instanced: bool
    divisor: int
    format: Format | None


class Vertices(NamedTuple):
    attributes: tuple[VertexAttribute, ...]
    buffers: dict[int, VertexBuffer]
    vertex_count: int | None
    instance_count: int | None
    divided: dict[str, tuple[int, int]]
    """The length and the divisor of each array that the shader reads, whose divisor is not 1."""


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


def check_inputs(stage: Stage, keys: Collection[Any]) -> None:
    inputs = inputs_of(stage) if keys else []
    for key in keys:
        if not any(str(key) in each.keys for each in inputs):
            names = [each.name for each in inputs]
            raise UsageError(f"{stage.name} has no input `{key}`. {suggest(key, names)}")


def bind_vertices(
    stage: Stage,
    per_vertex: Mapping[Any, Any],
    per_instance: Mapping[Any, Any],
    formats: Mapping[Any, Any],
    divisors: Mapping[Any, Any],
) -> Vertices:
    inputs = inputs_of(stage)
    check_inputs(stage, (*per_vertex, *per_instance, *formats, *divisors))
    feeds: dict[str, _Feed] = {}
    locations: dict[int, list[tuple[Slot, _Feed]]] = defaultdict(list)
    for each in inputs:
        plain, instanced, format, divisor = (
            [value for key, value in table.items() if str(key) in each.keys]
            for table in (per_vertex, per_instance, formats, divisors)
        )
        if len(plain + instanced) > 1:
            raise UsageError(f"input {each} of {stage.name} is given twice; keep one")
        if each.used and not plain + instanced:
            raise UsageError(f"input {each} of {stage.name} has no values; add it to `attributes`")
        if divisor and not instanced:
            raise UsageError(f"input {each} has a divisor, so it belongs in `instance_attributes`")
        if plain + instanced:
            feeds[each.name] = feed = _Feed(
                buffer_array(each.name, (plain + instanced)[0]),
                bool(instanced),
                integer("divisors", divisor[0]) if divisor else 1,
                find_format(format[0]) if format else None,
            )
            if not feed.values.ndim:
                raise UsageError(f"`{each.name}` must have a value for each vertex or instance")
            for slot, values in _parts(each, feed) if each.used else ():
                locations[slot.location].append((slot, feed._replace(values=values)))
    vertex_count, instance_count = _counts(feeds)
    attributes, buffers = [], {}
    for binding, (location, parts) in enumerate(sorted(locations.items())):
        slot, feed = parts[0]
        values = np.ascontiguousarray(_interleave(parts))
        stored = feed.format or _format_of(slot, values)
        attributes.append(
            VertexAttribute(
                location=location,
                binding=binding,
                format=stored,
                per_instance=feed.instanced,
                divisor=feed.divisor,
            )
        )
        buffers[binding] = VertexBuffer(Buffer(values), stored.size)
    read = {each.name: feeds[each.name] for each in inputs if each.used}
    divided = {name: (len(f.values), f.divisor) for name, f in read.items() if f.divisor != 1}
    return Vertices(tuple(attributes), buffers, vertex_count, instance_count, divided)


def check_instances(vertices: Vertices, instances: range) -> None:
    """The first instance reads the value at its own index, whatever the divisor."""
    for name, (length, divisor) in vertices.divided.items():
        if instances.start >= length:
            raise UsageError(
                f"`first_instance` is {instances.start}, so `{name}` is read from that index on, "
                f"but its length is {length}; lower `first_instance`, or give more values"
            )
        if divisor and len(instances) > (reach := (length - instances.start) * divisor):
            warnings.warn(
                f"from `first_instance` on, `{name}` has values for {reach} of the "
                f"{len(instances)} instances, and the rest read zeros; lower `instance_count`",
                stacklevel=5,
            )


def _format_of(slot: Slot, values: NDArray[Any]) -> Format:
    channels = "".join(f"{letter}{values.itemsize * 8}" for letter in "RGBA"[: values.shape[1]])
    numeric = {"f": "SFLOAT", "i": "SINT", "u": "UINT"}[values.dtype.kind]
    if numeric == "UINT" and isinstance(slot.scalar, FloatType):
        numeric = "UNORM"
    return FORMATS[f"{channels}_{numeric}"]


def _parts(each: Input, feed: _Feed) -> list[tuple[Slot, NDArray[Any]]]:
    """What each slot stores, in the feed's format if it has one."""
    format, values, slot = feed.format, feed.values, each.slots[0]
    if not format:
        return list(_split(each, values))
    if (
        FormatFeature.VERTEX_BUFFER not in format_features(format).buffer
        or format.is_integer == isinstance(slot.scalar, FloatType)
        or (format.channels[0].bits == 64) != (slot.scalar.width == 64)
    ):
        raise UsageError(f"input {each} cannot read {format}; name a format of its kind of number")
    dtype, count = host.storage(format)
    if len(each.slots) == 1 and values.dtype == dtype and values.size == len(values) * count:
        return [(slot, values)]
    return [(slot, host.encode(format, _spanned(part))) for slot, part in _split(each, values)]


def _spanned(values: NDArray[Any]) -> NDArray[Any]:
    """uint8 and uint16, which only a float input keeps, span 0 to 1."""
    return values / np.iinfo(values.dtype).max if values.itemsize < 4 else values


def _counts(feeds: Mapping[str, _Feed]) -> tuple[int | None, int | None]:
    """How many vertices, and how many instances, there are values for."""
    vertices, instances = (
        _length({k: f.values for k, f in feeds.items() if (f.instanced, f.divisor) == (rate, 1)})
        for rate in (False, True)
    )
    reaches = [len(f.values) * f.divisor for f in feeds.values() if f.divisor > 1]
    return vertices, min([*reaches, *([] if instances is None else [instances])], default=None)


def _length(arrays: Mapping[str, NDArray[Any]]) -> int | None:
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
    if (values := whole(values)).dtype.kind == "f":
        raise UsageError(f"input {each} takes whole numbers, not {values.dtype}")
    converted = values.astype(f"{'i' if slot.scalar.signed else 'u'}{size}", copy=False)
    if converted is not values and (converted != values).any():
        raise UsageError(f"input {each} cannot hold {values[converted != values][0]}")
    return converted


def _interleave(parts: list[tuple[Slot, _Feed]]) -> NDArray[Any]:
    """Inputs that share a location, by their Component, share one attribute."""
    first, (values, *manner) = parts[0]
    if len(parts) == 1 and not first.component:
        return values
    if any(feed.format for _, feed in parts):
        raise UsageError(f"inputs share location {first.location}, so none can be in `formats`")
    if any(list(feed[1:]) != manner for _, feed in parts):
        raise UsageError(
            f"inputs at location {first.location} must all be per vertex or instance, "
            "with one divisor"
        )
    result = np.zeros((len(values), 4), np.float32 if values.itemsize < 4 else values.dtype)
    for slot, feed in parts:
        part = _spanned(feed.values)
        start = slot.component * 4 // result.itemsize
        result[:, start : start + min(slot.count, part.shape[1])] = part[:, : slot.count]
    return result
