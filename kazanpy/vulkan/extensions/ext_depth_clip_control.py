"""Normalised depth may run from -1 to 1, as in OpenGL."""

FEATURES = ["depthClipControl"]
