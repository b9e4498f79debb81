"""Buffers and images: views on bytes that someone else may own."""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kazanpy.device import limits
from kazanpy.device.addresses import new_address
from kazanpy.device.mipmaps import downsample
from kazanpy.errors import LimitError, UsageError
from kazanpy.shader.bindings import LARGEST_RANGE
from kazanpy.texel import host
from kazanpy.texel.descriptor import IMAGE, OVERREAD, ViewState, ViewType
from kazanpy.texel.formats import Format, find_format
from kazanpy.texel.state import NO_SWIZZLE, Swizzle

ALIGNMENT = 64
"""Of memory that kazanpy allocates, and of each plane within an image's memory."""

_LAYER_COUNTS: dict[ViewType | None, int] = {ViewType.D1: 1, ViewType.D2: 1, ViewType.CUBE: 6}


def _checked(
    what: str, value: int, low: int, high: int, too_high: type[Exception] = UsageError
) -> int:
    try:
        value = operator.index(value)
    except TypeError:
        raise UsageError(f"{what} must be a whole number, not {value!r}.") from None
    if not low <= value <= high:
        error = UsageError if value < low else too_high
        raise error(f"{what} is {value}, but must be from {low} to {high}.")
    return value


def _allocate(size: int) -> NDArray[np.uint8]:
    try:
        block = np.zeros(size + ALIGNMENT, np.uint8)
    except MemoryError:
        raise LimitError(f"{size:,} bytes of memory are not free. Use a smaller size.") from None
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size]


def _bytes_of(source: Any) -> NDArray[np.uint8]:
    try:
        array = source if isinstance(source, np.ndarray) else np.asarray(memoryview(source))
    except TypeError:
        raise UsageError(
            f"a Buffer takes a size in bytes, a numpy array or bytes, not {type(source).__name__}."
        ) from None
    if array.dtype.hasobject:
        raise UsageError("a Buffer cannot hold Python objects. Give the array a numeric dtype.")
    if not array.flags.c_contiguous:
        raise UsageError(
            "a Buffer shares its array's memory, which must be contiguous. "
            "Pass np.ascontiguousarray(array)."
        )
    _checked("a buffer's size", array.nbytes, 0, limits.MAX_BUFFER_SIZE, LimitError)
    data = np.asarray(array).reshape(-1).view(np.uint8)
    return data if data.flags.writeable else data.copy()


class Buffer:
    """Contiguous bytes: new zeros of a given size, or an array's own memory.

    Read-only memory is copied, since shaders may write to a buffer.
    """

    __slots__ = ("__weakref__", "_device_address", "address", "data", "size")

    def __init__(self, source: int | NDArray[Any] | bytes | bytearray | memoryview) -> None:
        if isinstance(source, int | np.integer):
            size = _checked("a buffer's size", int(source), 0, limits.MAX_BUFFER_SIZE, LimitError)
            self.data = _allocate(size)
        else:
            self.data = _bytes_of(source)
        self.address: int = self.data.ctypes.data
        self.size: int = self.data.size
        self._device_address = 0

    def __repr__(self) -> str:
        return f"<Buffer of {self.size} bytes>"

    @property
    def device_address(self) -> int:
        """What shaders know these bytes by, for as long as this object lives."""
        if not self._device_address:
            self._device_address = new_address(self, self.address, self.size)
        return self._device_address

    def __reduce__(self) -> tuple[type["Buffer"], tuple[NDArray[np.uint8]]]:
        return Buffer, (self.data,)  # a copy has an address of its own

    def slice(self, offset: int, size: int | None = None) -> "Buffer":
        """A buffer on `size` of the same bytes, or on all that follow `offset`."""
        offset = _checked("the offset of a buffer slice", offset, 0, self.size)
        rest = self.size - offset
        size = rest if size is None else _checked("the size of a buffer slice", size, 0, rest)
        return Buffer(self.data[offset : offset + size])


