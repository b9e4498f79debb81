"""A view may keep shaders from its finest levels."""

FEATURES = ["minLod"]
