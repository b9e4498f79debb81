"""Puts pixels in X windows, through the program's own connection and its own libxcb.

Every request is a checked one, so that no error reaches the program's handler. Xlib's would exit.
"""

import ctypes
import struct
from ctypes import c_int16, c_uint8, c_uint16, c_uint32, c_void_p
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.vulkan.objects import Status
from kazanpy.vulkan.registry import vk

_COOKIE = c_uint32
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "get_setup": (c_void_p,),
    "get_maximum_request_length": (c_uint32,),
    "generate_id": (c_uint32,),
    "discard_reply": (None, _COOKIE),
    "get_geometry": (_COOKIE, c_uint32),
    "get_geometry_reply": (c_void_p, _COOKIE, c_void_p),
    "get_window_attributes": (_COOKIE, c_uint32),
    "get_window_attributes_reply": (c_void_p, _COOKIE, c_void_p),
    "create_gc_checked": (_COOKIE, c_uint32, c_uint32, c_uint32, c_void_p),
    "free_gc_checked": (_COOKIE, c_uint32),
    "put_image_checked": (
        *(_COOKIE, c_uint8, c_uint32, c_uint32, c_uint16, c_uint16, c_int16, c_int16),
        *(c_uint8, c_uint8, c_uint32, c_void_p),
    ),
}
"""Results, then the parameters that follow the connection."""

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
            raise Status(vk.ERROR_SURFACE_LOST_KHR, f"the X window {self.id:#x} is gone.")
        fields = struct.unpack(layout, ctypes.string_at(reply, struct.calcsize(layout)))
        _free()(reply)
        return fields

    def _tell(self, request: str, *arguments: int | None) -> None:
        cookie = _function(f"{request}_checked")(self.connection, *arguments)
        _function("discard_reply")(self.connection, cookie)

    def geometry(self) -> Geometry:
        """The reply also shows that the server has dealt with every earlier request."""
        return Geometry(*self._ask("get_geometry", "=xB14x2H"))

    def is_usable(self) -> bool:
        return self._ask("get_window_attributes", "=8xI")[0] in usable_visuals(self.connection)

    def put(self, bgra: NDArray[np.uint8], depth: int) -> None:
        """In bands that each fit in a request."""
        height, width, _ = bgra.shape
        room = 4 * _function("get_maximum_request_length")(self.connection) - _PUT_IMAGE_HEADER
        rows = max(room // (4 * width), 1)
        context = _function("generate_id")(self.connection)
        self._tell("create_gc", context, self.id, 0, None)
        for top in range(0, height, rows):
            band = np.ascontiguousarray(bgra[top : top + rows])
            place = self.id, context, width, len(band), 0, top
            self._tell("put_image", _Z_PIXMAP, *place, 0, depth, band.nbytes, band.ctypes.data)
        self._tell("free_gc", context)
        self.geometry()
