"""Storage images and texel buffers of 64-bit integers, with atomics."""
