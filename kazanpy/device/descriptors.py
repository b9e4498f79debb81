"""Checks what is bound against what a stage uses, and lays it out as the stage's table."""

import struct
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from kazanpy.device.commands import Bindings, CombinedImageSampler, Descriptor
from kazanpy.device.memory import Keeper
from kazanpy.device.resources import Buffer, BufferView, ImageView
from kazanpy.errors import LimitError, UnsupportedError, UsageError
from kazanpy.shader.bindings import (
    DESCRIPTOR,
    LARGEST_RANGE,
    PUSH_CONSTANT_SIZE,
    BoundStage,
    ResourceState,
    Variant,
)
from kazanpy.shader.image_access import image_type
from kazanpy.spirv.grammar import Dim
from kazanpy.spirv.resources import DescriptorKind, Resource
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import IntType
from kazanpy.texel.descriptor import IMAGE
from kazanpy.texel.state import Sampler

_ACCEPTED: dict[DescriptorKind, tuple[str, tuple[type, ...]]] = {
    DescriptorKind.UNIFORM_BUFFER: ("a buffer", (Buffer,)),
    DescriptorKind.STORAGE_BUFFER: ("a buffer", (Buffer,)),
    DescriptorKind.SAMPLER: ("a sampler", (Sampler, CombinedImageSampler)),
    DescriptorKind.SAMPLED_IMAGE: ("an image", (ImageView, CombinedImageSampler)),
    DescriptorKind.COMBINED_IMAGE_SAMPLER: ("an image with a sampler", (CombinedImageSampler,)),
    DescriptorKind.STORAGE_IMAGE: ("an image", (ImageView,)),
    DescriptorKind.INPUT_ATTACHMENT: ("an image", (ImageView,)),
    DescriptorKind.UNIFORM_TEXEL_BUFFER: ("a buffer view", (BufferView,)),
    DescriptorKind.STORAGE_TEXEL_BUFFER: ("a buffer view", (BufferView,)),
}

_NO_IMAGE = np.zeros((), IMAGE)
_entry = struct.Struct("".join(DESCRIPTOR[name].char for name in DESCRIPTOR.names or ())).pack
NULL_ADDRESS: int = _NO_IMAGE.ctypes.data
"""An image's fields may be loaded before the test for null, so even null points at a record."""
_NULL = _entry(NULL_ADDRESS, 0, -1)


class Table(NamedTuple):
    bound: BoundStage
    address: int


def _subject(stage: Stage, resource: Resource) -> str:
    name = resource.name or resource.block_name or f"%{resource.variable}"
    return f"`{name}` (set {resource.set}, binding {resource.binding}) in {stage.name}"


def push_constant_bytes(given: bytes) -> bytes:
    if len(given) > PUSH_CONSTANT_SIZE:
        raise LimitError(
            f"there are {len(given)} bytes of push constants; the limit is {PUSH_CONSTANT_SIZE}. "
            "Use a uniform buffer."
        )
    return bytes(given).ljust(PUSH_CONSTANT_SIZE, b"\0")


