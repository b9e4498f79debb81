"""Texels to and from RGBA arrays, in numpy.

Only correctly rounded operations and tables are used, so every machine gives the same bytes.
A format with depth and stencil stands for its depth plane.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kazanpy.errors import UnsupportedError, UsageError
from kazanpy.texel.encoding.formats import Channel, Format, Numeric

Array: TypeAlias = NDArray[Any]


def _srgb_to_linear(encoded: float) -> float:
    return encoded / 12.92 if encoded <= 0.04045 else float(((encoded + 0.055) / 1.055) ** 2.4)


@cache
def srgb_table() -> NDArray[np.float32]:
    """The linear value of each sRGB byte. Rounding to 32 bits hides differences between libms."""
    return np.array([_srgb_to_linear(byte / 255) for byte in range(256)], np.float32)


@cache
def srgb_thresholds() -> NDArray[np.float32]:
    return np.array([_srgb_to_linear((byte + 0.5) / 255) for byte in range(255)], np.float32)


def storage(format: Format) -> tuple[np.dtype[Any], int]:
    """The natural dtype of a texel, and how many of it make one. Packed texels are one word."""
    format = format.planes[0]
    if format.is_compressed:
        return np.dtype(np.uint8), format.size
    if "PACK" in format.name and any(channel.bits != 8 for channel in format.channels):
        return np.dtype(f"<u{format.size}"), 1
    kind = "f" if format.numeric is Numeric.SFLOAT else "i" if format.numeric.is_signed else "u"
    return np.dtype(f"<{kind}{format.channels[0].bits // 8}"), len(format.channels)


def value_type(format: Format) -> np.dtype[Any]:
    """The dtype of decoded values."""
    kind = {Numeric.UINT: "u", Numeric.SINT: "i"}.get(format.numeric, "f")
    return np.dtype(f"{kind}{8 if format.channels[0].bits == 64 else 4}")


def _largest(bits: int, signed: bool) -> int:
    return (1 << bits - signed) - 1


def _clamp(values: Array, low: float, high: float) -> Array:
    clamped: Array = np.fmin(np.fmax(values, low), high).astype(np.float64)
    return np.where(np.isnan(values), 0.0, clamped) if low else clamped


def _encode_integer(values: Array, bits: int, signed: bool) -> Array:
    high = _largest(bits, signed)
    low = -high - 1 if signed else 0
    if values.dtype.kind == "f":
        # 2^64 - 1 is not a float64; the float below 2^64 is.
        top = min(float(high), float(np.nextafter(float(high + 1), 0.0)))
        values = np.rint(_clamp(values.astype(np.float64), low, top))
    else:
        info = np.iinfo(values.dtype)
        values = np.clip(values, max(low, info.min), min(high, info.max))
    return values.astype(np.int64 if signed else np.uint64)


def _encode_small_float(values: Array, bits: int) -> Array:
    """Five exponent bits and no sign. Finite values stay finite."""
    mantissa = bits - 5
    infinity = 31 << mantissa
    finite = _clamp(values, 0.0, 65536.0)
    exponent = np.frexp(np.maximum(finite, 2.0**-14))[1] - 1
    code = np.rint(np.ldexp(finite, mantissa - exponent)) + ((exponent + 14) << mantissa)
    code = np.where(values == np.inf, infinity, np.minimum(code, infinity - 1))
    return np.where(np.isnan(values), infinity | 1 << mantissa - 1, code)


def _decode_small_float(code: Array, bits: int) -> Array:
    return (code.astype(np.uint16) << 15 - bits).view(np.float16)


def _encode_shared_exponent(rgb: Array) -> Array:
    """The specification's "RGB to Shared Exponent Conversion", for 9 + 9 + 9 + 5 bits."""
    rgb = _clamp(rgb, 0.0, 65408.0)
    largest = rgb.max(axis=-1, keepdims=True)
    exponent = np.frexp(np.maximum(largest, 2.0**-16))[1] + 15
    exponent += np.floor(np.ldexp(largest, 24 - exponent) + 0.5) == 512
    fields = np.concatenate([np.floor(np.ldexp(rgb, 24 - exponent) + 0.5), exponent], axis=-1)
    words: Array = (fields.astype(np.int64) << [0, 9, 18, 27]).sum(axis=-1, keepdims=True)
    return words.astype("<u4")


_Conversion: TypeAlias = Callable[[Array, int], Array]

