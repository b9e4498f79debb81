"""The older form of `khr_vertex_attribute_divisor`, with the same structs."""