class Binder:
    """Makes tables. Draws mostly differ in one binding, so each binding is looked at only once,
    and equal states are one object. The bindings must outlive it."""

    def __init__(self, keeper: Keeper, *, allows_misfits: bool = False) -> None:
        """A *misfit* is an image that its variable cannot read. If allowed, it is null."""
        self._keeper, self._allows_misfits = keeper, allows_misfits
        self._parts: dict[Hashable, tuple[bytes, ResourceState]] = {}
        self._states: dict[ResourceState, ResourceState] = {}
        self._stages: dict[Hashable, BoundStage] = {}
        self._addresses: dict[bytes, int] = {}

    def bind(self, stage: Stage, bindings: Bindings) -> Table:
        bound, entries = self.entries(stage, bindings)
        if entries not in self._addresses:
            self._addresses[entries] = self._keeper.address(entries)
        return Table(bound, self._addresses[entries])

    def entries(self, stage: Stage, bindings: Bindings) -> tuple[BoundStage, bytes]:
        entries, states = _NULL, []
        for resource in stage.resources:
            given = bindings.get((resource.set, resource.binding))
            key = id(resource), id(given[0] if given and len(given) == 1 else given), given is None
            if key not in self._parts:
                self._parts[key] = self._part(stage, resource, given)
            part, state = self._parts[key]
            entries += part
            states.append(state)
        shape = stage, *map(id, states)
        if shape not in self._stages:
            self._stages[shape] = BoundStage(stage, tuple(states))
        return self._stages[shape], entries

    def _part(
        self, stage: Stage, resource: Resource, given: Sequence[Descriptor | None] | None
    ) -> tuple[bytes, ResourceState]:
        descriptors, entries = self._keeper.keep(_checked(stage, resource, given)), []
        variants: dict[Variant, int] = {}
        for descriptor in descriptors:
            if descriptor is None:
                entries.append(_NULL)
            elif isinstance(descriptor, Buffer):
                entries.append(_entry(descriptor.address, min(descriptor.size, LARGEST_RANGE), 0))
            else:
                view, sampler = _split(resource, descriptor)
                if view and self._allows_misfits and _is_misfit(resource, view):
                    entries.append(_NULL)
                    continue
                if view and (problem := _unreadable(resource, view)):
                    raise UsageError(f"{_subject(stage, resource)} {problem}")
                variant = Variant(view.state if view else None, sampler)
                address = self._keeper.address(view.descriptor) if view else NULL_ADDRESS
                entries.append(_entry(address, 0, variants.setdefault(variant, len(variants))))
        complete = not variants or _NULL not in entries
        state = ResourceState(len(descriptors), tuple(variants), complete)
        return b"".join(entries), self._states.setdefault(state, state)


def _checked(
    stage: Stage, resource: Resource, given: Sequence[Descriptor | None] | None
) -> list[Descriptor | None]:
    if resource.kind not in _ACCEPTED:
        kind = resource.kind.name.lower().replace("_", " ")
        raise UnsupportedError(f"{_subject(stage, resource)} is a {kind}, which kazanpy lacks.")
    wanted, classes = _ACCEPTED[resource.kind]
    if given is None:
        raise UsageError(f"nothing is bound to {_subject(stage, resource)}. Bind {wanted}.")
    for descriptor in given:
        if descriptor is not None and not isinstance(descriptor, classes):
            found = type(descriptor).__name__
            raise UsageError(f"{_subject(stage, resource)} takes {wanted}, not a {found}.")
    count = resource.count or len(given)
    return [*given[:count], *[None] * (count - len(given))]


def _split(
    resource: Resource, descriptor: ImageView | BufferView | Sampler | CombinedImageSampler
) -> tuple[ImageView | BufferView | None, Sampler | None]:
    if isinstance(descriptor, Sampler):
        return None, descriptor
    view, sampler = descriptor if isinstance(descriptor, tuple) else (descriptor, None)
    if resource.kind == DescriptorKind.SAMPLER:
        return None, sampler
    return view, sampler if resource.kind == DescriptorKind.COMBINED_IMAGE_SAMPLER else None


def _is_misfit(resource: Resource, view: ImageView | BufferView) -> bool:
    """Code that filters cannot be compiled for a multisampled image."""
    type = image_type(resource.type)
    may_filter = type.sampled == 1 and not type.multisampled
    return (may_filter and view.state.multisampled) or bool(_unreadable(resource, view))


def _unreadable(resource: Resource, view: ImageView | BufferView) -> str | None:
    """The reason, if there is one."""
    type = image_type(resource.type)
    if view.state.format.is_integer != isinstance(type.sampled_type, IntType):
        return (
            f"is a {resource.type}, which cannot read {view.format}. "
            "Integer images need integer formats, and other images any other."
        )
    if type.dim == Dim.Cube and not (isinstance(view, ImageView) and view.is_cube):
        return (
            f"is a {resource.type}, which cannot read {view}. "
            "Bind an image with six square layers for each cube."
        )
    return None
