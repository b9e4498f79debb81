"""Vertex attributes and bindings as dynamic state. Each layout gets its own code to fetch it."""

from kazanpy.device.stream.state import ATTRIBUTE, STATE
from kazanpy.errors import LimitError
from kazanpy.jit.graph.kinds import I16, I32
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import counting, when
from kazanpy.jit.language.memory import Array
from kazanpy.jit.language.ops import below, minimum_unsigned, resize
from kazanpy.jit.language.records import offset_of
from kazanpy.raster.state.records import MAX_LOCATIONS, MAX_VERTEX_BUFFERS
from kazanpy.shader.bindings import LARGEST_RANGE
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.recording.recorders import set_state

FEATURES = ["vertexInputDynamicState"]


@native
def cmd_set_vertex_input_ext(
    call: Call, binding_count: Value, bindings: Data, attribute_count: Value, attributes: Data
) -> None:
    with counting(0, binding_count) as i:
        number, message = bindings[i].binding, "there is no vertex buffer {:u}."
        call.require(below(number, MAX_VERTEX_BUFFERS), message, number, error=LimitError)
        at = set_state(call, offset_of(STATE, "strides") + number * I32.size, I32.size)
        at.store(minimum_unsigned(bindings[i].stride, LARGEST_RANGE))
    size = STATE["attributes"].itemsize
    locations = Array(set_state(call, offset_of(STATE, "attributes"), size), ATTRIBUTE)
    locations.pointer.fill(0, size)
    with counting(0, attribute_count) as i:
        given, message = attributes[i], "there is no vertex location {:u}."
        call.require(
            below(given.location, MAX_LOCATIONS), message, given.location, error=LimitError
        )
        own = locations[given.location]
        with counting(0, binding_count) as j, when(bindings[j].binding == given.binding):
            own.format, own.offset, own.divisor = given.format, given.offset, bindings[j].divisor
            own.binding, own.rate = resize(given.binding, I16), resize(bindings[j].input_rate, I16)
