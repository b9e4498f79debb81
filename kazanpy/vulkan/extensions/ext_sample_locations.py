"""Samples at any sixteenths of a pixel, the same in every pixel. Each pattern gets its own code."""

from kazanpy.device.physical.limits import SAMPLE_COUNTS
from kazanpy.jit.graph.kinds import I8
from kazanpy.jit.language.control import counting
from kazanpy.jit.language.ops import clamp, minimum_unsigned, resize, to_int_unchecked
from kazanpy.raster.state.records import MAX_SAMPLES
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.recording.recorders import set_row

_COUNTS = SAMPLE_COUNTS[1:]
PROPERTIES = {
    "sampleLocationSampleCounts": sum(_COUNTS),
    "maxSampleLocationGridSize": {"width": 1, "height": 1},
    "sampleLocationCoordinateRange": [0.0, 15 / 16],
    "sampleLocationSubPixelBits": 4,
    "variableSampleLocations": True,
}


@command
def get_physical_device_multisample_properties_ext(
    physical: object, samples: int, out: Struct
) -> None:
    size = int(samples in _COUNTS)
    out.max_sample_location_grid_size.fill({"width": size, "height": size})


@native
def cmd_set_sample_locations_ext(call: Call, info: Data) -> None:
    own = set_row(call, "sample_locations")
    with counting(0, minimum_unsigned(info.sample_locations_count, MAX_SAMPLES)) as i:
        given = info.sample_locations[i]
        for axis, value in enumerate((given.x, given.y)):
            own[2 * i + axis] = resize(to_int_unchecked(clamp(value * 16.0 + 0.5, 0.0, 15.0)), I8)
