"""Flat varyings may come from a primitive's last vertex, as in OpenGL."""

FEATURES = ["provokingVertexLast", "transformFeedbackPreservesProvokingVertex"]
PROPERTIES = {
    "provokingVertexModePerPipeline": True,
    "transformFeedbackPreservesTriangleFanProvokingVertex": True,
}
