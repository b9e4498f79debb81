"""Several instances may share an attribute's value."""

PROPERTIES = {"maxVertexAttribDivisor": (1 << 32) - 1, "supportsNonZeroFirstInstance": True}
