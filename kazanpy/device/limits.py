"""The largest resources that the device takes."""

MAX_IMAGE_SIZE = 16384
"""Texels across or down a 1D or 2D image."""

MAX_IMAGE_SIZE_3D = 2048
MAX_IMAGE_LAYERS = 2048
SAMPLE_COUNTS = (1, 2, 4, 8)

MAX_IMAGE_BYTES = 1 << 31
"""Of all levels and layers together. Native code gathers texels by signed 32-bit offsets."""

MAX_BUFFER_SIZE = (1 << 31) + (1 << 12)
"""In bytes: enough to hold the largest image with its padding."""
