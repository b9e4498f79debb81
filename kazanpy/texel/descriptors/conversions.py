"""Sampler Y'CbCr conversions. Enums have Vulkan's names and numbers."""

from enum import IntEnum
from itertools import product
from typing import NamedTuple

from kazanpy.texel.descriptors.state import Filter


class Model(IntEnum):
    RGB_IDENTITY = 0
    YCBCR_IDENTITY = 1
    YCBCR_709 = 2
    YCBCR_601 = 3
    YCBCR_2020 = 4


class Range(IntEnum):
    ITU_FULL = 0
    ITU_NARROW = 1


class ChromaLocation(IntEnum):
    COSITED_EVEN = 0
    MIDPOINT = 1


class Conversion(NamedTuple):
    """A view and its sampler must have the same one, so only the view's state holds it. The
    conversion's swizzle takes the place of the view's."""

    model: Model = Model.RGB_IDENTITY
    range: Range = Range.ITU_FULL
    x_chroma_offset: ChromaLocation = ChromaLocation.MIDPOINT
    y_chroma_offset: ChromaLocation = ChromaLocation.MIDPOINT
    chroma_filter: Filter = Filter.NEAREST


CONVERSIONS = list(
    map(Conversion._make, product(Model, Range, ChromaLocation, ChromaLocation, Filter))
)
