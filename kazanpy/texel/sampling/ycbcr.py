"""Sampling through a Y'CbCr conversion, with Vulkan's implicit chroma reconstruction.

Each plane is sampled as an image of its own. Green holds luma, and red and blue hold chroma.
"""

from collections.abc import Sequence
from dataclasses import replace

from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.memory import Record
from kazanpy.jit.language.ops import fma, to_float
from kazanpy.texel.access.fetch import swizzled
from kazanpy.texel.access.lookup import Lookup
from kazanpy.texel.descriptors.conversions import ChromaLocation, Conversion, Model, Range
from kazanpy.texel.descriptors.samplers import BoundSampler
from kazanpy.texel.descriptors.state import AddressMode, Filter
from kazanpy.texel.descriptors.views import IMAGE, ViewState
from kazanpy.texel.encoding.codec import with_defaults
from kazanpy.texel.encoding.formats import Channel, Format
from kazanpy.texel.sampling.sample import sample

_LUMA_WEIGHTS = {  # of red and of blue
    Model.YCBCR_709: (0.2126, 0.0722),
    Model.YCBCR_601: (0.299, 0.114),
    Model.YCBCR_2020: (0.2627, 0.0593),
}


def _plain(format: Format, size: int, channels: Sequence[Channel]) -> Format:
    return Format(format.name, format.number, size, format.numeric, tuple(channels))


def _sampled_planes(format: Format) -> list[Format]:
    """With the channels that they stand for. Packed pairs of texels are sampled as two planes on
    the same bytes: one with a texel for each luma, and one with a texel for each pair."""
    if format.block != (1, 1):
        luma = [each for each in format.channels if each.name == "G"]
        chroma = [each for each in format.channels if each.name != "G"]
        return [_plain(format, format.size // 2, luma[:1]), _plain(format, format.size, chroma)]
    names, planes = (each.name for each in format.channels), []
    for plane in format.planes:
        channels = [each._replace(name=next(names)) for each in plane.channels]
        planes.append(_plain(format, plane.size, channels))
    return planes


def _at_chroma(image: Record, format: Format, conversion: Conversion, lookup: Lookup) -> Lookup:
    """Chroma that is sited on the even texels lies half a texel before the middle of its own."""
    coordinates = list(lookup.coordinates)
    locations = conversion.x_chroma_offset, conversion.y_chroma_offset
    axes = zip(
        coordinates, (image.width, image.height), format.chroma or (), locations, strict=False
    )
    for axis, (coordinate, size, sharing, location) in enumerate(axes):
        if sharing > 1 and location is ChromaLocation.COSITED_EVEN:
            coordinates[axis] = coordinate + 0.5 / to_float(size)
    return replace(lookup, coordinates=coordinates)


def _expanded(range: Range, bits: int, red: Value, luma: Value, blue: Value) -> list[Value]:
    largest, step = (1 << bits) - 1, 2.0 ** (bits - 8)
    if range is Range.ITU_FULL:
        return [red - 128 * step / largest, luma, blue - 128 * step / largest]
    red, blue = (fma(each, largest / (224 * step), -128 / 224) for each in (red, blue))
    return [red, fma(luma, largest / (219 * step), -16 / 219), blue]


def _converted(conversion: Conversion, bits: int, stored: Sequence[Value]) -> list[Value]:
    if conversion.model is Model.RGB_IDENTITY:
        return list(stored)
    red, luma, blue = _expanded(conversion.range, bits, *stored)
    if conversion.model is Model.YCBCR_IDENTITY:
        return [red, luma, blue]
    of_red, of_blue = _LUMA_WEIGHTS[conversion.model]
    to_red, to_blue, of_green = 2 - 2 * of_red, 2 - 2 * of_blue, 1 - of_red - of_blue
    green = fma(red, -of_red * to_red / of_green, fma(blue, -of_blue * to_blue / of_green, luma))
    return [fma(red, to_red, luma), green, fma(blue, to_blue, luma)]


def sample_converted(
    image: Record, view: ViewState, sampler: BoundSampler, lookup: Lookup
) -> list[Value]:
    format, conversion = view.format, view.conversion
    assert conversion
    lookup = replace(lookup, reference=None)
    state = sampler.state._replace(address_modes=(AddressMode.CLAMP_TO_EDGE,) * 3)
    record = image
    components: dict[int, Value] = {}
    for index, plane in enumerate(_sampled_planes(format)):
        if index == 1 and format.chroma != (1, 1):
            filter = conversion.chroma_filter
            state = state._replace(mag_filter=filter, min_filter=filter)
            if filter is Filter.LINEAR:
                lookup = _at_chroma(image, format, conversion, lookup)
        record = Record(record.next_plane, IMAGE) if index else image
        plain = ViewState(plane, view.type, view.mipmapped)
        rgba = sample(record, plain, BoundSampler(sampler.record, state), lookup)
        components |= {component: rgba[component] for component in plane.components}
    *stored, alpha = swizzled(view, with_defaults(format, components))
    return [*_converted(conversion, format.channels[0].bits, stored), alpha]
