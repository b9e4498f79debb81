"""A 3D storage image may be some of the slices of a level."""

FEATURES = ["imageSlicedViewOf3D"]