class BufferView:
    """A buffer as a row of texels: a uniform or storage texel buffer."""

    def __init__(self, buffer: Buffer, format: Format | str) -> None:
        if not isinstance(buffer, Buffer):
            raise UsageError(f"a BufferView takes a Buffer, not {type(buffer).__name__}.")
        self.buffer, self.format = buffer, find_format(format)
        if self.format.has_depth or self.format.has_stencil or self.format.is_compressed:
            raise UsageError(
                f"a texel buffer cannot hold {self.format}. Use an uncompressed colour format."
            )
        self.count = min(buffer.size, LARGEST_RANGE) // self.format.size
        """Of whole texels."""
        self.state = ViewState(self.format, ViewType.D1, padded=False)

    def __repr__(self) -> str:
        return f"<BufferView of {self.count} {self.format}>"

    @cached_property
    def descriptor(self) -> bytes:
        """An IMAGE record. It holds a raw address, so keep the view while native code runs."""
        record = np.zeros((), IMAGE)
        record["address"], record["size"] = self.buffer.address, self.count * self.format.size
        record["width"] = self.count
        for name in ("height", "depth", "layers", "levels", "samples"):
            record[name] = 1
        return record.tobytes()


class Level(NamedTuple):
    """Where one mip level of one aspect lies: 2D planes, by layer or slice and then by sample."""

    offset: int
    width: int
    height: int
    depth: int
    plane_pitch: int


class Surface(NamedTuple):
    """A level of a view, for rendering. Pitches and sizes are in bytes."""

    address: int
    row_pitch: int
    layer_pitch: int
    sample_pitch: int
    texel_size: int


def full_level_count(width: int, height: int = 1, depth: int = 1) -> int:
    """The number of mip levels down to one texel."""
    return int(max(width, height, depth)).bit_length()


