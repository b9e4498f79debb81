"""A sampler may filter each face of a cube alone."""

FEATURES = ["nonSeamlessCubeMap"]
