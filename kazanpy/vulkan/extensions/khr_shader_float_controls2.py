"""Shaders say, by type or by instruction, which liberties may be taken with floats."""
