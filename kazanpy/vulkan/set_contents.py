"""What a descriptor set holds, in the form that is quickest to make tables of."""

import hashlib
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from kazanpy import device as core
from kazanpy.device.resources.tables import SamplerEntry
from kazanpy.errors import UsageError
from kazanpy.spirv.resources import DescriptorKind as Kind
from kazanpy.vulkan.objects import OBJECTS, Object
from kazanpy.vulkan.registry import vk

Element = tuple[bytes, bytes, Any]
"""One descriptor: its entry, its shape, and a descriptor of the device's that owns its memory.

An entry is a DESCRIPTOR. A shape stands for all
that code and checks depend on: half is for the buffer or view, and half for the sampler."""

_entry = struct.Struct("4I").pack
_HALF = 16
_ABSENT, _BUFFER = bytes(_HALF), b"buffer".ljust(2 * _HALF)
_NO_MEMORY = _entry(0, 0, 0, 0)
NULL: Element = _NO_MEMORY, 2 * _ABSENT, None


@lru_cache(maxsize=1024)
def digest(*state: object) -> bytes:
    return hashlib.blake2b(repr(state).encode(), digest_size=_HALF).digest()


class Sampler(Object):
    def __init__(self, inner: core.Sampler) -> None:
        self.inner, self.shape, self.entry = inner, digest(inner), SamplerEntry(inner)
        self.element: Element = _entry(0, self.entry.index, 0, 0), _ABSENT + self.shape, self.entry


class View(Object):
    """Of an image or of a buffer."""

    def __init__(self, inner: core.ImageView | core.BufferView) -> None:
        self.inner = inner
        self._element: Element | None = None
        self._latest: tuple[Sampler | None, Element] = None, NULL

    @property
    def element(self) -> Element:
        self._element = self._element or _view_element(self.inner)
        return self._element

    def sampled_by(self, sampler: Sampler) -> Element:
        """A view mostly has one sampler, in however many sets."""
        if (latest := self._latest)[0] is not sampler:
            self._latest = latest = sampler, with_sampler(self.element, sampler)
        return latest[1]


def _view_element(view: core.ImageView | core.BufferView) -> Element:
    shape = digest(view.state, view.format, getattr(view, "is_cube", None))
    return _entry(view.index, 0, 0, 0), shape + _ABSENT, view


def with_sampler(element: Element, sampler: Sampler) -> Element:
    entry, shape, view = element
    if view is None:
        return NULL
    view = view[0] if type(view) is tuple else view
    entry = entry[:4] + sampler.element[0][4:]
    return entry, shape[:_HALF] + sampler.shape, (view, sampler.entry)


def buffer_element(buffer: core.Buffer, offset: int = 0, size: int = vk.WHOLE_SIZE) -> Element:
    room = buffer.size - offset
    size = room if size == vk.WHOLE_SIZE else size
    if not 0 <= size <= room:
        raise UsageError(f"a descriptor's range at offset {offset} is outside its {buffer}.")
    return _entry(buffer.index, 0, offset, size), _BUFFER, buffer


def _buffer(fixed: None, buffer: int, offset: int, size: int) -> Element:
    return buffer_element(OBJECTS[buffer].bytes, offset, size) if buffer else NULL


def _texels(fixed: None, view: int) -> Element:
    return OBJECTS[view].element if view else NULL


def _image(fixed: None, sampler: int, view: int) -> Element:
    return OBJECTS[view].element if view else NULL


def _sampler(fixed: Sampler | None, sampler: int, view: int) -> Element:
    return (fixed or OBJECTS[sampler]).element


def _combined(fixed: Sampler | None, sampler: int, view: int) -> Element:
    return OBJECTS[view].sampled_by(fixed or OBJECTS[sampler]) if view else NULL


class Source(NamedTuple):
    """How a program gives one type of descriptor."""

    member: int
    """Which of a VkWriteDescriptorSet's three arrays it is in."""
    layout: struct.Struct
    element: Callable[..., Element]
    """Takes any immutable sampler, and the numbers in `layout`."""


_IMAGES, _BUFFERS, _TEXEL_VIEWS = range(3)
_IMAGE_INFO = struct.Struct("2Q8x")
DYNAMIC = (Kind.UNIFORM_BUFFER_DYNAMIC, Kind.STORAGE_BUFFER_DYNAMIC)

SOURCES: dict[int, Source] = {
    Kind.SAMPLER: Source(_IMAGES, _IMAGE_INFO, _sampler),
    Kind.COMBINED_IMAGE_SAMPLER: Source(_IMAGES, _IMAGE_INFO, _combined),
    **dict.fromkeys(
        (Kind.SAMPLED_IMAGE, Kind.STORAGE_IMAGE, Kind.INPUT_ATTACHMENT),
        Source(_IMAGES, _IMAGE_INFO, _image),
    ),
    **dict.fromkeys(
        (Kind.UNIFORM_TEXEL_BUFFER, Kind.STORAGE_TEXEL_BUFFER),
        Source(_TEXEL_VIEWS, struct.Struct("Q"), _texels),
    ),
    **dict.fromkeys(
        (Kind.UNIFORM_BUFFER, Kind.STORAGE_BUFFER, *DYNAMIC),
        Source(_BUFFERS, struct.Struct("3Q"), _buffer),
    ),
}


class Arrangement(NamedTuple):
    """Where a set's bindings are among its elements."""

    places: Mapping[int, range]
    dynamic: Mapping[int, int]
    """For the place of each dynamic buffer, which of the set's offsets it takes."""
    shape: bytes


class Contents:
    """A set at one moment."""

    __slots__ = ("arrangement", "descriptors", "entries", "shape")

    def __init__(self, arrangement: Arrangement, elements: Sequence[Element]) -> None:
        entries, shapes, self.descriptors = zip(*elements, NULL, strict=True)
        self.arrangement, self.entries = arrangement, b"".join(entries)
        self.shape = arrangement.shape + b"".join(shapes)


NO_CONTENTS = Contents(Arrangement({}, {}, b""), [])
