"""Transfer commands: plain data, with Vulkan's semantics. Offsets and extents are (x, y, z).

`encoding` writes them to a stream. Their handlers are in `copies` and `blits`, which check all
numbers natively with `checks` and `regions`. The bytes are then moved by `moves`, or filtered by
`taps` and `kernel`, on as many threads as `sharing` finds worth it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from kazanpy.device.resources import Buffer, Image
from kazanpy.device.resources.layout import Aspect as Aspect
from kazanpy.raster.state.pipeline import ResolveMode
from kazanpy.texel.descriptors.state import Filter

Triple: TypeAlias = tuple[int, int, int]


class Subresource(NamedTuple):
    """Some layers of one mip level. None means all that remain, or all that the format has."""

    level: int = 0
    base_layer: int = 0
    layers: int | None = None
    aspects: Aspect | None = None


class SubresourceRange(NamedTuple):
    """Some layers of some mip levels. None means what it does in a Subresource."""

    base_level: int = 0
    levels: int | None = None
    base_layer: int = 0
    layers: int | None = None
    aspects: Aspect | None = None


class BufferCopy(NamedTuple):
    source_offset: int = 0
    target_offset: int = 0
    size: int | None = None
    """None means the rest of the source."""


class BufferImageCopy(NamedTuple):
    buffer_offset: int = 0
    row_length: int = 0
    """Texels from one row of the buffer to the next. 0 means no gaps."""
    image_height: int = 0
    """Rows of texels from one layer or slice to the next. 0 means no gaps."""
    subresource: Subresource = Subresource()
    offset: Triple = (0, 0, 0)
    extent: Triple | None = None
    """None means the rest of the level."""


class ImageCopy(NamedTuple):
    source: Subresource = Subresource()
    source_offset: Triple = (0, 0, 0)
    target: Subresource = Subresource()
    target_offset: Triple = (0, 0, 0)
    extent: Triple | None = None
    """In the source's texels. None means the rest of its level."""


class ImageBlit(NamedTuple):
    """Bounds are two opposite corners, and swapping them flips. None means the whole level."""

    source: Subresource = Subresource()
    source_bounds: tuple[Triple, Triple] | None = None
    target: Subresource = Subresource()
    target_bounds: tuple[Triple, Triple] | None = None


@dataclass(frozen=True, kw_only=True)
class CopyBuffer:
    source: Buffer
    target: Buffer
    regions: Sequence[BufferCopy] = (BufferCopy(),)


@dataclass(frozen=True, kw_only=True)
class FillBuffer:
    buffer: Buffer
    word: int = 0
    offset: int = 0
    size: int | None = None
    """None means all the whole words that remain."""


@dataclass(frozen=True, kw_only=True)
class UpdateBuffer:
    buffer: Buffer
    data: bytes
    offset: int = 0


@dataclass(frozen=True, kw_only=True)
class CopyBufferToImage:
    buffer: Buffer
    image: Image
    regions: Sequence[BufferImageCopy] = (BufferImageCopy(),)


@dataclass(frozen=True, kw_only=True)
class CopyImageToBuffer:
    image: Image
    buffer: Buffer
    regions: Sequence[BufferImageCopy] = (BufferImageCopy(),)


@dataclass(frozen=True, kw_only=True)
class CopyImage:
    """Moves bytes between formats whose texels or blocks have the same size."""

    source: Image
    target: Image
    regions: Sequence[ImageCopy] = (ImageCopy(),)


@dataclass(frozen=True, kw_only=True)
class BlitImage:
    source: Image
    target: Image
    regions: Sequence[ImageBlit] = (ImageBlit(),)
    filter: Filter = Filter.NEAREST


@dataclass(frozen=True, kw_only=True)
class ResolveImage:
    source: Image
    target: Image
    regions: Sequence[ImageCopy] = (ImageCopy(),)
    mode: ResolveMode | None = None
    """None averages colours, and takes sample zero of integers, depth and stencil."""


@dataclass(frozen=True, kw_only=True)
class ClearColorImage:
    image: Image
    color: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    """Linear RGBA, or integers for an integer format."""
    ranges: Sequence[SubresourceRange] = (SubresourceRange(),)


@dataclass(frozen=True, kw_only=True)
class ClearDepthStencilImage:
    image: Image
    depth: float = 1.0
    stencil: int = 0
    """Only its low eight bits count."""
    ranges: Sequence[SubresourceRange] = (SubresourceRange(),)


@dataclass(frozen=True, kw_only=True)
class GenerateMipmaps:
    """Fills each level of the range after its first with the average of the one before, in linear
    light. With an odd size too, every texel counts equally. Integers are picked, not averaged."""

    image: Image
    range: SubresourceRange = field(default=SubresourceRange())


Transfer: TypeAlias = (
    CopyBuffer
    | FillBuffer
    | UpdateBuffer
    | CopyBufferToImage
    | CopyImageToBuffer
    | CopyImage
    | BlitImage
    | ResolveImage
    | ClearColorImage
    | ClearDepthStencilImage
    | GenerateMipmaps
)
