"""Sampler and image view state. Enums have Vulkan's names and numbers."""

from dataclasses import dataclass
from enum import IntEnum


class CompareOp(IntEnum):
    NEVER = 0
    LESS = 1
    EQUAL = 2
    LESS_OR_EQUAL = 3
    GREATER = 4
    NOT_EQUAL = 5
    GREATER_OR_EQUAL = 6
    ALWAYS = 7


class Filter(IntEnum):
    NEAREST = 0
    LINEAR = 1


class AddressMode(IntEnum):
    REPEAT = 0
    MIRRORED_REPEAT = 1
    CLAMP_TO_EDGE = 2
    CLAMP_TO_BORDER = 3
    MIRROR_CLAMP_TO_EDGE = 4


class BorderColor(IntEnum):
    FLOAT_TRANSPARENT_BLACK = 0
    INT_TRANSPARENT_BLACK = 1
    FLOAT_OPAQUE_BLACK = 2
    INT_OPAQUE_BLACK = 3
    FLOAT_OPAQUE_WHITE = 4
    INT_OPAQUE_WHITE = 5


class ReductionMode(IntEnum):
    WEIGHTED_AVERAGE = 0
    MIN = 1
    MAX = 2


class Swizzle(IntEnum):
    """VkComponentSwizzle."""

    IDENTITY = 0
    ZERO = 1
    ONE = 2
    R = 3
    G = 4
    B = 5
    A = 6


NO_SWIZZLE = (Swizzle.R, Swizzle.G, Swizzle.B, Swizzle.A)
MAX_ANISOTROPY = 16


@dataclass(frozen=True, kw_only=True)
class Sampler:
    mag_filter: Filter = Filter.LINEAR
    min_filter: Filter = Filter.LINEAR
    mipmap_mode: Filter = Filter.LINEAR
    address_u: AddressMode = AddressMode.REPEAT
    address_v: AddressMode = AddressMode.REPEAT
    address_w: AddressMode = AddressMode.REPEAT
    border_color: BorderColor = BorderColor.FLOAT_TRANSPARENT_BLACK
    lod_bias: float = 0.0
    min_lod: float = 0.0
    max_lod: float = 1000.0
    compare: CompareOp | None = None
    unnormalized: bool = False
    """Coordinates count texels of the base level."""
    max_anisotropy: float = 1.0
    """1 turns anisotropic filtering off, and more than MAX_ANISOTROPY counts as that."""
    reduction: ReductionMode = ReductionMode.WEIGHTED_AVERAGE
    custom_border: tuple[int, ...] | None = None
    """In place of `border_color`: the four words of a clear value."""
    seamless: bool = True
    """If not, each face of a cube is filtered alone, with the address modes."""
