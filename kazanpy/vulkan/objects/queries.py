"""Query pools, and what a program asks of them directly."""

from kazanpy.device import queries
from kazanpy.device.resources.handles import Kind
from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.control import when
from kazanpy.jit.language.ops import select
from kazanpy.raster.state.records import Statistic
from kazanpy.vulkan.abi.entry import command
from kazanpy.vulkan.abi.handles import Object, Status
from kazanpy.vulkan.abi.native import Call, Data, native
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.link import heap
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.synchronization import wait
from kazanpy.vulkan.registry import vk


class QueryPool(Object):
    kind = Kind.QUERY_POOL

    def __init__(self, count: int, statistics: int | None) -> None:
        self._queries = heap.zeros(count, queries.QUERY)
        reported = 1 if statistics is None else statistics
        fields = self._queries.ctypes.data, count, reported, statistics is not None
        self.publish(heap.array(fields, queries.QUERY_POOL))


@command
def create_query_pool(device: Device, info: Struct) -> QueryPool:
    if info.query_type in (vk.QUERY_TYPE_OCCLUSION, vk.QUERY_TYPE_TIMESTAMP):
        return QueryPool(info.query_count, None)
    if info.query_type != vk.QUERY_TYPE_PIPELINE_STATISTICS:
        message = "kazanpy has only occlusion, pipeline statistics and timestamp queries."
        raise Status(vk.ERROR_FEATURE_NOT_PRESENT, message)
    if info.pipeline_statistics >> len(Statistic):
        message = f"pipelineStatistics {info.pipeline_statistics:#x} has bits beyond Vulkan 1.0's."
        raise Status(vk.ERROR_FEATURE_NOT_PRESENT, message)
    return QueryPool(info.query_count, info.pipeline_statistics)


@native
def reset_query_pool(call: Call, pool: Value, first: Value, count: Value) -> None:
    queries.reset(queries.queries_of(call, pool, first, count), count)


@native
def get_query_pool_results(
    call: Call,
    pool: Value,
    first: Value,
    count: Value,
    size: Value,
    out: Data,
    stride: Value,
    flags: Value,
) -> Value:
    call.check_device()
    own = queries.queries_of(call, pool, first, count)
    with when(flags & queries.WAIT != 0):
        wait(call, lambda: queries.all_available(own, count))
    available = queries.write_results(call, pool, own, count, (out.pointer, size), stride, flags)
    return select(available, vk.SUCCESS, vk.NOT_READY)
