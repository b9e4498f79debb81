"""From shaded vertices to triangles in bins: the geometry shader, clipping and setup."""
