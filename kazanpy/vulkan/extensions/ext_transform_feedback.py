"""The last stage's outputs may be captured in buffers, from up to four streams."""

from kazanpy.device.physical.limits import MAX_BUFFER_SIZE
from kazanpy.raster.primitives.feedback import MAX_STRIDE
from kazanpy.raster.state.records import MAX_FEEDBACK_BUFFERS, MAX_STREAMS

PROPERTIES = {
    "maxTransformFeedbackStreams": MAX_STREAMS,
    "maxTransformFeedbackBuffers": MAX_FEEDBACK_BUFFERS,
    "maxTransformFeedbackBufferSize": MAX_BUFFER_SIZE,
    "maxTransformFeedbackStreamDataSize": MAX_FEEDBACK_BUFFERS * MAX_STRIDE,
    "maxTransformFeedbackBufferDataSize": MAX_STRIDE,
    "maxTransformFeedbackBufferDataStride": MAX_STRIDE,
    "transformFeedbackQueries": True,
    "transformFeedbackStreamsLinesTriangles": True,
    "transformFeedbackRasterizationStreamSelect": True,
    "transformFeedbackDraw": True,
}
