"""Many draws in one call. Each is recorded as a draw of its own."""

from kazanpy.device.stream.table import DRAW
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import counting, when
from kazanpy.jit.language.memory import Record
from kazanpy.jit.native.system import wide
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.objects.command_buffers import stream_of

FEATURES = ["multiDraw"]
PROPERTIES = {"maxMultiDrawCount": 1 << 16}


def _next(call: Call, infos: Data, i: Value, *shared: Value) -> tuple[Record, Data]:
    draw = stream_of(call).command(DRAW)
    draw.instance_count, draw.first_instance, stride = shared
    draw.draw_index = i
    return draw, Data(infos.pointer + wide(i) * wide(stride), infos.base)


@native
def cmd_draw_multi_ext(call: Call, count: Value, infos: Data, *shared: Value) -> None:
    with counting(0, count) as i:
        draw, info = _next(call, infos, i, *shared)
        draw.first, draw.count = info.first_vertex, info.vertex_count


@native
def cmd_draw_multi_indexed_ext(
    call: Call,
    count: Value,
    infos: Data,
    instances: Value,
    first_instance: Value,
    stride: Value,
    vertex_offset: Data,
) -> None:
    with counting(0, count) as i:
        draw, info = _next(call, infos, i, instances, first_instance, stride)
        draw.indexed, draw.first, draw.count = 1, info.first_index, info.index_count
        with when(vertex_offset.is_null):  # Otherwise the struct may end before its own.
            draw.vertex_offset = info.vertex_offset
        with when(~vertex_offset.is_null):
            draw.vertex_offset = vertex_offset[0]
