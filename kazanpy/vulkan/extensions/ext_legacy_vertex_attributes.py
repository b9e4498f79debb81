"""Attributes at any address, and of another numeric type than the inputs that read them."""

FEATURES = ["legacyVertexAttributes"]
PROPERTIES = {"nativeUnalignedPerformance": True}
