"""The rasterizer: native kernels for each stage of the graphics pipeline.

A render pass runs in two parallel phases, and Python takes no part in either.

1. Geometry (`batches`). A thread takes a batch of primitives through `assembly`, `vertex` and
   `setup`, with a detour through `clip`, and leaves each triangle in the bins of its tiles. Before
   `setup` may come `patches`, `evaluation`, `geometry` and `lines_and_points`.
2. Tiles (`tiles`). A thread takes a tile through `coverage`, which tests depth and notes for each
   sample which triangle is *pending* there. Only when it must does it shade what is pending
   (`pending`, `interpolation`, `fragment`, `blend`). So hidden fragments are not shaded, and the
   fragments of small triangles share lanes.

`records` declares the memory that these share with Python, and `program` chooses the kernels for a
pipeline. `shader_calls` lets a stage's kernel either inline its shader or call it.
"""
