"""The commands of transform feedback, and of the queries of its streams."""

from typing import Any

from kazanpy.device.stream.table import HANDLE, NUMBER, SIZE, WHOLE, Where, command

_COUNTER: dict[str, Any] = {
    "each": "counter_buffers",
    "first_counter_buffer": NUMBER,
    "element": NUMBER,
    "counter_buffers": HANDLE,  # null for none
    "counter_buffer_offsets": SIZE,
}
_QUERY: dict[str, Any] = {"query_pool": HANDLE, "query": NUMBER, "index": NUMBER}

BIND_FEEDBACK_BUFFER = command(
    "passes.feedback.bind_feedback_buffer",
    {"BindTransformFeedbackBuffersEXT": {"sizes": WHOLE}},
    each="buffers",
    first_binding=NUMBER,
    element=NUMBER,
    buffers=HANDLE,
    offsets=SIZE,
    sizes=SIZE,
)
BEGIN_FEEDBACK = command(
    "passes.feedback.begin_feedback", "BeginTransformFeedbackEXT", where=Where.INSIDE
)
LOAD_COUNTER = command("passes.feedback.load_counter", "BeginTransformFeedbackEXT", **_COUNTER)
END_FEEDBACK = command(
    "passes.feedback.end_feedback", "EndTransformFeedbackEXT", where=Where.INSIDE
)
STORE_COUNTER = command("passes.feedback.store_counter", "EndTransformFeedbackEXT", **_COUNTER)
DRAW_CAPTURED = command(
    "passes.feedback.draw_captured",
    "DrawIndirectByteCountEXT",
    where=Where.INSIDE,
    is_conditional=True,
    counter_buffer=HANDLE,
    counter_buffer_offset=SIZE,
    counter_offset=NUMBER,
    vertex_stride=NUMBER,
    instance_count=NUMBER,
    first_instance=NUMBER,
)

BEGIN_INDEXED_QUERY = command("queries.begin_indexed_query", "BeginQueryIndexedEXT", **_QUERY)
END_INDEXED_QUERY = command("queries.end_indexed_query", "EndQueryIndexedEXT", **_QUERY)
FINISH_INDEXED_QUERY = command(
    "queries.finish_indexed_query", "EndQueryIndexedEXT", where=Where.AFTER_DRAWS, **_QUERY
)
