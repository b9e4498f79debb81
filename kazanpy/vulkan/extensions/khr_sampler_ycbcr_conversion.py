"""Sampling video formats as RGB. A view holds its conversion, so one descriptor is enough."""

from kazanpy.texel.descriptors.conversions import ChromaLocation, Conversion, Model, Range
from kazanpy.texel.descriptors.state import Filter
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.handles import Wrapper
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.views import swizzle_of

FEATURES = ["samplerYcbcrConversion"]


@command
def create_sampler_ycbcr_conversion(device: Device, info: Struct) -> Wrapper:
    model = Model(info.ycbcr_model)
    range = Range.ITU_FULL if model is Model.RGB_IDENTITY else Range(info.ycbcr_range)
    offsets = ChromaLocation(info.x_chroma_offset), ChromaLocation(info.y_chroma_offset)
    conversion = Conversion(model, range, *offsets, Filter(info.chroma_filter))
    return Wrapper((conversion, swizzle_of(info)))
