"""What native code knows of an image view: a run-time record, and the state it is compiled for."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import product

import numpy as np

from kazanpy.texel.descriptors.conversions import CONVERSIONS, Conversion
from kazanpy.texel.descriptors.state import NO_SWIZZLE, Swizzle
from kazanpy.texel.descriptors.words import EITHER, Words
from kazanpy.texel.encoding.formats import FORMATS_BY_NUMBER, Format

LEVEL_SLOTS = 16
"""Room for every level of the largest image, and a power of two, so that a mask bounds an index."""

OVERREAD = 256
"""Bytes past the last texel that may be read: one row of 16 texels of 16 bytes."""

IMAGE = np.dtype(
    [
        ("state", np.uint32),
        ("texel_size", np.int32),  # 0 if it is compressed
        ("address", np.uint64),
        ("width", np.int32),
        ("height", np.int32),
        ("depth", np.int32),
        ("layers", np.int32),
        ("levels", np.int32),
        ("samples", np.int32),
        ("size", np.int32),
        ("min_lod", np.float32),
        ("slices", np.int32),
        ("slices_offset", np.int32),
        ("next_plane", np.uint64),
        ("level_offset", np.int32, LEVEL_SLOTS),
        ("plane_pitch", np.int32, LEVEL_SLOTS),
    ],
    align=True,
)
"""Level 0 is the view's base level. A level's rows have no gaps, so texel (x, y) of plane p is at
address + level_offset[level] + p * plane_pitch[level] + (y * level's width + x) * texel size,
where p = (layer or slice) * samples + sample. That sum, less the address, is under 2^31, and the
texel ends within `size` bytes. A texel buffer is one row, with no OVERREAD after it.
A compressed level is rows of blocks, though its sizes still count texels.
A 3D storage image has `slices` and `slices_offset` in place of its depth and its level's offset.
With a Y'CbCr conversion this is the first plane, and `next_plane` leads to the next one's IMAGE."""


class ViewType(IntEnum):
    """VkImageViewType."""

    D1 = 0
    D2 = 1
    D3 = 2
    CUBE = 3
    D1_ARRAY = 4
    D2_ARRAY = 5
    CUBE_ARRAY = 6

    @property
    def is_cube(self) -> bool:
        return self in (ViewType.CUBE, ViewType.CUBE_ARRAY)


@dataclass(frozen=True)
class ViewState:
    """What code is specialised on. It never holds a size, so one compilation serves many images."""

    format: Format
    """Of the one plane that is sampled, unless there is a conversion."""
    type: ViewType = ViewType.D2
    mipmapped: bool = False
    multisampled: bool = False
    padded: bool = True
    """OVERREAD bytes follow the texels."""
    swizzle: tuple[Swizzle, ...] = NO_SWIZZLE
    """Four, none of them IDENTITY."""
    has_cubes: bool = False
    """Its layers could be the faces of cube maps."""
    has_min_lod: bool = False
    conversion: Conversion | None = None
    sliced: bool = False
    """It is seen as a 3D storage image."""

    @property
    def is_cube(self) -> bool:
        return self.type.is_cube


VIEW_WORDS = Words(
    ViewState,
    conversion=[None, *CONVERSIONS],
    has_min_lod=EITHER,
    format=FORMATS_BY_NUMBER.values(),
    mipmapped=EITHER,
    multisampled=EITHER,
    padded=EITHER,
    swizzle=product(list(Swizzle)[1:], repeat=4),
    has_cubes=EITHER,
)
"""They leave out `type` and `sliced`, since a shader sees what it declares."""
