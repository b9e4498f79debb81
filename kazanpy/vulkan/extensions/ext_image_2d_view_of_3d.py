"""Shaders may see a slice of a 3D image as a 2D image."""

FEATURES = ["image2DViewOf3D", "sampler2DViewOf3D"]