class ImageLayout:
    """The checked shape of an image and the place of its texels, without any memory."""

    def __init__(
        self,
        format: Format | str,
        width: int,
        height: int = 1,
        depth: int = 1,
        *,
        levels: int = 1,
        layers: int = 1,
        samples: int = 1,
    ) -> None:
        self.format = find_format(format)
        self.depth = _checked("an image's depth", depth, 1, limits.MAX_IMAGE_SIZE_3D, LimitError)
        largest = limits.MAX_IMAGE_SIZE if depth == 1 else limits.MAX_IMAGE_SIZE_3D
        self.width = _checked("an image's width", width, 1, largest, LimitError)
        self.height = _checked("an image's height", height, 1, largest, LimitError)
        self.layers = _checked(
            "an image's `layers`", layers, 1, limits.MAX_IMAGE_LAYERS, LimitError
        )
        most = full_level_count(width, height, depth)
        self.levels = _checked(f"`levels` of a {width}x{height} image", levels, 1, most)
        if samples not in limits.SAMPLE_COUNTS:
            raise UsageError(f"`samples` is {samples!r}; use one of {limits.SAMPLE_COUNTS}.")
        self.samples = int(samples)
        if depth > 1 and (layers > 1 or samples > 1):
            raise UsageError("a 3D image has one layer and one sample. Use depth=1 for an array.")
        if samples > 1 and levels > 1:
            raise UsageError("a multisampled image has no mipmaps. Use levels=1.")
        if samples > 1 and self.format.is_compressed:
            raise UsageError(f"{self.format} cannot be multisampled. Use a plain format.")

        self.aspects: list[list[Level]] = []
        """The levels of each of `format.planes`."""
        end = 0
        for plane in self.format.planes:
            self.aspects.append([])
            for level in range(self.levels):
                x, y, z = (max(size >> level, 1) for size in (self.width, self.height, self.depth))
                columns, rows = plane.blocks(x, y)
                pitch = -(-columns * rows * plane.size // ALIGNMENT) * ALIGNMENT
                self.aspects[-1].append(Level(end, x, y, z, pitch))
                end += pitch * z * self.layers * self.samples
        if end > limits.MAX_IMAGE_BYTES:
            raise LimitError(
                f"a {width}x{height} {self.format} image with these levels, layers and samples "
                f"takes {end:,} bytes; the limit is {limits.MAX_IMAGE_BYTES:,}. "
                "Use a smaller size or format."
            )
        self.memory_size = end + OVERREAD


class Image(ImageLayout):
    """Texels in linear rows, in new zeroed memory or in `memory`."""

    def __init__(
        self,
        format: Format | str,
        width: int,
        height: int = 1,
        depth: int = 1,
        *,
        levels: int = 1,
        layers: int = 1,
        samples: int = 1,
        memory: Buffer | None = None,
    ) -> None:
        super().__init__(
            format, width, height, depth, levels=levels, layers=layers, samples=samples
        )
        self.memory = Buffer(self.memory_size) if memory is None else memory
        if self.memory.size < self.memory_size:
            raise UsageError(
                f"{self!r} needs {self.memory_size} bytes of memory, padding included, "
                f"but its buffer has {self.memory.size}."
            )

    def __repr__(self) -> str:
        depth = f"x{self.depth}" if self.depth > 1 else ""
        return f"<Image {self.width}x{self.height}{depth} {self.format}>"

    def _planes(self, level: int, layer: int, aspect: int = 0) -> NDArray[np.uint8]:
        """(slices or samples, height, width, texel size) bytes; or rows of compressed blocks."""
        place = self.aspects[aspect][_checked("the mip level", level, 0, self.levels - 1)]
        layer = _checked("the layer", layer, 0, self.layers - 1)
        size, count = self.format.planes[aspect].size, place.depth * self.samples
        columns, rows = self.format.blocks(place.width, place.height)
        return np.ndarray(
            (count, rows, columns, size),
            np.uint8,
            self.memory.data,
            place.offset + layer * count * place.plane_pitch,
            (place.plane_pitch, columns * size, size, 1),
        )

    def _bytes(self, level: int, layer: int, aspect: int = 0) -> NDArray[np.uint8]:
        planes = self._planes(level, layer, aspect)
        return planes if self.depth * self.samples > 1 else planes[0]

    def texels(self, level: int = 0, layer: int = 0, *, stencil: bool = False) -> NDArray[Any]:
        """A writable view of the stored values, (height, width, channels) in memory order.

        Packed and one-channel formats have no last axis. Slices or samples add a first axis.
        A compressed format gives (rows, columns, bytes) of its blocks.
        """
        if stencil and not self.format.has_stencil:
            raise UsageError(f"{self!r} has no stencil. Use a format such as D24_UNORM_S8_UINT.")
        aspect = -1 if stencil else 0
        dtype, count = host.storage(self.format.planes[aspect])
        texels = self._bytes(level, layer, aspect).view(dtype)
        return texels if count > 1 else texels[..., 0]

    def read(self, level: int = 0, layer: int = 0) -> NDArray[Any]:
        """A copy as linear RGBA, (height, width, 4): floats, or integers for integer formats."""
        rgba = host.decode(self.format, self._bytes(level, layer))
        place = self.aspects[0][level]
        return rgba[..., : place.height, : place.width, :]  # blocks may overhang

    def write(self, values: ArrayLike, level: int = 0, layer: int = 0) -> None:
        """Store linear RGBA: one colour, (height, width, 1 to 4 channels), or (height, width)."""
        target = self._bytes(level, layer)
        if isinstance(values, np.ndarray) and values.shape == target.shape[:-1]:
            values = values[..., None]
        encoded = host.encode(self.format, values)
        try:
            target[...] = encoded
        except ValueError:
            raise UsageError(
                f"level {level} of {self!r} takes values of shape {(*target.shape[:-1], 4)}, "
                f"not {np.shape(values)}."
            ) from None

    def generate_mipmaps(self) -> None:
        """Fill each level after the first with the average of the one before, in linear light."""
        if self.format.is_compressed and self.levels > 1:
            raise UsageError(f"kazanpy cannot compress the mipmaps of {self!r}. Store each level.")
        for layer in range(self.layers):
            for level in range(1, self.levels):
                downsample(self.format, self._planes(level - 1, layer), self._planes(level, layer))

    def view(
        self,
        format: Format | str | None = None,
        base_level: int = 0,
        levels: int | None = None,
        base_layer: int = 0,
        layers: int | None = None,
        *,
        type: ViewType | None = None,
        swizzle: Sequence[Swizzle] = NO_SWIZZLE,
    ) -> "ImageView":
        """Some levels and layers, perhaps read as another format of the same size.

        Depth with stencil samples as depth; ask for S8_UINT to sample the stencil. A plain view of
        a compressed image has a texel for each block of one level. The layers of a 2D or 2D-array
        view of a 3D image are the slices of one level. Shaders see the shape that they declare.
        """
        return ImageView(self, format, base_level, levels, base_layer, layers, type, swizzle)


class ImageView:
    """What a shader samples and a pass draws to. Made by `Image.view`."""

    def __init__(
        self,
        image: Image,
        format: Format | str | None,
        base_level: int,
        levels: int | None,
        base_layer: int,
        layers: int | None,
        type: ViewType | None,
        swizzle: Sequence[Swizzle],
    ) -> None:
        self.image = image
        self.format = image.format if format is None else find_format(format)
        self.base_level = _checked("a view's `base_level`", base_level, 0, image.levels - 1)
        self._aspect = self._find_aspect()
        _, self.width, self.height, self.depth, _ = image.aspects[0][self.base_level]
        self.levels, available = image.levels - self.base_level, image.layers
        if self.format.block != image.format.block:
            self.levels = 1
            self.width, self.height = image.format.blocks(self.width, self.height)
        if image.depth > 1 and type in (ViewType.D2, ViewType.D2_ARRAY):
            self.levels, available, self.depth = 1, self.depth, 1
        self.base_layer = _checked("a view's `base_layer`", base_layer, 0, available - 1)
        self.layers = _LAYER_COUNTS.get(type) or available - self.base_layer
        if levels is not None:
            self.levels = _checked("a view's `levels`", levels, 1, self.levels)
        wanted = self.layers if layers is None else layers
        self.layers = _checked("a view's `layers`", wanted, 1, available - self.base_layer)
        self.samples = image.samples
        flat = ViewType.D2_ARRAY if self.layers > 1 else ViewType.D2
        self.type = (ViewType.D3 if image.depth > 1 else flat) if type is None else ViewType(type)
        if self.type in (ViewType.CUBE, ViewType.CUBE_ARRAY) and not self.is_cube:
            raise UsageError(f"{self!r} is not a cube map, which has six square layers a cube.")
        if len(swizzle) != 4 or not all(each in tuple(Swizzle) for each in swizzle):
            raise UsageError(f"a view's `swizzle` is four Swizzle values, not {swizzle!r}.")
        self.swizzle = tuple(Swizzle(x or y) for x, y in zip(swizzle, NO_SWIZZLE, strict=True))

    @property
    def is_cube(self) -> bool:
        """Whether it has the shape of one or more cube maps."""
        return self.width == self.height and self.layers % 6 == 0 and self.samples == 1

    def __repr__(self) -> str:
        return f"<ImageView {self.width}x{self.height} {self.format}>"

    def _find_aspect(self) -> int:
        stored = self.image.format
        if self.format in stored.planes:
            return stored.planes.index(self.format)
        alike = stored.size == self.format.size and self.format.block in (stored.block, (1, 1))
        if self.format == stored or (alike and len(stored.planes) == len(self.format.planes) == 1):
            return 0
        raise UsageError(
            f"{self.image!r} cannot be viewed as {self.format}. "
            "Use a format with texels of the same size."
        )

    def _offset(self, level: Level) -> int:
        return level.offset + self.base_layer * self.samples * level.plane_pitch

    def _surface(self, aspect: int) -> Surface:
        level = self.image.aspects[aspect][self.base_level]
        size, pitch = self.image.format.planes[aspect].size, level.plane_pitch
        address = self.image.memory.address + self._offset(level)
        columns, _ = self.image.format.blocks(level.width, level.height)
        return Surface(address, columns * size, pitch * self.samples, pitch, size)

    @cached_property
    def surface(self) -> Surface:
        """The base level's colour or depth."""
        return self._surface(self._aspect)

    @cached_property
    def stencil_surface(self) -> Surface | None:
        return self._surface(-1) if self.format.has_stencil else None

    @cached_property
    def state(self) -> ViewState:
        return ViewState(
            self.format.planes[0], self.type, self.levels > 1, self.samples > 1, True, self.swizzle
        )

    @cached_property
    def descriptor(self) -> bytes:
        """An IMAGE record. It holds a raw address, so keep the view while native code runs."""
        record = np.zeros((), IMAGE)
        record["address"] = self.image.memory.address
        record["size"] = min(self.image.memory_size, LARGEST_RANGE)
        for name in ("width", "height", "depth", "layers", "levels", "samples"):
            record[name] = getattr(self, name)
        levels = self.image.aspects[self._aspect][self.base_level :][: self.levels]
        record["level_offset"][: self.levels] = [self._offset(level) for level in levels]
        # A pitch of 2^31 belongs to a lone plane, and is only ever multiplied by zero.
        record["plane_pitch"][: self.levels] = [level.plane_pitch % 2**31 for level in levels]
        return record.tobytes()
