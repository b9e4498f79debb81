"""The rasterizer: native kernels for each stage of the graphics pipeline.

A render pass runs in two parallel phases, and Python takes no part in either.

1. Geometry. A thread takes a batch of primitives through `vertices`, any `tessellation`, and
   `primitives`, which clips them and leaves each triangle in the bins of its tiles.
2. Tiles. A thread tests a tile's coverage and depth, and notes for each sample which triangle is
   *pending* there (`tiles`). Only when it must does it shade what is pending (`fragments`). So
   hidden fragments are not shaded, and the fragments of small triangles share lanes.

`state` declares the memory that these share with Python, and `program` chooses the kernels for a
pipeline. `shaders` lets a stage's kernel either inline its shader or call it.
"""
