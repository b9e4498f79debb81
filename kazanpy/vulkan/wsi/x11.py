"""Puts pixels in X windows, through the program's own connection and its own libxcb.

Every request is a checked one, so that no error reaches the program's handler. Xlib's would exit.
"""

import ctypes
import struct
from ctypes import c_uint16, c_uint32, c_void_p
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.jit.graph.kinds import I32, PTR
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import Var, call, counting, when
from kazanpy.jit.language.memory import ADDRESS, Pointer, Record, stack
from kazanpy.jit.language.ops import divide, maximum, minimum
from kazanpy.jit.language.records import record
from kazanpy.jit.native.system import System, address_of, wide
from kazanpy.vulkan.abi.entry import report
from kazanpy.vulkan.abi.handles import Status
from kazanpy.vulkan.abi.registry import vk

_COOKIE = c_uint32
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "get_setup": (c_void_p,),
    "get_geometry": (_COOKIE, c_uint32),
    "get_geometry_reply": (c_void_p, _COOKIE, c_void_p),
    "get_window_attributes": (_COOKIE, c_uint32),
    "get_window_attributes_reply": (c_void_p, _COOKIE, c_void_p),
}
"""Results, then the parameters that follow the connection."""


_IN_FRAMES = (
    *("generate_id", "discard_reply", "get_geometry", "get_geometry_reply"),
    *("create_gc_checked", "free_gc_checked", "put_image_checked", "get_maximum_request_length"),
)
WINDOW = record(
    connection=ADDRESS, **dict.fromkeys(_IN_FRAMES, ADDRESS), id=np.uint32, depth=np.int32
)
"""For native code, with the functions that it calls in every frame."""

_Z_PIXMAP = 2
_PUT_IMAGE_HEADER = 28
"""In bytes, with the longer length of a big request."""
_BGRA_MASKS = (0xFF0000, 0xFF00, 0xFF)
_COLOUR_CLASSES = (4, 5)  # TrueColor and DirectColor


def _library(name: str, package: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(name)
    except OSError:
        message = f"X windows need {name}. Install it; Debian calls it {package}."
        raise Status(vk.ERROR_INITIALIZATION_FAILED, message) from None


@cache
def _function(name: str) -> Any:
    result, *parameters = _FUNCTIONS[name]
    prototype = ctypes.CFUNCTYPE(result, c_void_p, *parameters)
    return prototype((f"xcb_{name}", _library("libxcb.so.1", "libxcb1")))


@cache
def _free() -> Any:
    return ctypes.CFUNCTYPE(None, c_void_p)(("free", ctypes.CDLL(None)))


def connection_of(display: int) -> int:
    """The XCB connection under an Xlib display."""
    library = _library("libX11-xcb.so.1", "libx11-xcb1")
    return int(ctypes.CFUNCTYPE(c_void_p, c_void_p)(("XGetXCBConnection", library))(display))


def usable_visuals(connection: int) -> set[int]:
    """Those whose pixels are four bytes: blue, green, red, and alpha or nothing."""
    address = _function("get_setup")(connection)
    if not address:
        return set()
    setup = ctypes.string_at(address, 8 + 4 * c_uint16.from_address(address + 6).value)
    vendor_length, screens, formats, big_endian = struct.unpack_from("=H2x3B", setup, 24)
    at = 40 + vendor_length + -vendor_length % 4
    bits_per_pixel = dict(struct.iter_unpack("=BB6x", setup[at : at + 8 * formats]))
    at += 8 * formats
    found = set()
    for _ in range(screens):
        at += 40
        for _ in range(setup[at - 1]):
            depth, count = struct.unpack_from("=BxH", setup, at)
            visuals = struct.iter_unpack("=IB3x3I4x", setup[at + 8 : at + 8 + 24 * count])
            at += 8 + 24 * count
            if bits_per_pixel.get(depth) == 32 and not big_endian:
                found |= {
                    visual
                    for visual, kind, *masks in visuals
                    if kind in _COLOUR_CLASSES and tuple(masks) == _BGRA_MASKS
                }
    return found


def _gone(id: int) -> Status:
    return Status(vk.ERROR_SURFACE_LOST_KHR, f"the X window {id:#x} is gone.")


def say_gone(owner: object, command: str, id: int) -> None:
    report(_gone(id), command)


class Geometry(NamedTuple):
    depth: int
    width: int
    height: int


class Window(NamedTuple):
    connection: int
    id: int

    def _ask(self, request: str, layout: str) -> tuple[int, ...]:
        error = c_void_p()
        cookie = _function(request)(self.connection, self.id)
        reply = _function(f"{request}_reply")(self.connection, cookie, ctypes.byref(error))
        _free()(error)
        if not reply:
            raise _gone(self.id)
        fields = struct.unpack(layout, ctypes.string_at(reply, struct.calcsize(layout)))
        _free()(reply)
        return fields

    def geometry(self) -> Geometry:
        return Geometry(*self._ask("get_geometry", "=xB14x2H"))

    def is_usable(self) -> bool:
        return self._ask("get_window_attributes", "=8xI")[0] in usable_visuals(self.connection)

    def record(self) -> NDArray[Any]:
        library = _library("libxcb.so.1", "libxcb1")
        functions = (address_of(library[f"xcb_{name}"]) for name in _IN_FRAMES)
        return np.array((self.connection, *functions, self.id, self.geometry().depth), WINDOW)


def size(system: System, window: Record) -> tuple[Value, Value, Value]:
    """In native code: whether a WINDOW exists, its width and its height. The reply also shows that
    the server has dealt with every earlier request."""
    error, words = stack(8), Var(0)
    error.store(wide(0))
    cookie = call(window.get_geometry, window.connection, window.id, returns=I32)
    reply = Pointer(call(window.get_geometry_reply, window.connection, cookie, error, returns=PTR))
    with when(~reply.is_null):
        words.value = (reply + 16).load(I32)
    for each in (reply, error.load_pointer()):
        system.free(each)
    return ~reply.is_null, words.value & 0xFFFF, words.value >> 16 & 0xFFFF


def put(system: System, window: Record, bgra: Pointer, width: Value, height: Value) -> None:
    """In native code, and in bands that each fit in a request."""

    def tell(request: Pointer, *arguments: Value | Pointer | int) -> None:
        cookie = call(request, window.connection, *arguments, returns=I32)
        call(window.discard_reply, window.connection, cookie)

    words = call(window.get_maximum_request_length, window.connection, returns=I32)
    rows = maximum(divide(words - _PUT_IMAGE_HEADER // 4, width), 1)
    context = call(window.generate_id, window.connection, returns=I32)
    tell(window.create_gc_checked, context, window.id, 0, wide(0))
    with counting(0, height, rows) as top:
        band = minimum(rows, height - top)
        place, pixels = (window.id, context, width, band, 0, top), bgra + 4 * width * top
        tell(window.put_image_checked, _Z_PIXMAP, *place, 0, window.depth, 4 * width * band, pixels)
    tell(window.free_gc_checked, context)
    size(system, window)
