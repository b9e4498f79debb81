"""The rasterizer always clamps depth to the range from 0 to 1."""
