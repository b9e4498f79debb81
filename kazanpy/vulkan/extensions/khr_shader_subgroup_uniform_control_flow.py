"""It follows from `khr_shader_maximal_reconvergence`."""
