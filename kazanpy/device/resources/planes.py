"""Y'CbCr images. Each plane is an image of its own, so it can have memory of its own too."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.resources.images import Image, ImageView, without_identity
from kazanpy.device.resources.layout import aspects_of
from kazanpy.device.resources.tables import VIEWS, Indexed
from kazanpy.texel.descriptors.conversions import Conversion
from kazanpy.texel.descriptors.state import Swizzle
from kazanpy.texel.descriptors.views import IMAGE, VIEW_WORDS
from kazanpy.texel.encoding.formats import FORMATS, Format

_PAIRS = {4: FORMATS["R32_UINT"], 8: FORMATS["R32G32_UINT"]}
"""By size, formats that have a texel for each packed pair."""


def _sharing(format: Format, plane: int) -> tuple[int, int]:
    """The image's texels across and down for each of a plane's."""
    return format.chroma if plane and format.chroma else (1, 1)


def plane_shapes(format: Format, extent: Sequence[int]) -> list[tuple[Format, Sequence[int]]]:
    """The format and the extent of each image that makes up one of any format."""
    shapes: list[tuple[Format, Sequence[int]]] = []
    for index, plane in enumerate(format.color_planes or [format]):
        across, down = _sharing(format, index)
        shapes.append((plane, (-(-extent[0] // across), -(-extent[1] // down), extent[2])))
    return shapes


def joined_record(format: Format, planes: Sequence[Image]) -> NDArray[Any]:
    """The LAYOUT of the image that those make up."""
    joined = planes[0].record
    joined["format"], joined["aspects"] = format.number, aspects_of(format)
    for index, plane in enumerate(planes[1:], 1):
        own = plane.record
        own["formats"]["halved"] = [each - 1 for each in _sharing(format, index)]
        own["places"]["offset"] += plane.memory.address - planes[0].memory.address
        joined["formats"][index], joined["places"][index] = own["formats"][0], own["places"][0]
    return joined


class ConvertedView(Indexed):
    """What a shader samples through a Y'CbCr conversion."""

    _table = VIEWS

    def __init__(
        self,
        format: Format,
        planes: Sequence[ImageView],
        conversion: Conversion,
        swizzle: Sequence[Swizzle],
    ) -> None:
        super().__init__()
        self._planes = planes
        self.state = replace(
            planes[0].state,
            format=format,
            conversion=conversion,
            swizzle=without_identity(*swizzle),
        )
        entries = [plane.entry for plane in planes]
        if format.block != (1, 1):
            (both,) = planes
            shape = both.base_level, 1, both.base_layer, both.layers
            entries.append(both.image.view(_PAIRS[format.size], *shape).entry)
        self._records = np.frombuffer(bytearray(b"".join(entries)), IMAGE)
        self._records["state"], self._records["texel_size"] = VIEW_WORDS.word(self.state), 0
        for index in range(1, len(entries)):
            self._records["next_plane"][index - 1] = self._records[index:].ctypes.data

    @property
    def entry(self) -> bytes:
        return self._records[:1].tobytes()
