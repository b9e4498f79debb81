"""What a descriptor set holds, in the form that is quickest to make tables of."""

import hashlib
import struct
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from kazanpy import device as core
from kazanpy.device.descriptors import NULL_ADDRESS
from kazanpy.errors import UsageError
from kazanpy.spirv.resources import DescriptorKind as Kind
from kazanpy.vulkan.objects import OBJECTS, Object
from kazanpy.vulkan.registry import vk

Element = tuple[bytes, bytes, Any]
"""One descriptor: its entry, its shape, and a descriptor of the device's that owns its memory.

An entry is an address, a size, and how far a dynamic offset may move them. A shape stands for all
that code and checks depend on: half is for the buffer or view, and half for the sampler."""

_entry = struct.Struct("3q").pack
_HALF = 16
_ABSENT, _BUFFER = bytes(_HALF), b"buffer".ljust(2 * _HALF)
_NO_MEMORY = _entry(NULL_ADDRESS, 0, 0)
NULL: Element = _NO_MEMORY, 2 * _ABSENT, None

_describing = threading.Lock()
"""Two threads could each make a view's record, and the view would keep only one of them alive."""


@lru_cache(maxsize=1024)
def digest(*state: object) -> bytes:
    return hashlib.blake2b(repr(state).encode(), digest_size=_HALF).digest()


class Sampler(Object):
    def __init__(self, inner: core.Sampler) -> None:
        self.inner, self.shape = inner, digest(inner)
        self.element: Element = _NO_MEMORY, _ABSENT + self.shape, inner


class View(Object):
    """Of an image or of a buffer."""

    def __init__(self, inner: core.ImageView | core.BufferView) -> None:
        self.inner = inner
        self._element: Element | None = None
        self._latest: tuple[Sampler | None, Element] = None, NULL

    @property
    def element(self) -> Element:
        if self._element is None:
            with _describing:
                self._element = self._element or _view_element(self.inner)
        return self._element

    def sampled_by(self, sampler: Sampler) -> Element:
        """A view mostly has one sampler, in however many sets."""
        if (latest := self._latest)[0] is not sampler:
            self._latest = latest = sampler, with_sampler(self.element, sampler)
        return latest[1]


def _view_element(view: core.ImageView | core.BufferView) -> Element:
    shape = digest(view.state, view.format, getattr(view, "is_cube", None))
    address = np.frombuffer(view.descriptor, np.uint8).ctypes.data
    return _entry(address, 0, 0), shape + _ABSENT, view


def with_sampler(element: Element, sampler: Sampler) -> Element:
    entry, shape, view = element
    if view is None:
        return NULL
    view = view.view if type(view) is core.CombinedImageSampler else view
    return entry, shape[:_HALF] + sampler.shape, core.CombinedImageSampler(view, sampler.inner)


def buffer_element(buffer: core.Buffer, offset: int = 0, size: int = vk.WHOLE_SIZE) -> Element:
    room = buffer.size - offset
    size = room if size == vk.WHOLE_SIZE else size
    if not 0 <= size <= room:
        raise UsageError(f"a descriptor's range at offset {offset} is outside its {buffer}.")
    return _entry(buffer.address + offset, size, room), _BUFFER, buffer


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
