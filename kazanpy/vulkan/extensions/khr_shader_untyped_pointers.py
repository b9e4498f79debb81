"""Pointers into buffers that take their type from each instruction that uses them."""
