"""The rasterizer: native kernels for each stage of the graphics pipeline."""