_ENCODERS: dict[Numeric, _Conversion] = {
    Numeric.UNORM: lambda x, bits: np.rint(_clamp(x, 0, 1) * _largest(bits, False)),
    Numeric.SNORM: lambda x, bits: np.rint(_clamp(x, -1, 1) * _largest(bits, True)),
    Numeric.USCALED: lambda x, bits: _encode_integer(x, bits, False),
    Numeric.SSCALED: lambda x, bits: _encode_integer(x, bits, True),
    Numeric.UINT: lambda x, bits: _encode_integer(x, bits, False),
    Numeric.SINT: lambda x, bits: _encode_integer(x, bits, True),
    Numeric.UFLOAT: _encode_small_float,
    Numeric.SFLOAT: lambda x, bits: x,
    Numeric.SRGB: lambda x, bits: np.searchsorted(srgb_thresholds(), np.fmax(x, 0), "right"),
}

_DECODERS: dict[Numeric, _Conversion] = {
    Numeric.UNORM: lambda x, bits: x / np.float32(_largest(bits, False)),
    Numeric.SNORM: lambda x, bits: np.maximum(x / np.float32(_largest(bits, True)), -1),
    Numeric.UFLOAT: _decode_small_float,
    Numeric.SRGB: lambda x, bits: srgb_table()[x],
}


def _is_packed(format: Format) -> bool:
    return storage(format)[0].itemsize * 8 != format.channels[0].bits


def _field(format: Format, stored: Array, channel: Channel) -> Array:
    if not _is_packed(format):
        return stored[..., channel.offset // channel.bits]
    field: Array = (stored[..., 0] >> channel.offset & _largest(channel.bits, False)).astype("i4")
    sign = format.numeric.is_signed << channel.bits - 1
    return (field ^ sign) - sign


def decode(format: Format, data: NDArray[np.uint8]) -> Array:
    """(..., texel size) bytes -> (..., 4) RGBA of `value_type`. Absent channels are 0, 0, 0, 1.

    Compressed data is (..., rows, columns, block size), and gives every texel of those blocks.
    """
    if format.is_compressed:
        from kazanpy.texel.encoding.blocks import decompress

        format, data = format.decoded, decompress(format, data)
    format = format.planes[0]
    stored = np.ascontiguousarray(data).view(storage(format)[0])
    rgba = np.zeros((*data.shape[:-1], 4), value_type(format))
    rgba[..., 3] = 1
    shared = format.channel("E")
    with np.errstate(invalid="ignore"):  # widening a signalling NaN
        for index, channel in format.components.items():
            field = _field(format, stored, channel)
            if shared:
                field = np.ldexp(field, _field(format, stored, shared) - 24)
            elif decoder := _DECODERS.get(format.numeric_of(channel)):
                field = decoder(field, channel.bits)
            rgba[..., index] = field
    return rgba


def _as_rgba(format: Format, values: ArrayLike) -> Array:
    try:
        given = np.asarray(values)
    except ValueError as error:
        raise UsageError(f"values for {format} must form an array of numbers: {error}") from None
    if given.dtype.kind not in "biuf" or given.ndim == 0 or not 1 <= given.shape[-1] <= 4:
        raise UsageError(
            f"values for {format} must be numbers with 1 to 4 channels in the last axis, "
            f"not {given.dtype} of shape {given.shape}."
        )
    if not format.is_integer or given.dtype.kind == "b":
        given = given.astype(value_type(format), copy=False)  # as a shader would hold them
    if given.shape[-1] == 4:
        return given
    rgba = np.zeros((*given.shape[:-1], 4), given.dtype)
    rgba[..., 3] = 1
    rgba[..., : given.shape[-1]] = given
    return rgba


@np.errstate(over="ignore", invalid="ignore")  # too large for a float means infinity
def encode(format: Format, values: ArrayLike) -> NDArray[np.uint8]:
    """(..., 1 to 4) RGBA -> (..., texel size) bytes, clamped and rounded to nearest."""
    format = format.planes[0]
    if format.is_compressed:
        raise UnsupportedError(
            f"kazanpy decodes {format} but does not compress to it. "
            "Store blocks that an encoder made, or use a plain format."
        )
    rgba = _as_rgba(format, values)
    if format.channel("E"):
        return _encode_shared_exponent(rgba[..., :3]).view(np.uint8)
    dtype, count = storage(format)
    stored = np.zeros((*rgba.shape[:-1], count), dtype)
    for index, channel in format.components.items():
        field = _ENCODERS[format.numeric_of(channel)](rgba[..., index], channel.bits)
        if _is_packed(format):
            bits = np.asarray(field, np.int64) & _largest(channel.bits, False)
            stored[..., 0] |= (bits << channel.offset).astype(dtype)
        else:
            stored[..., channel.offset // channel.bits] = field
    return stored.view(np.uint8)
