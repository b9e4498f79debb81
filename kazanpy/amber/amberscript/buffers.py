"""STRUCT, BUFFER and IMAGE."""

import numpy as np

from kazanpy.amber import datatypes, images
from kazanpy.amber.amberscript.context import Context
from kazanpy.amber.datatypes import DataType, Member, Numbers, Struct
from kazanpy.amber.outcome import Place, ScriptError
from kazanpy.amber.script import Buffer
from kazanpy.amber.sources import read_bytes, read_text
from kazanpy.amber.tokens import Number, Tokens, spelling
from kazanpy.device.physical.limits import check_total
from kazanpy.texel.encoding.formats import FORMATS

_INITIALIZERS = ("DATA", "FILL", "SERIES_FROM", "FILE")
_SAMPLE_COUNTS = {str(1 << power): 1 << power for power in range(7)}
_DIMENSIONS = {"DIM_1D": 1, "DIM_2D": 2, "DIM_3D": 3}
_AXES = ("WIDTH", "HEIGHT", "DEPTH")


def _shape(context: Context, name: str) -> Numbers | Struct:
    return context.structs.get(name) or datatypes.amber_shape(name)


def struct(context: Context) -> None:
    tokens, name = context.tokens, context.new_name("structure", context.structs)
    stride = tokens.integer(1) if tokens.accept("STRIDE") else None
    members: dict[str, Member] = {}
    for _ in tokens.block("STRUCT"):
        shape = _shape(context, tokens.word("type"))
        member, options = context.new_name("member", members), {}
        # Amber reads the two strides but lays members out without them.
        while option := tokens.accept("OFFSET", "ARRAY_STRIDE", "MATRIX_STRIDE"):
            options[option] = tokens.integer()
        tokens.finish()
        members[member] = Member(shape, options.get("OFFSET"))
    if not members:
        raise ScriptError(f"structure `{name}` has no members.")
    context.structs[name] = Struct(tuple(members.values()), stride)
    datatypes.lay_out(name, context.structs[name])  # so that a fault is reported here


def data_type(context: Context) -> DataType:
    name = context.tokens.word("data type")
    std140 = context.tokens.accept_any_case("STD140", "STD430") == "STD140"
    if name not in context.structs and ("/" in name or spelling(name, FORMATS, "VK_FORMAT_")):
        return datatypes.format_type(name)
    return datatypes.lay_out(name, _shape(context, name), std140)


def _image_option(tokens: Tokens, option: str) -> int:
    if option == "SAMPLES":
        return tokens.choose("sample count", _SAMPLE_COUNTS)
    return tokens.integer(1, 32) if option == "MIP_LEVELS" else tokens.integer(1)


def buffer(context: Context) -> None:
    tokens, name = context.tokens, context.new_name("buffer", context.script.buffers)
    is_format = tokens.expect("DATA_TYPE", "FORMAT") == "FORMAT"
    context.script.buffers[name] = buffer = Buffer(name, data_type(context))
    if is_format:
        while option := tokens.accept("MIP_LEVELS", "SAMPLES", "FILE"):
            if option == "FILE":
                _load(context, buffer)
            elif option == "SAMPLES":
                buffer.samples = _image_option(tokens, option)
            else:
                buffer.levels = _image_option(tokens, option)
    elif tokens.accept("WIDTH"):
        width = tokens.integer(1)
        tokens.expect("HEIGHT")
        buffer.reshape(width, tokens.integer(1))
        _initialize_image(context, buffer)
    elif tokens.expect("SIZE", "DATA") == "SIZE":
        buffer.resize(tokens.integer())
        _initialize(context, buffer, tokens.expect(*_INITIALIZERS))
    else:
        _initialize(context, buffer, "DATA")


def image(context: Context) -> None:
    tokens, name = context.tokens, context.new_name("buffer", context.script.buffers)
    type, dimensions, options = None, 0, {}
    while tokens.peek() and tokens.peek() not in _INITIALIZERS:
        option = tokens.expect("DATA_TYPE", "FORMAT", "MIP_LEVELS", "SAMPLES", *_DIMENSIONS, *_AXES)
        if option in ("DATA_TYPE", "FORMAT"):
            type = data_type(context)
        elif option in _DIMENSIONS:
            dimensions = _DIMENSIONS[option]
        else:
            options[option] = _image_option(tokens, option)
    if type is None:
        raise ScriptError(f"image `{name}` needs a FORMAT or a DATA_TYPE.")
    if missing := [axis for axis in _AXES[: dimensions or 1] if axis not in options]:
        raise ScriptError(f"image `{name}` needs a {' and a '.join(missing)}.")
    context.script.buffers[name] = buffer = Buffer(name, type)
    buffer.levels, buffer.samples = options.get("MIP_LEVELS", 1), options.get("SAMPLES", 1)
    buffer.reshape(*(options.get(axis, 1) for axis in _AXES))
    _initialize_image(context, buffer)


def _initialize_image(context: Context, buffer: Buffer) -> None:
    count = buffer.count
    if initializer := context.tokens.accept(*_INITIALIZERS):
        _initialize(context, buffer, initializer)
    if buffer.count != count:
        raise ScriptError(f"`{buffer.name}` has {count} texels, but data for {buffer.count}.")


def _initialize(context: Context, buffer: Buffer, initializer: str) -> None:
    tokens, type = context.tokens, buffer.type
    check_total("the buffers", sum(each.data.size for each in context.script.buffers.values()))
    if initializer == "DATA":
        _store(buffer, [tokens.number() for _ in tokens.block("DATA")])
    elif initializer == "FILL":
        buffer.data.reshape(-1, type.size)[:] = type.pack([tokens.number()] * len(type.scalars))
    elif initializer == "SERIES_FROM":
        start = tokens.number()
        tokens.expect("INC_BY")
        _series(buffer, start, tokens.number())
    else:
        _load(context, buffer)


def _store(buffer: Buffer, values: list[Number]) -> None:
    if len(values) % (step := len(buffer.type.scalars)):
        raise ScriptError(
            f"`{buffer.name}` has {len(values)} values, but each {buffer.type.name} takes {step}."
        )
    buffer.data = buffer.type.pack(values)


def _series(buffer: Buffer, start: Number, step: Number) -> None:
    if len(buffer.type.scalars) > 1:
        raise ScriptError(f"SERIES_FROM needs a scalar type, not {buffer.type.name}.")
    for column in buffer.type.columns(buffer.data, buffer.count):
        is_float = column.dtype.kind == "f"
        first, rest = datatypes.convert([start, step], np.dtype("f8") if is_float else column.dtype)
        terms = np.full(column.size, rest)
        terms[0] = first
        with np.errstate(all="ignore"):
            sums = terms.cumsum(dtype=terms.dtype)
        column[:] = datatypes.convert(sums, column.dtype) if is_float else sums


def _load(context: Context, buffer: Buffer) -> None:
    kind = context.tokens.accept_any_case("TEXT", "BINARY", "PNG")
    path = context.file(context.tokens.path())
    if kind == "TEXT":
        tokens = Tokens(read_text(path), Place())
        try:
            values = [value for _ in tokens.statements() for value in tokens.numbers()]
        except ScriptError as error:
            raise ScriptError(f"{path}:{tokens.place.line}: {error}") from None
        _store(buffer, values)
    elif kind == "BINARY":
        buffer.data = np.frombuffer(read_bytes(path), np.uint8).copy()
        buffer.resize(buffer.count)
    else:
        images.load(buffer, path)
